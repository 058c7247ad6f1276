package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// sources are the two programs, and modules that one links, that only one platform links, and that none does.
var sources = map[string]string{
	"go.mod": `module example.com/main
go 1.26
require (
	example.com/cli v1.0.0
	example.com/mac v1.1.0
	example.com/node v1.2.0
	example.com/unused v1.3.0
)
replace (
	example.com/cli => ./cli
	example.com/mac => ./mac
	example.com/node => ./node
	example.com/unused => ./unused
)`,
	"cmd/slipway/main.go":            `package main; import _ "example.com/cli/forked/deep"`,
	"cmd/slipway/main_darwin.go":     `package main; import _ "example.com/mac"`,
	"cmd/slipway/main_test.go":       `package main; import _ "example.com/unused"`,
	"cmd/slipway-upkeep/main.go":     `package main`,
	"cmd/slipway-node/main.go":       `package main`,
	"cmd/slipway-node/main_amd64.go": `package main; import _ "example.com/node"`,

	"cli/go.mod":              "module example.com/cli",
	"cli/LICENSE":             "the common licence\n",
	"cli/NOTICE.txt":          "the notice of cli",
	"cli/forked/LICENSE.md":   "the licence of the fork",
	"cli/forked/deep/deep.go": "package deep",
	"cli/other/LICENSE":       "the licence of an unused package",
	"mac/go.mod":              "module example.com/mac",
	"mac/COPYING":             "the licence of mac",
	"mac/mac.go":              "package mac",
	"node/go.mod":             "module example.com/node",
	"node/License.txt":        "the common licence",
	"node/NOTICE":             "the notice of node",
	"node/license.go":         "package node // unused as a licence",
	"unused/go.mod":           "module example.com/unused",
	"unused/unused.go":        "package unused",
}

func TestPackagesCarryTheNoticesOfWhatTheyLink(t *testing.T) {
	r := newRelease(t)
	if err := r.pack([]string{"linux/arm64", "darwin/arm64"}); err != nil {
		t.Fatal(err)
	}
	inArchive := func(system string, wanted ...string) string {
		name := "slipway_v1.2.3_" + system + "_arm64"
		return r.expect(t, "tar -xOf "+name+".tar.gz "+name+"/THIRD-PARTY-NOTICES", wanted...)
	}
	inArchive("darwin", "example.com/mac v1.1.0: COPYING", "the licence of mac", "the notice of node")
	linux := inArchive("linux", "example.com/cli v1.0.0: LICENSE\nexample.com/node v1.2.0: License.txt\n", "the notice of cli", "the notice of node",
		"example.com/cli v1.0.0: forked/LICENSE.md", "the licence of the fork", "Go's standard library go1.", "The Go Authors")
	for text, want := range map[string]int{"the common licence": 1, "example.com/mac": 0, "example.com/main": 0, "unused": 0, r.source: 0} {
		if got := strings.Count(linux, text); got != want {
			t.Errorf("the notices have %q %d times, want %d", text, got, want)
		}
	}
	r.expect(t, "dpkg-deb --vextract slipway_1.2.3_arm64.deb installed", "./usr/share/doc/slipway/THIRD-PARTY-NOTICES")
	r.expect(t, "cat installed/usr/share/doc/slipway/THIRD-PARTY-NOTICES", linux)
}

func TestAModuleWithoutALicenceFailsThePacking(t *testing.T) {
	r := newRelease(t)
	for _, name := range []string{"cli/LICENSE", "node/License.txt"} {
		if err := os.Remove(filepath.Join(r.source, name)); err != nil {
			t.Fatal(err)
		}
	}
	const want = "no licence file: example.com/cli v1.0.0, example.com/node v1.2.0"
	if err := r.pack([]string{"linux/arm64"}); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
	if made, err := os.ReadDir(r.to); err != nil || len(made) > 0 {
		t.Errorf("it has made %v (%v)", made, err)
	}
}

// TestEveryModuleOfSlipwayHasALicence tells of a new dependency without one long before a release.
func TestEveryModuleOfSlipwayHasALicence(t *testing.T) {
	notices, err := release{source: "../.."}.notices("linux", "amd64")
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"\nhelm.sh/helm/v4 v", "\ngo.etcd.io/etcd/etcdutl/v3 v", ": third_party/forked/golang/LICENSE", ": NOTICE", "Apache License"} {
		if !strings.Contains(string(notices.content), want) {
			t.Errorf("the notices lack %q", want)
		}
	}
}

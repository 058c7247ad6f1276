package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"
)

func TestDebianVersion(t *testing.T) {
	for described, want := range map[string]string{
		"v1.2.3": "1.2.3", "v1.2.3-rc.1": "1.2.3~rc.1", "v1.2.3-4-g0a1b2c3-dirty": "1.2.3+4.g0a1b2c3+dirty",
		"v1.2.3-rc.1-4-g0a1b2c3": "1.2.3~rc.1+4.g0a1b2c3", "0a1b2c3-dirty": "0.0.0+0a1b2c3.dirty", "devel": "0.0.0+devel",
	} {
		if got := debianVersion(described); got != want {
			t.Errorf("%s: got %s, want %s", described, got, want)
		}
	}
}

// newRelease has a repository with the sources, in which each other file holds its own name.
func newRelease(t *testing.T) release {
	r := release{"v1.2.3", time.Unix(1e9, 0), t.TempDir(), t.TempDir()}
	source := fstest.MapFS{}
	for name := range strings.FieldsSeq(`bin/slipway-linux-arm64 bin/slipway-darwin-arm64 bin/slipway-node-linux-amd64 bin/slipway-node-linux-arm64
		bin/slipway-upkeep-linux-amd64 bin/slipway-upkeep-linux-arm64
		LICENSE README.md CHANGELOG.md docs/a.md schema/a.json examples/a.yaml deploy/alerts.yaml deploy/slipway-serve.service`) {
		source[name] = &fstest.MapFile{Data: []byte(name)}
	}
	for name, text := range sources {
		source[name] = &fstest.MapFile{Data: []byte(text)}
	}
	if err := os.CopyFS(r.source, source); err != nil {
		t.Fatal(err)
	}
	return r
}

func (r release) expect(t *testing.T, line string, wanted ...string) string {
	t.Helper()
	words := strings.Fields(line)
	cmd := exec.CommandContext(t.Context(), words[0], words[1:]...)
	cmd.Dir = r.to
	out, err := cmd.CombinedOutput()
	for _, want := range wanted {
		if err != nil || !strings.Contains(string(out), want) {
			t.Fatalf("%s: %v, want %q in\n%s", line, err, want, out)
		}
	}
	return string(out)
}

func TestPackages(t *testing.T) {
	first, second := newRelease(t), newRelease(t)
	for _, r := range []release{first, second} {
		if err := r.pack([]string{"linux/arm64", "darwin/arm64"}); err != nil {
			t.Fatal(err)
		}
	}
	const deb, darwin = "slipway_1.2.3_arm64.deb", "slipway_v1.2.3_darwin_arm64"
	second.expect(t, "sha256sum --check "+filepath.Join(first.to, "SHA256SUMS"), deb+": OK", darwin+".tar.gz: OK", "linux_arm64.tar.gz: OK")
	first.expect(t, "tar -xOf "+darwin+".tar.gz "+darwin+"/slipway", "bin/slipway-darwin-arm64")
	first.expect(t, "tar -tf "+darwin+".tar.gz", "/slipway-node-linux-amd64", "/slipway-node-linux-arm64", "/slipway-upkeep-linux-arm64", "/deploy/alerts.yaml",
		"/deploy/slipway-serve.service", "/examples/a.yaml", "/completions/_slipway", "/man/man1/slipway-backup-list.1.gz")
	first.expect(t, "dpkg-deb --field "+deb, "Version: 1.2.3\n", "Architecture: arm64\n")
	if listed := first.expect(t, "dpkg-deb --contents "+deb, "./usr/bin/slipway -> ../lib/slipway/slipway", "./usr/lib/slipway/slipway-node-linux-amd64",
		"./usr/lib/systemd/system/slipway-serve.service", "./usr/share/man/man1/slipway.1.gz"); strings.Contains(listed, ".wants") {
		t.Errorf("a unit is enabled:\n%s", listed)
	}
}

func TestBadPlatforms(t *testing.T) {
	for platforms, want := range map[string]string{"": "name a platform", "linux": "is no platform", "linux/amd64": "slipway-linux-amd64: no such file"} {
		if err := newRelease(t).pack(strings.Fields(platforms)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", platforms, err, want)
		}
	}
}

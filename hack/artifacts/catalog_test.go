package main

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/model/release"
)

// builtInstead has, for a default that the module proxy cannot supply whole, the release before it.
var builtInstead = map[string]string{release.Containerd + " 2.3.9": "2.3.8"}

func TestTheLabRunsWhatUsersGet(t *testing.T) {
	t.Chdir("../..")
	for minor := release.OldestMinor(); minor <= release.NewestMinor(); minor++ {
		v := release.Version{Major: 1, Minor: minor}
		with, err := companionsOf(v)
		if err != nil {
			t.Fatal(err)
		}
		for _, tool := range []struct{ name, folder, module string }{
			{release.Etcd, "etcd-" + with.etcd, "go.etcd.io/etcd/server/v3"},
			{release.Containerd, "containerd", "github.com/containerd/containerd/v2"},
			{release.Runc, "runc", "github.com/opencontainers/runc"},
			{release.CNIPlugins()[0], "cni-plugins", cniModule},
		} {
			want := v.Default(tool.name)
			if instead, ok := builtInstead[tool.name+" "+want]; ok {
				want = instead
			}
			built, err := requiredVersion(filepath.Join("hack/tools", tool.folder, "go.mod"), tool.module)
			if err != nil || strings.TrimPrefix(built, "v") != want {
				t.Errorf("for 1.%d, hack/tools/%s builds %s (%v), and users get %s", minor, tool.folder, built, err, want)
			}
		}
	}
}

func TestTheLabBuildsEachDefaultKubernetesThatCanBeHad(t *testing.T) {
	t.Chdir("../..")
	notServed := []string{"v1.34.13", "v1.37.4"}
	built := must(sourceVersions())
	for minor := release.OldestMinor(); minor <= release.NewestMinor(); minor++ {
		if v := release.NewestOf(minor); slices.Contains(built, v) == slices.Contains(notServed, v.String()) {
			t.Errorf("users get %s, hack/tools builds %v, and %v are said not to be served", v, built, notServed)
		}
	}
}

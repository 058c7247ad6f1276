package containerd

import (
	"io/fs"
	"slices"
	"testing"
	"testing/fstest"

	specs "github.com/opencontainers/runtime-spec/specs-go"
)

func TestAContainerGetsTheHostsDataFoldersUnderItsOwnMounts(t *testing.T) {
	host := fstest.MapFS{
		"usr/bin/sh": {}, "etc/passwd": {}, "swapfile": {}, "data/a": {}, "var/lib/a": {}, "var/openebs/a": {},
		"var/run": {Mode: fs.ModeSymlink, Data: []byte("../run")},
	}
	spec := &specs.Spec{Mounts: []specs.Mount{{Destination: "/var/lib"}, {Destination: "/data/kubelet"}}}
	mountFirst(spec, dataFolders(host))
	var got []string
	for _, m := range spec.Mounts {
		got = append(got, m.Destination)
	}
	if want := []string{"/var/openebs", "/data", "/var/lib", "/data/kubelet"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

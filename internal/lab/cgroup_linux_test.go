package lab

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/moby/sys/mountinfo"
)

func TestNestedLayout(t *testing.T) {
	const membership = `5:rdma:/
4:memory:/box/job
3:cpu,cpuacct:/job
1:name=systemd:/user.slice
0::/user.slice
`
	mounts := []*mountinfo.Info{
		{FSType: "tmpfs", Root: "/", Mountpoint: "/cg", VFSOptions: "rw"},
		{FSType: "cgroup", Root: "/box", Mountpoint: "/cg/memory", VFSOptions: "rw,memory"},
		{FSType: "cgroup", Root: "/", Mountpoint: "/cg/cpuset", VFSOptions: "rw,cpuset"},
		{FSType: "cgroup", Root: "/", Mountpoint: "/cg/cpu,cpuacct", VFSOptions: "rw,cpu,cpuacct"},
		{FSType: "cgroup", Root: "/", Mountpoint: "/cg/systemd", VFSOptions: "rw,xattr,name=systemd"},
		{FSType: "cgroup2", Root: "/", Mountpoint: "/cg/unified", VFSOptions: "rw"},
	}
	want := cgroupLayout{Path: "lab/cp1", Dirs: []string{
		"/cg/memory/job/lab/cp1",
		"/cg/cpu,cpuacct/job/lab/cp1",
		"/cg/systemd/user.slice/lab/cp1",
		"/cg/unified/user.slice/lab/cp1",
	}}
	if diff := cmp.Diff(want, nestedLayout("lab", membership, mounts).child("cp1")); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestCheckDelegation(t *testing.T) {
	top := t.TempDir()
	write := func(name, content string) { must(t, os.WriteFile(filepath.Join(top, name), []byte(content), 0o644)) }

	write("cgroup.controllers", "cpu memory pids\n")
	wantError(t, checkDelegation(top), "the cpuset cgroup controller")

	write("cgroup.controllers", "cpuset cpu io memory pids\n")
	write("cgroup.procs", "1\n")
	must(t, checkDelegation(top)) // the kernel's root may hold processes

	write("cgroup.type", "domain\n")
	wantError(t, checkDelegation(top), "move them into a child cgroup")

	write("cgroup.procs", "")
	must(t, checkDelegation(top))
}

//go:build e2e

package e2e

import (
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

func testDestroy(r *rig.Rig, blank map[string]rig.Snapshot) {
	const (
		foreign  = "/etc/kubernetes/notes.txt"
		volume   = "/var/lib/kubelet/plugins/example.com/volume"
		archive  = "/var/lib/etcd/archive"
		snapshot = "/var/lib/etcd/snapshot.db"
		notes    = "/opt/slipway/notes.txt"
	)
	name, oldCA := r.File().Name, r.Kube().CA
	r.Slipway("destroy", "not-"+name, "--yes").Exits(rig.BadUsage, "nothing was destroyed")
	r.Slipway("destroy", name).Exits(rig.BadUsage, "--yes")
	awaitHealthy(r)

	cp, worker := r.Host("cp1"), r.Host("w1")
	for _, path := range []string{foreign, snapshot, notes} {
		cp.Write(path, "mine")
	}
	archiveSource, volumeSource := bindData(cp, archive), bindData(worker, volume)

	r.Kill(func(e rig.Event) bool { return e.Kind == "done" }, "destroy", name)
	r.Slipway("destroy", name, "--yes").Exits(rig.Done, "is destroyed", archive+" is a mount")

	rig.Equal(r, "the foreign file", cp.Read(foreign), "mine")
	rig.Equal(r, "the data mounted under etcd's folder", cp.Read(archiveSource), "precious")
	rig.Equal(r, "the data mounted under the kubelet's folder", worker.Read(volumeSource), "precious")
	survivors := map[string][]string{cp.Name: {
		"+/etc/kubernetes", "+" + foreign, "+/opt/slipway", "+" + notes, "+/var/lib/etcd", "+" + archive, "+" + archive + "/data", "+" + snapshot,
	}}
	for _, h := range r.ControlPlanes() {
		survivors[h.Name] = append(survivors[h.Name], etcdAccount(r, h, worker)...)
	}
	for _, h := range r.Hosts() {
		h.AwaitGone(rig.Helper)
		rig.Equal(r, "files on "+h.Name, blank[h.Name].Changes(h.Snapshot()), survivors[h.Name])
		rig.Equal(r, "containerd's state is on "+h.Name, h.Exists("/run/containerd"), false)
		rig.Equal(r, "processes on "+h.Name, h.Processes(), nil)
		r.Lacks("the units of "+h.Name, h.Run("systemctl", "list-units", "--all", "--full", "--plain"),
			"kube", "containerd", "lipway", "balancer", "pod-network")
		r.Lacks("the mounts of "+h.Name, h.Read("/proc/1/mounts"), "kubelet", "containerd", "netns")
		r.Lacks("the routes of "+h.Name, h.Run("ip", "route", "show", "table", "all"), "10.244.")
		rig.Equal(r, "bridges on "+h.Name, h.Run("ip", "link", "show", "type", "bridge"), "")
		r.Lacks("the nftables of "+h.Name, h.Run("nft", "list", "tables"), "slipway", "kube-proxy")
	}

	r.Apply().Exits(rig.Done, "is ready")
	testNodesReady(r)
	kube := r.Kube()
	if kube.CA == oldCA {
		r.Error("the new cluster has the old one's CA")
	}
	rig.Equal(r, "the CAs on the hosts", certificateAuthorities(r), []string{kube.CA})
	rig.Equal(r, "the new cluster's Secrets", kube.Run("get", "secrets", "--output=name"), "")
}

// etcdAccount returns the changes by which the user etcd outlives a cluster, and
// expects it to be all that h has over a host that never had it.
func etcdAccount(r *rig.Rig, h, without rig.Host) []string {
	var changes []string
	for _, file := range []string{"/etc/group", "/etc/gshadow", "/etc/passwd", "/etc/shadow"} {
		lines := slices.Collect(strings.Lines(h.Read(file)))
		others := slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return strings.HasPrefix(line, "etcd:") })
		rig.Equal(r, "lines for etcd in "+file+" on "+h.Name, len(lines)-len(others), 1)
		rig.Equal(r, "the rest of "+file+" on "+h.Name, strings.Join(others, ""), without.Read(file))
		changes = append(changes, "~"+file, "~"+file+"-")
	}
	return changes
}

// bindData mounts a folder with one file, and returns that file's own path. The
// folder is on the same filesystem as the target, so only the mount table shows
// where one ends.
func bindData(h rig.Host, target string) string {
	const source = rig.Scratch + "/disk"
	h.Write(source+"/data", "precious")
	h.Run("mkdir", "-p", target)
	h.Run("mount", "--bind", source, target)
	return source + "/data"
}

//go:build e2e

package rig

import (
	"slices"
	"strings"
)

// restless is what a host changes by itself, with or without a cluster.
var restless = []string{
	"/proc", "/sys", "/dev", "/run", "/var/tmp", "/tmp/systemd-private-*", "/var/cache", "/var/lib/systemd",
	"/var/log/journal", "/var/log/lastlog", "/var/log/wtmp", "/var/log/btmp",
}

// ClusterData is what a running cluster writes by itself.
var ClusterData = []string{"/var/lib/etcd", "/var/lib/containerd", "/var/lib/kubelet/pods", "/var/lib/cni", "/var/log", "/var/lib/slipway/snapshots"}

// Snapshot describes each path of a host. That of a file covers its content,
// inode and mtime, so it also shows a rewrite with the same bytes.
type Snapshot map[string]string

// Snapshot reads the host's whole filesystem, but for the trees named.
func (h Host) Snapshot(except ...string) Snapshot {
	h.rig.Helper()
	find := []string{"find", "/"}
	for _, tree := range slices.Concat(restless, except) {
		find = append(find, "-path", tree, "-prune", "-o")
	}
	snapshot := Snapshot{}
	listing := h.Run(slices.Concat(find, []string{"-type", "d", "-printf", `%p\t%M %u\n`, "-o", "-printf", `%p\t%M %u inode %i mtime %T+ %l\n`})...)
	for line := range strings.Lines(listing) {
		path, facts, _ := strings.Cut(line, "\t")
		snapshot[path] = strings.TrimSpace(facts)
	}
	for line := range strings.Lines(h.Run(slices.Concat(find, []string{"-type", "f", "-exec", "cksum", "{}", "+"})...)) {
		sum, path, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " /")
		snapshot["/"+path] += " cksum " + sum
	}
	return snapshot
}

// Snapshots takes one of each host, by name.
func (r *Rig) Snapshots(except ...string) map[string]Snapshot {
	r.Helper()
	all := map[string]Snapshot{}
	for _, h := range r.Hosts() {
		all[h.Name] = h.Snapshot(except...)
	}
	return all
}

// Changes lists, sorted, each path that is new (+), gone (-) or different (~)
// in a later snapshot.
func (s Snapshot) Changes(later Snapshot) []string {
	var changes []string
	for path, now := range later {
		if was, existed := s[path]; !existed {
			changes = append(changes, "+"+path)
		} else if was != now {
			changes = append(changes, "~"+path)
		}
	}
	for path := range s {
		if _, exists := later[path]; !exists {
			changes = append(changes, "-"+path)
		}
	}
	slices.Sort(changes)
	return changes
}

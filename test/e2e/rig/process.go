//go:build e2e

package rig

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
)

// clusterPrograms are the programs that a cluster keeps running on its hosts.
var clusterPrograms = []string{
	"containerd", "containerd-shim-runc-v2", "pause", "kubelet", "etcd", "kube-apiserver", "kube-controller-manager",
	"kube-scheduler", "kube-proxy", "coredns", "workload", "slipway-node", "slipway-upkeep",
}

// Helper is the name of the process that serves a Slipway command.
const Helper = "slipway-node serve"

// Processes returns the PIDs of the host's cluster processes by program name.
// The name of slipway-node includes its verb.
func (h Host) Processes() map[string][]int {
	h.rig.Helper()
	type entry struct{ pid, parent, name string }
	var entries []entry
	names := map[string]string{}
	for line := range strings.Lines(h.Run("ps", "-eww", "--sort=pid", "-o", "pid=,ppid=,args=")) {
		fields := strings.Fields(line)
		name := path.Base(fields[2])
		if !slices.Contains(clusterPrograms, name) {
			continue
		}
		if name == "slipway-node" && len(fields) > 3 {
			name += " " + fields[3]
		}
		entries, names[fields[0]] = append(entries, entry{fields[0], fields[1], name}), name
	}
	processes := map[string][]int{}
	for _, e := range entries {
		// Between fork and exec, a child looks like its parent.
		if names[e.parent] != e.name {
			pid, err := strconv.Atoi(e.pid)
			h.rig.NoError(err)
			processes[e.name] = append(processes[e.name], pid)
		}
	}
	return processes
}

// AwaitGone waits until no process of that name is left.
func (h Host) AwaitGone(name string) {
	h.rig.Helper()
	h.rig.Eventually(name+" to end on "+h.Name, func() error {
		if pids := h.Processes()[name]; len(pids) > 0 {
			return fmt.Errorf("it runs as %v", pids)
		}
		return nil
	})
}

// Process is a running program, as the kernel shows it.
type Process struct {
	PID  int
	host Host
}

// Process returns the host's one process of that name.
func (h Host) Process(name string) Process {
	h.rig.Helper()
	pids := h.Processes()[name]
	if len(pids) != 1 {
		h.rig.Fatalf("%s on %s has the PIDs %v, want one", name, h.Name, pids)
	}
	return Process{pids[0], h}
}

// AwaitProcess is Process for one that exits when it loses its lease, as in an outage of the API, and is started again.
func (h Host) AwaitProcess(name string) (p Process) {
	h.rig.Helper()
	h.rig.Eventually(name+" to run on "+h.Name, func() error {
		pids := h.Processes()[name]
		if len(pids) != 1 {
			return fmt.Errorf("it has the PIDs %v", pids)
		}
		p = Process{pids[0], h}
		return nil
	})
	return p
}

// Flag returns each value that the process was given as --name=VALUE.
func (p Process) Flag(name string) []string {
	p.host.rig.Helper()
	return p.values("cmdline", "--"+name+"=")
}

// Env returns a variable that the process was started with.
func (p Process) Env(name string) string {
	p.host.rig.Helper()
	return strings.Join(p.values("environ", name+"="), "\x00")
}

// Path returns the path on the host of what the process sees at file.
func (p Process) Path(file string) string { return fmt.Sprintf("/proc/%d/root%s", p.PID, file) }

func (p Process) values(list, prefix string) []string {
	p.host.rig.Helper()
	var values []string
	for word := range strings.SplitSeq(p.host.Read(fmt.Sprintf("/proc/%d/%s", p.PID, list)), "\x00") {
		if value, ok := strings.CutPrefix(word, prefix); ok {
			values = append(values, value)
		}
	}
	return values
}

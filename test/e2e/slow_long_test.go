//go:build e2e && long

package e2e

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

const (
	leastLoad = 50
	busyLoops = 70
)

// TestLongSlowMachine installs, changes and upgrades a cluster on a machine whose load is above 50.
// The worker is there for the write probe.
func TestLongSlowMachine(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 3, Workers: 1})
	startLoad(t)

	r.Stage("install", func(r *rig.Rig) {
		setVersion(r, rig.Previous)
		rig.Equal(r, "restarts", rig.Batches(applyStarved(r), "restart"), nil)
		r.Kube().StartProbe(r.Host("w1"))
	})
	r.Case("a flag change", testStarvedChange)
	r.Case("a bad flag", testStarvedRevert)
	r.Stage("an upgrade", func(r *rig.Rig) {
		setVersion(r, rig.Kubernetes)
		r.Kube().WithoutFailedWrite(r.Host("cp1"), func() { applyStarved(r) })
		expectVersions(r, versions{controlPlane: rig.Kubernetes, nodes: rig.Kubernetes, etcd: "3.6"})
	})
}

// startLoad fills another lab with busy processes until the test ends. The kernel shares the cores out between
// labs, whatever they hold, so the cluster is left with half of them. That is what it gets beside two
// other labs that are each busy half of the time. Processes outside a lab would starve it almost entirely.
func startLoad(t *testing.T) {
	neighbour := rig.Up(t, rig.Size{ControlPlanes: 1})
	neighbour.Host("cp1").Run("systemd-run", "--property=RuntimeMaxSec=1h", "sh", "-c",
		fmt.Sprintf("seq %d | xargs -P 0 -I {} sh -c 'while :; do :; done'", busyLoops))
}

// applyStarved expects no restart but those in the plan, each of them once.
func applyStarved(r *rig.Rig) []rig.Event {
	r.Helper()
	isRestart := func(reason string) bool { return strings.Contains(reason, "restart") }
	var planned, ran []string
	for _, step := range r.Plan() {
		if isRestart(step.Reason) {
			planned = append(planned, step.Node+" "+step.Component)
		}
	}
	events := r.Apply("--output=json").Exits(rig.Done).Events()
	for _, e := range events {
		// A repair begins with a wait, and restarts nothing if that succeeds.
		if e.Kind == "started" && isRestart(e.Message) && !strings.HasPrefix(e.Message, "restart if it stays unready") {
			ran = append(ran, e.Node+" "+e.Component)
		}
	}
	rig.Equal(r, "the restarts, against the plan", slices.Sorted(slices.Values(ran)), slices.Sorted(slices.Values(planned)))
	expectOnlyPlannedStops(r, events)
	expectLoad(r)
	return events
}

// expectOnlyPlannedStops looks for the restarts that have no step of their own.
func expectOnlyPlannedStops(r *rig.Rig, events []rig.Event) {
	r.Helper()
	reasons := map[int]string{}
	for _, e := range events {
		if e.Kind == "started" {
			reasons[e.Step] = e.Message
		}
		repairs := strings.HasPrefix(reasons[e.Step], "restart if") && strings.HasPrefix(e.Message, "stopping ")
		if repairs || strings.Contains(e.Message, "restarting the kubelet") || strings.Contains(e.Message, "could not move its traffic") {
			r.Errorf("on %s, in the step %q: %s", e.Node, reasons[e.Step], e.Message)
		}
	}
}

func expectLoad(r *rig.Rig) {
	r.Helper()
	text, err := os.ReadFile("/proc/loadavg")
	r.NoError(err)
	load, err := strconv.ParseFloat(strings.Fields(string(text))[0], 64)
	r.NoError(err)
	if r.Logf("the load is %v", load); load <= leastLoad {
		r.Errorf("that is not above %d", leastLoad)
	}
}

// restarted counts the hosts on which each program has a new process. It leaves out a leader that stepped
// down while its own API server was away. Kubernetes has it exit after ten seconds, so that a standby can lead.
func restarted(r *rig.Rig, work func()) map[string]int {
	r.Helper()
	before := pids(nodes(r)...)
	work()
	counts := map[string]int{}
	for host, now := range pids(nodes(r)...) {
		isNew := func(name string) bool { return !slices.Equal(now[name], before[host][name]) }
		for _, name := range []string{"containerd", "kubelet", "etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy"} {
			if isNew(name) && (!isNew("kube-apiserver") || !lostItsLease(r.Host(host), name)) {
				counts[name]++
			}
		}
	}
	return counts
}

func lostItsLease(h rig.Host, name string) bool {
	return h.Try("sh", "-c", "grep -qri 'leaderelection lost' /var/log/pods/kube-system_"+name+"-*").Err() == nil
}

// testStarvedChange has the probe's kube-proxy get no time at all, so that no fixed delay would be long enough.
func testStarvedChange(r *rig.Rig) {
	w1 := r.Host("w1")
	proxy := strconv.Itoa(w1.Process("kube-proxy").PID)
	w1.Run("kill", "-STOP", proxy)
	defer w1.Run("kill", "-CONT", proxy)
	r.Edit(func(f *rig.File) { f.Components.APIServer.Args = map[string]rig.Arg{"audit-log-maxage": {"60"}} })
	rig.Equal(r, "the processes that restarted", restarted(r, func() {
		r.Kube().WithoutFailedWrite(r.Host("cp1"), func() { applyStarved(r) })
	}), map[string]int{"kube-apiserver": 3})
}

func testStarvedRevert(r *rig.Rig) {
	bad := r.Elsewhere()
	bad.Edit(func(f *rig.File) { f.Components.APIServer.Args = map[string]rig.Arg{"no-such-flag": {"1"}} })
	rig.Equal(r, "the processes that restarted", restarted(r, func() {
		r.Kube().WithoutFailedWrite(r.Host("cp1"), func() {
			bad.Apply().Exits(rig.Failed, "keeps exiting", "unknown flag: --no-such-flag", "the host is healthy again")
		})
		rig.Equal(r, "restarts after the file is corrected", rig.Batches(applyStarved(r), "restart"), nil)
	}), map[string]int{"kube-apiserver": 1})
}

//go:build e2e && long

package e2e

import (
	"testing"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

// TestLongSharing breaks connections while hosts pass artifacts on.
func TestLongSharing(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 3, Workers: 2})
	r.Stage("a transfer between hosts breaks off", func(r *rig.Rig) {
		// Whichever of the two is first to ask for the kubelet, the other must fetch it.
		for _, h := range r.Workers() {
			filter(h, "input", "tcp sport 7451 quota over 4 mbytes drop")
		}
		r.Apply("--stage-only").Exits(rig.Done, "it gets its artifacts from this machine, since it cannot from")
		r.Apply("--stage-only").Exits(rig.Done, "Nothing to do")
		for _, h := range r.Hosts() {
			h.Wipe()
		}
	})
	r.Stage("a host that others fetch from loses its SSH connection", func(r *rig.Rig) {
		const enoughToHaveServed = 20 << 20
		var cut string
		res := r.WatchApply(func(e rig.Event) {
			if cut == "" && e.Bytes > enoughToHaveServed {
				cut = e.Node
				r.Host(cut).Run("pkill", "--signal=KILL", "--full", "^sshd.*@notty")
			}
		})
		res.Exits(rig.Done, "connected again")
		expectSentAtMost(r, res.Events(), 2, rig.Kubernetes) // a copy for each host would be nearly four times the bundle
		r.Slipway("status").OK()
	})
	r.Case("the port closes with the run", func(r *rig.Rig) {
		for _, h := range r.Hosts() {
			r.Lacks("the open ports of "+h.Name, h.Run("ss", "--listening", "--tcp", "--numeric"), ":7451")
		}
	})
}

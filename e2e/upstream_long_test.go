//go:build e2e && long

package e2e

import (
	"testing"

	"github.com/slipway-k8s/slipway/e2e/rig"
)

// TestLongUpstreamNetpol runs Kubernetes' own tests of NetworkPolicy on a default cluster.
func TestLongUpstreamNetpol(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 3, Workers: 2})
	r.Apply().OK()
	skip := ""
	if !r.Host("w1").Exists("/proc/net/sctp") {
		skip = "SCTPConnectivity"
		r.Log("this kernel has no SCTP, so the tests that need a connection of it are left out")
	}
	report := r.RunUpstream("Netpol", skip)
	r.Logf("%d passed", len(report.Passed))
	rig.Equal(r, "the tests that failed", report.Failed, nil)
	// At 1.34 there are 47, and 3 more of SCTP.
	if len(report.Passed) < 47 {
		r.Errorf("only these ran: %q", report.Passed)
	}
}

//go:build e2e && long

package e2e

import (
	"flag"
	"testing"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

var conformanceFolder = flag.String("results", "../../bin/conformance", "the `folder` in which TestConformance keeps its progress and its report")

// TestConformance runs Kubernetes' conformance tests on a default cluster.
func TestConformance(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 3, Workers: 2})
	r.Apply().OK()
	// More processes starve the control plane on two cores.
	expectPasses(r, 424, rig.Suite{Focus: `\[Conformance\]`, Processes: 6, Folder: *conformanceFolder})
	awaitHealthy(r)
}

// TestLongUpstreamNetpol runs Kubernetes' own tests of NetworkPolicy on a default cluster.
func TestLongUpstreamNetpol(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 3, Workers: 2})
	r.Apply().OK()
	// These give each connection one second, and so bear less beside them.
	suite, count := rig.Suite{Focus: "Netpol", Processes: 4, Folder: t.ArtifactDir()}, 50
	if !r.Host("w1").Exists("/proc/net/sctp") {
		suite.Skip, count = "SCTPConnectivity", 47
		r.Log("this kernel has no SCTP, so the tests that need a connection of it are left out")
	}
	expectPasses(r, count, suite)
}

// expectPasses takes the number of tests that the suite has at Kubernetes 1.34.
func expectPasses(r *rig.Rig, count int, suite rig.Suite) {
	r.Helper()
	report := r.RunUpstream(suite)
	rig.Equal(r, "the tests that did not pass", report.Problems(), nil)
	rig.Equal(r, "how many ran", len(report), count)
}

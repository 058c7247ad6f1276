//go:build e2e

package e2e

import (
	"slices"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

type finding struct{ Code, Node, Remedy string }

func findings(r *rig.Rig, exit int) []finding {
	r.Helper()
	return rig.Decode[struct{ Findings []finding }](r, r.Slipway("status", "--output=json").Exits(exit).Stdout).Findings
}

// expectAdvice expects status, plan and apply to say the same about a cluster that cannot be changed, and returns all of it.
func expectAdvice(r *rig.Rig, code string, phrases ...string) string {
	r.Helper()
	said := r.Slipway("status").Exits(rig.Attention, phrases...).Output()
	for _, command := range [][]string{{"plan"}, {"apply", "--yes"}} {
		refused := r.Slipway(append(command, "--output=json")...).Exits(rig.Refused)
		r.Contains("the error of "+command[0], refused.Stderr, phrases...)
		rig.Equal(r, "the code of "+command[0], rig.Decode[struct{ Error finding }](r, refused.Stdout).Error.Code, code)
		said += refused.Output()
	}
	return said
}

// testCordonIsShown leaves the node as it was. It must not follow a kubelet's restart, after which pods are briefly unready.
func testCordonIsShown(r *rig.Rig, node string) {
	r.Kube().Run("cordon", node)
	defer r.Kube().Run("uncordon", node)
	r.Slipway("status").Exits(rig.Done, "Ready,Cordoned", "kubectl uncordon "+node)
	r.Slipway("plan").Exits(rig.Done, "kubectl uncordon "+node)
	shown := slices.ContainsFunc(findings(r, rig.Done), func(f finding) bool { return f.Code == "cordoned" && f.Node == node })
	rig.Equal(r, "whether a finding has the cordon", shown, true)
}

package upstream

import (
	"strings"

	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// CheckGates reports the feature gates in a component's flags and configuration that Kubernetes has removed.
// An image of the user's may have any gate.
func CheckGates(component *yamltree.Element) {
	const problem = "Kubernetes no longer has the gate %s, and would not start with it, so remove it"
	if component.Get("image").Given() {
		return
	}
	for _, gate := range component.Get("config", "featureGates").Keys() {
		if release.IsRemovedGate(gate.Name()) {
			gate.FailKey(problem, gate.Name())
		}
	}
	for _, list := range component.Get("args", "feature-gates").OneOrMany() {
		for gate := range strings.SplitSeq(list.Text(), ",") {
			if name, _, _ := strings.Cut(strings.TrimSpace(gate), "="); release.IsRemovedGate(name) {
				list.Fail(problem, name)
			}
		}
	}
}

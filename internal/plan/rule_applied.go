package plan

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/spec"
	"github.com/slipway-k8s/slipway/internal/state"
)

// NewApplied makes the record of a cluster file and the artifacts chosen for it.
func NewApplied(c *spec.Cluster, artifacts release.Set) (state.Applied, error) {
	record, err := c.Record()
	if err != nil {
		return state.Applied{}, err
	}
	listed, err := json.Marshal(artifacts)
	var prefixes []string
	for _, n := range c.Nodes {
		if n.Role == spec.ControlPlane {
			prefixes = append(prefixes, component.EtcdPrefix(n))
		}
	}
	slices.Sort(prefixes)
	applied := state.Applied{
		Slipway: release.Slipway(), Revision: release.Revision, Digest: state.Digest(append(listed, record...)),
		Kubernetes: c.Kubernetes, Artifacts: artifacts, Spec: record, Secrets: c.SecretsDigest(),
		Fixed: map[string]string{
			"network.podCIDRs":     fmt.Sprint(c.Network.PodCIDRs),
			"network.serviceCIDRs": fmt.Sprint(c.Network.ServiceCIDRs),
			"network.dnsDomain":    c.Network.DNSDomain,
			// API servers would be healthy, and see no object.
			"the API server's etcd-prefix": strings.Join(slices.Compact(prefixes), " and "),
		},
	}
	// Nothing would take the part away, or the one that stands in for it.
	for field, value := range map[string]string{"network.cni": c.Network.CNI, "network.kubeProxy": c.Network.KubeProxy} {
		if value == spec.None {
			applied.Fixed[field] = value
		}
	}
	return applied, err
}

// recordSpec stores the spec on the control-plane hosts before any of it is
// carried out.
func recordSpec(v *View) Verdict {
	want := v.goal.Applied
	want.Serial = 1
	if v.applied != nil {
		want.FormerEndpoint, want.Suspects = formerEndpoint(v), v.suspects()
		if v.scope.SkipsEdits {
			want.Halted = v.applied.Halted // a restart finishes no rollout
		}
		differs := v.applied.Digest != want.Digest || v.applied.Secrets != want.Secrets || v.applied.Halted != want.Halted
		if !v.scope.IsWhole() {
			want.Partial = v.applied.Partial || differs
		}
		clearsSuspect := len(want.Suspects) < len(v.applied.Suspects)
		if want.Serial = v.applied.Serial; differs || clearsSuspect || v.applied.Revision != want.Revision || v.applied.Partial != want.Partial {
			want.Serial++
		}
	}
	var steps []Step
	for _, h := range v.recordKeepers() {
		if has := h.facts.Applied; has == nil || has.Serial != want.Serial || has.Digest != want.Digest {
			steps = append(steps, h.step(KindRecords, fmt.Sprintf("store the cluster file as revision %d", want.Serial), StoreApplied{want}))
		}
	}
	return Verdict{steps: steps, hold: len(steps) > 0}
}

// formerEndpoint is the name that the API servers must keep although the file drops it. kube-proxy
// changes after them, and would be cut off meanwhile. The name stays until the endpoint changes
// again, since taking it away would cost a second restart of each.
func formerEndpoint(v *View) string {
	api := v.Observed.API.Get()
	if api == nil || v.applied.Digest == v.goal.Applied.Digest {
		return v.applied.FormerEndpoint
	}
	inUse, staysInFile := component.ProxyEndpoint(v.goal.Cluster, api.Objects)
	switch {
	case inUse == "":
		return v.applied.FormerEndpoint
	case staysInFile || !slices.ContainsFunc(v.reachable, func(h *Host) bool { return component.AnswersTo(h.facts, inUse) }):
		return ""
	}
	return inUse
}

// recordKeepers are the hosts that keep the cluster's records now.
func (v *Snapshot) recordKeepers() []*Host {
	return slices.DeleteFunc(slices.Clone(v.reachable), func(h *Host) bool {
		return !v.isCurrent(h) || !h.facts.Identity.ControlPlane || v.disrupted[h.IP()]
	})
}

package plan

import (
	"fmt"
	"maps"
	"slices"

	"github.com/slipway-k8s/slipway/internal/state"
)

const keysComponent = "keys"

// keys makes the key set once, and copies it ever after. Every control-plane
// host gets all of it, and a worker only the CA's certificate.
func keys(v *view) verdict {
	if v.goal.StageOnly {
		return verdict{}
	}
	set, source := v.keySource()
	if source == nil {
		// The checks have made sure that every host was seen, and is blank.
		first := v.hostOf(v.founders()[0])
		return verdict{steps: []Step{first.step(keysComponent, "make the cluster's CAs and keys", MakeKeys{})}, hold: true}
	}
	var answer verdict
	for _, h := range v.managed {
		if v.disrupted[h.IP()] || v.cluster == nil && h != source {
			// The host with the keys is enrolled first. Were it lost now, no
			// other would be left with the ID of a cluster that has no keys.
			continue
		}
		if h.facts.Identity == nil && v.recordedRemoved(h) {
			continue // its return is recorded first
		}
		paths := []string{caPath}
		if h.isControlPlane() {
			paths = slices.Sorted(maps.Keys(set.Digests))
		}
		paths = slices.DeleteFunc(paths, func(path string) bool { return h.facts.Keys[path] == set.Digests[path] })
		identity, reason := h.facts.Identity, fmt.Sprintf("restore %s from %s", baseNames(paths), source.Name)
		if identity == nil {
			identity, reason = &state.Identity{
				KeySet: set, Cluster: v.goal.Cluster.Name, Node: h.Name, Address: h.IP(), ControlPlane: h.isControlPlane(), Founders: v.founders(),
				Bootstrapped: v.bootstrapped,
			}, "join cluster "+v.goal.Cluster.Name
		} else if promoted := h.isControlPlane() && !identity.ControlPlane; promoted || identity.Address != h.IP() {
			next := *identity
			next.ControlPlane, next.Address = next.ControlPlane || promoted, h.IP()
			identity, reason = &next, fmt.Sprintf("record that it is a %s node at %s", h.Role, h.IP())
		} else if len(paths) == 0 {
			continue
		}
		answer.steps = append(answer.steps, h.step(keysComponent, reason, Enrol{*identity, source.IP(), paths}))
	}
	answer.hold = len(answer.steps) > 0
	return answer
}

// keySource returns a nil host if no key set exists.
func (v *view) keySource() (state.KeySet, *host) {
	if v.cluster != nil {
		return v.cluster.KeySet, v.keyHolder()
	}
	for _, h := range v.controlPlane {
		if h.facts != nil && h.facts.NewKeys != nil {
			return *h.facts.NewKeys, h
		}
	}
	return state.KeySet{}, nil
}

// keyHolder returns a control-plane host that has the whole key set, or nil.
func (v *view) keyHolder() *host {
	// One that is on its way out serves only if no other can.
	var leaving *host
	for _, h := range v.reachable {
		switch {
		case !h.facts.HoldsKeys() || h.facts.Identity.ClusterID != v.cluster.ClusterID:
		case h.isControlPlane() && !h.removed && h != v.target:
			return h
		default:
			leaving = h
		}
	}
	return leaving
}

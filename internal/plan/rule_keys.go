package plan

import (
	"fmt"
	"maps"
	"slices"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/state"
)

// giveKeys makes the key set once, and copies the newest ever after. Every control-plane
// host gets all of it, and a worker only the trusted CAs' certificates.
func giveKeys(v *View) Verdict {
	set, source := v.keySource()
	if source == nil {
		// The checks have made sure that every host was seen, and is blank.
		first := v.hostOf(v.founders()[0])
		set := state.KeySet{Vault: v.goal.inVault(state.CAs()), Plaintext: !v.goal.Cluster.Security.Encrypts()}
		return Verdict{steps: []Step{first.step(KindKeys, "make the cluster's CAs and keys", MakeKeys{set, v.goal.authorities()})}, hold: true}
	}
	// A host with a new set is enrolled first. Were it lost now, no other would be left
	// with the record of keys that no host has. Workers come last for the same reason.
	if source == v.keyMaker() {
		return Verdict{steps: enrolment(v, source, source, set), hold: true}
	}
	var steps, later []Step
	for _, h := range v.managed {
		if id := h.facts.Identity; id != nil && !id.ControlPlane && id.Serial != set.Serial {
			later = append(later, enrolment(v, h, source, set)...)
		} else {
			steps = append(steps, enrolment(v, h, source, set)...)
		}
	}
	if len(steps) == 0 {
		steps = later
	}
	return Verdict{steps: steps, hold: len(steps) > 0}
}

// enrolment returns the step that gives a host the key set, unless it has it.
func enrolment(v *View, h, source *Host, set state.KeySet) []Step {
	// The return of a node that was removed is recorded first.
	if v.disrupted[h.IP()] || h.facts.Identity == nil && v.recordedRemoved(h) {
		return nil
	}
	paths := []string{layout.CACert}
	was := h.facts.Identity
	if h.isControlPlane() || was != nil && was.ControlPlane {
		paths = slices.Sorted(maps.Keys(set.Digests))
	}
	paths = slices.DeleteFunc(paths, func(path string) bool { return h.facts.Keys[path] == set.Digests[path] })
	next := state.Identity{Cluster: v.goal.Cluster.Name, Node: h.Name, Founders: v.founders(), Bootstrapped: v.bootstrapped, Generation: v.generation}
	if was != nil && was.Generation == v.generation {
		next = *was
	}
	next.KeySet, next.Address, next.ControlPlane = set, h.IP(), next.ControlPlane || h.isControlPlane() || was != nil && was.ControlPlane
	var reason string
	switch {
	case was == nil:
		reason = "join cluster " + v.goal.Cluster.Name
	case was.Generation != next.Generation:
		reason = "join the new generation"
	case was.ControlPlane != next.ControlPlane || was.Address != next.Address:
		reason = fmt.Sprintf("record that it is a %s node at %s", h.Role, h.IP())
	case was.Serial != set.Serial || !maps.Equal(was.Digests, set.Digests):
		reason = fmt.Sprintf("install revision %d of the keys", set.Serial)
	case len(paths) > 0:
		reason = fmt.Sprintf("restore %s from %s", baseNames(paths), source.Name)
	case next.ControlPlane && !h.facts.HoldsKeys():
		reason = "remove keys that are no part of the set"
	default:
		return nil
	}
	return []Step{h.step(KindKeys, reason, Enrol{next, source.IP(), paths})}
}

// keySource returns a nil host if no key set exists.
func (v *Snapshot) keySource() (state.KeySet, *Host) {
	if maker := v.keyMaker(); maker != nil {
		return *maker.facts.NewKeys, maker
	}
	if v.Identity != nil {
		return v.Identity.KeySet, v.keyHolder()
	}
	return state.KeySet{}, nil
}

// keyMaker returns a host with a key set that is newer than any installed, or nil.
func (v *Snapshot) keyMaker() *Host {
	for _, h := range v.controlPlane {
		if h.facts == nil || h.facts.NewKeys == nil {
			continue
		}
		if v.Identity == nil || v.isCurrent(h) && h.facts.NewKeys.Serial > v.Identity.Serial {
			return h
		}
	}
	return nil
}

// keyHolder returns a control-plane host that has the whole of the newest key set, or nil.
func (v *Snapshot) keyHolder() *Host {
	// One that is on its way out serves only if no other can.
	var leaving *Host
	for _, h := range v.reachable {
		switch {
		case !v.isCurrent(h) || h.facts.Identity.Serial != v.Identity.Serial || !h.facts.HoldsKeys():
		case h.isControlPlane() && !h.removed && h != v.Leaving:
			return h
		default:
			leaving = h
		}
	}
	return leaving
}

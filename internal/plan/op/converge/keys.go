package converge

import (
	"fmt"
	"maps"
	"slices"

	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// GiveKeys makes the key set once, and copies the newest ever after. Every control-plane
// host gets all of it, and a worker only the trusted CAs' certificates.
func GiveKeys(v *desired.View) plan.Verdict {
	set, source := v.KeySource()
	if source == nil {
		// The checks have made sure that every host was seen, and is blank.
		first := v.HostOf(v.InitialMembers()[0])
		set := state.KeySet{Vault: v.Goal.InVault(state.CAs()), Plaintext: !v.Goal.Cluster.Security.Encrypts()}
		makeKeys := action.MakeKeys{Set: set, Given: v.Goal.Authorities()}
		return plan.OfferFirst(first.Step(plan.KindKeys, "make the cluster's CAs and keys", makeKeys))
	}
	// A host with a new set is enrolled first. Were it lost now, no other would be left
	// with the record of keys that no host has. Workers come last for the same reason.
	if source == v.KeyMaker() {
		return plan.Verdict{Steps: enrolment(v, source, source, set), Hold: true}
	}
	var steps, later []plan.Step
	for _, h := range v.Managed {
		if id := h.Facts.Identity; id != nil && !id.ControlPlane && id.Serial != set.Serial {
			later = append(later, enrolment(v, h, source, set)...)
		} else {
			steps = append(steps, enrolment(v, h, source, set)...)
		}
	}
	if len(steps) == 0 {
		steps = later
	}
	return plan.OfferFirst(steps...)
}

// enrolment returns the step that gives a host the key set, unless it has it.
func enrolment(v *desired.View, h, source *snapshot.Host, set state.KeySet) []plan.Step {
	// The return of a node that was removed is recorded first.
	if v.Disrupted[h.IP()] || h.Facts.Identity == nil && v.RecordedRemoved(h) {
		return nil
	}
	paths := []string{layout.CACert}
	was := h.Facts.Identity
	getsAllKeys := h.IsControlPlane() || was != nil && was.ControlPlane
	if getsAllKeys {
		paths = slices.Sorted(maps.Keys(set.Digests))
	}
	paths = slices.DeleteFunc(paths, func(path string) bool { return h.Facts.Keys[path] == set.Digests[path] })
	next := state.Identity{
		Cluster:        v.Goal.Cluster.Name,
		Node:           h.Name,
		InitialMembers: v.InitialMembers(),
		Bootstrapped:   v.Bootstrapped,
		Generation:     v.Generation,
	}
	if was != nil && was.Generation == v.Generation {
		next = *was
	}
	next.KeySet, next.Address, next.ControlPlane = set, h.IP(), getsAllKeys
	var reason string
	switch {
	case was == nil:
		reason = "join cluster " + v.Goal.Cluster.Name
	case was.Generation != next.Generation:
		reason = "join the new generation"
	case was.ControlPlane != next.ControlPlane || was.Address != next.Address:
		reason = fmt.Sprintf("record that it is a %s node at %s", h.Role, h.IP())
	case was.Serial != set.Serial || !maps.Equal(was.Digests, set.Digests):
		reason = fmt.Sprintf("install revision %d of the keys", set.Serial)
	case len(paths) > 0:
		reason = fmt.Sprintf("restore %s from %s", plan.BaseNames(paths), source.Name)
	case next.ControlPlane && !h.Facts.HoldsKeys():
		reason = "remove keys that are no part of the set"
	default:
		return nil
	}
	return []plan.Step{h.Step(plan.KindKeys, reason, action.Enrol{Identity: next, From: source.IP(), Paths: paths})}
}

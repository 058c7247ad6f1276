package plan

import (
	"fmt"
	"maps"
	"slices"

	"github.com/slipway-k8s/slipway/internal/spec"
	"github.com/slipway-k8s/slipway/internal/state"
)

// This file counts the workers that are down against rollout.maxUnavailable.

// downWorkers names the workers of the cluster that are down, whether or not the file lists them.
func (v *Snapshot) downWorkers() []string {
	api := v.Observed.API.Get()
	if api == nil {
		return nil
	}
	if v.knownDown == nil {
		v.knownDown = []string{}
		for _, name := range slices.Sorted(maps.Keys(api.Nodes)) {
			if v.isDownWorker(name, api.Nodes[name]) {
				v.knownDown = append(v.knownDown, name)
			}
		}
	}
	return v.knownDown
}

func (v *Snapshot) isDownWorker(name string, node state.Node) bool {
	h := v.hostOf(state.Member{Name: name})
	votes := slices.ContainsFunc(v.voters(), func(m state.Member) bool { return m.Name == name })
	switch {
	case votes, v.removals[name], h != nil && h.isControlPlane():
		return false
	case node.AwaitsNetwork() && v.goal.Cluster.Network.CNI == spec.None:
		return false // its pod network is the operator's, and may come only after the rollout
	case !node.Ready:
		return true
	}
	// The Node of a host that has just died stays Ready for most of a minute.
	return h != nil && h.facts == nil && !h.InMaintenance() && v.wasLookedAt(h)
}

// revivesCluster says that no Node can report until this run has come to it, and that
// no worker can be repaired or removed first.
func (v *Snapshot) revivesCluster() bool {
	expiredCA := v.Identity != nil && v.Identity.Rotation != nil && v.Identity.Rotation.Expired
	return v.policy.Revives || expiredCA
}

// noRoom refuses to take a worker down beside those that are.
func noRoom(v *View, node string, down []string) Refusal {
	return v.unlessRecoverable(Refusal{CodeTooManyDown, node,
		fmt.Sprintf("%s must stay up: rollout.maxUnavailable is %d, and is used up by what is down: %s",
			node, v.maxUnavailable(), baseNames(down)),
		fmt.Sprintf("Bring %s back, run slipway repair %[1]s or slipway remove %[1]s, or raise rollout.maxUnavailable", down[0])}, v.named(down[0])...)
}

// workersWithinLimit returns the next batch of workers, or else a wait or a refusal for those that are down.
func workersWithinLimit(v *View, steps []Step) (batch []Step, wait *Step, refusal *Refusal) {
	down := v.downWorkers()
	if v.revivesCluster() {
		down = nil
	}
	if room := v.maxUnavailable() - len(down); room > 0 {
		return workerBatch(v, steps, room), nil, nil
	}
	// To restart a worker that is down costs nothing, and may be its cure.
	if free := slices.DeleteFunc(slices.Clone(steps), func(s Step) bool { return !slices.Contains(down, s.Node) }); len(free) > 0 {
		return workerBatch(v, free, v.maxUnavailable()), nil, nil
	}
	// A renewal stops no pod, and without it the healthy workers would be lost as well.
	if i := slices.IndexFunc(steps, func(s Step) bool { return s.Disruption.renews }); i >= 0 {
		return steps[i : i+1], nil, nil
	}
	// Those that this run has brought in line may be about to be Ready. Nobody waits for the others.
	lost := slices.DeleteFunc(slices.Clone(down), func(name string) bool {
		h := v.hostOf(state.Member{Name: name})
		return h != nil && h.managed && !v.policy.Unattended
	})
	if len(lost) >= v.maxUnavailable() {
		return nil, nil, new(noRoom(v, steps[0].Node, lost))
	}
	awaited := down[slices.IndexFunc(down, func(name string) bool { return !slices.Contains(lost, name) })]
	reason := fmt.Sprintf("wait for %s, which counts against rollout.maxUnavailable; if it stays down: slipway repair %[1]s", awaited)
	return nil, &Step{Kind: KindReadiness, Reason: reason, Impact: None, Until: Ready{Nodes: []string{awaited}}, Paces: true}, nil
}

// exceedsLimit refuses an entry's next step if that would take down one worker too many.
// starting are those that begin in the same turn.
func (t *Turn) exceedsLimit(e *state.QueueEntry, h *Host, starting []*Host) *Refusal {
	down := t.downWorkers()
	if len(down) == 0 || t.votes(h) || slices.Contains(down, h.Name) || t.repairStep(e).Action == spec.ActionRestartKubelet {
		return nil
	}
	away := slices.Concat(down, namesOf(starting))
	for _, other := range t.Next.Entries {
		if other.UnderWay() && other.Node != h.Name {
			away = append(away, other.Node)
		}
	}
	if slices.Sort(away); len(slices.Compact(away)) < t.maxUnavailable() {
		return nil
	}
	return new(noRoom(t.View, h.Name, down))
}

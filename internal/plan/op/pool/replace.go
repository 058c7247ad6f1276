package pool

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/check"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// Stage is one run of a replacement. A node that still serves leaves after its spare has joined. A dead one leaves
// first, since etcd admits no member while another is down.
type Stage string

// The stages.
const (
	Join  Stage = "join"
	Leave Stage = "leave"
)

// Replacement is the next stage in replacing a pool's node.
type Replacement struct {
	Pool  clusterfile.Pool
	Stage Stage
	Old   clusterfile.Node
	// Spare has no name until the replacement has begun, or the caller has picked one of Spares.
	Spare clusterfile.Node
	// Reason says why Old goes. It is empty if Old has recovered before it could be removed, and so stays.
	Reason string
	// OldIsRemoved says that the removal is on record, so that there is no way back.
	OldIsRemoved bool
	// OldIsAtWork says that it is not removed, and that its Node is Ready.
	OldIsAtWork bool
	// Sick names the unhealthy nodes other than the spare, which its join leaves alone.
	Sick []string

	file    *clusterfile.Cluster
	members map[string]string
}

// Due returns the replacement that is to begin or go on now, or nil. The notes say what holds one back. The policy is
// that of file, whose pools have not chosen yet, and applied is the spec that s was observed for.
func Due(file *clusterfile.Cluster, applied plan.Goal, s state.Cluster) (*Replacement, []plan.Note) {
	v := desired.NewViewer(applied, plan.AsApplied(), plan.Policy{Unattended: true}).NewView(s, plan.Run{})
	if s.API.Get() == nil || s.Etcd.Get() == nil || len(check.Undoubted(v)) > 0 {
		return nil, nil
	}
	j := judge{newChooser(file, s, nil), v}
	r := j.underWay()
	if r == nil {
		r = j.next()
	}
	if r == nil {
		return nil, nil
	}
	r.file, r.members, r.Sick = file, j.members, j.sickBeside(r)
	r.OldIsAtWork = !r.OldIsRemoved && v.Nodes()[r.Old.Name].Ready
	if why := j.obstacle(r); why != "" {
		message := fmt.Sprintf("the replacement of %s waits: %s", r.Old.Name, why)
		return nil, []plan.Note{{Code: plan.CodeReplacing, Node: r.Old.Name, Message: message, Deferred: why == outsideWindow}}
	}
	return r, nil
}

// judge holds the file's pools against the cluster.
type judge struct {
	*chooser
	v *desired.View
}

// underWay returns the replacement that the hosts have on record, or nil.
func (j judge) underWay() *Replacement {
	spare := lists.Find(j.recorded(), func(r state.MembershipNode) bool { return r.Replaces != "" && !r.Removed })
	if spare.Name == "" {
		return nil
	}
	r := &Replacement{Pool: j.file.Pool(spare.Pool), Stage: Join}
	r.Spare, _ = j.candidate(spare.Name)
	r.Spare.Name = spare.Name
	old := lists.Find(j.recorded(), func(r state.MembershipNode) bool { return r.Name == spare.Replaces })
	r.Old = j.file.Unlisted(old, r.Pool.Role)
	r.Old.Name = spare.Replaces // The record may have forgotten it.
	h := j.v.HostNamed(old.Name)
	if h != nil {
		r.Old = *h.Node
	}
	switch {
	case old.Name == "" || old.Removed:
		r.Reason, r.OldIsRemoved = "it was removed", true
		if old.Removed && (j.v.HasTraces(old.Member) || h != nil && j.v.Holds(h)) {
			r.Stage = Leave
		}
	case h != nil && j.members[h.Name] == r.Pool.Name:
		// The record only says that it began. That the node goes is judged anew each time.
		successor := j.v.HostNamed(spare.Name)
		tookOver := spare.Joined && successor != nil && !j.isSick(successor)
		if r.Reason = j.whyGoes(h); r.Reason != "" && (tookOver || !j.stillServes(h)) {
			r.Stage = Leave
		}
	}
	return r
}

// next returns a replacement that has yet to begin, or nil. A node that has failed comes before one that is retired.
func (j judge) next() *Replacement {
	due := lists.Filter(j.v.Hosts, func(h *snapshot.Host) bool { return j.whyGoes(h) != "" })
	if len(due) == 0 {
		return nil
	}
	h := cmp.Or(lists.Find(due, func(h *snapshot.Host) bool { return !j.v.Node(h).Ready }), due[0])
	r := &Replacement{Pool: j.file.Pool(j.members[h.Name]), Stage: Leave, Old: *h.Node, Reason: j.whyGoes(h)}
	if j.stillServes(h) {
		r.Stage = Join
	}
	return r
}

// whyGoes says why the policy has a node replaced, or "".
func (j judge) whyGoes(h *snapshot.Host) string {
	host, listed := j.candidate(h.Name)
	after := j.file.Pool(j.members[h.Name]).ReplaceAfter.Duration
	if !listed || after == 0 || host.InMaintenance() || h.InMaintenance() {
		return ""
	}
	node, entry, now := j.v.Node(h), j.v.Queued.Find(h.Name), j.v.Clock()
	staysDown := !node.Ready && now.Sub(node.Since) >= after
	switch {
	case staysDown && entry != nil && entry.Kind == state.Repair && entry.Stage == state.GivenUp && now.Sub(entry.Since) >= after:
		return "its repair has failed"
	case host.Retired && (node.Ready || staysDown):
		return "it is retired"
	}
	return ""
}

func (j judge) stillServes(h *snapshot.Host) bool {
	return j.v.Node(h).Ready || h.Serves(component.Etcd)
}

func (j judge) isSick(h *snapshot.Host) bool {
	return h.Facts == nil || !j.v.Node(h).Ready || h.IsControlPlane() && !h.Serves(component.APIServer)
}

func (j judge) sickBeside(r *Replacement) []string {
	return snapshot.NamesOf(lists.Filter(j.v.Hosts, func(h *snapshot.Host) bool {
		return !h.Removed && !h.InMaintenance() && h.Name != r.Spare.Name && j.isSick(h)
	}))
}

const outsideWindow = "no maintenance window is open"

// obstacle says why a replacement cannot go on now, whatever the gate says, or "".
func (j judge) obstacle(r *Replacement) string {
	v, old := j.v, j.v.HostNamed(r.Old.Name)
	missing := lists.Without(slices.Sorted(maps.Keys(j.members)), func(name string) bool { _, listed := j.candidate(name); return listed })
	begun, stays := r.Spare.Name != "", old != nil && !old.Removed
	host, _ := j.candidate(r.Old.Name)
	// A healthy node is in no hurry.
	disruptsHealthy := stays && r.OldIsAtWork && (!begun || r.Stage == Leave)
	switch limit := v.Goal.Cluster.Repair.Cap(len(v.Members.Nodes)); {
	case r.Pool.ReplaceAfter.Duration == 0:
		return "the file gives its pool no replaceAfter"
	case len(missing) > 0:
		return "the source of hosts no longer lists " + plan.BaseNames(missing)
	case !begun && j.sizes[r.Pool.Name] > int(r.Pool.Count):
		return fmt.Sprintf("pool %s has enough nodes without it; run slipway remove %s", r.Pool.Name, r.Old.Name)
	case begun && !r.Pool.Matches(r.Spare):
		return fmt.Sprintf("pool %s no longer matches its spare %s", r.Pool.Name, r.Spare.Name)
	case v.Withheld() != "":
		return v.Withheld()
	case !j.isApplied(r.Spare.Name):
		return "the file or its hosts differ from what was applied; run slipway apply"
	case v.Queued.PausedBy != "":
		return "the queue is paused"
	case len(v.UnderWay) > 0:
		return "the queue is at work"
	case stays && len(r.Sick) > limit:
		return fmt.Sprintf("%d nodes are unhealthy (%s), and repair.maxUnhealthy is %d", len(r.Sick), plan.BaseNames(r.Sick), limit)
	case stays && r.Reason == "" && host.Retired && !old.InMaintenance():
		return "its Node has only just ceased to be Ready"
	case disruptsHealthy && old.Facts == nil:
		return "its Node is Ready, and its host cannot be reached"
	case disruptsHealthy && len(r.Sick) > 0:
		return "it is healthy, unlike " + plan.BaseNames(r.Sick)
	case disruptsHealthy && !v.Goal.Cluster.InWindow(v.Clock()):
		return outsideWindow
	}
	return ""
}

// isApplied says that the file is the applied spec, but for a spare and the nodes that were removed. So a
// replacement rolls out no edit.
func (j judge) isApplied(spare string) bool {
	leftOut := map[string]bool{spare: spare != ""}
	for _, r := range j.recorded() {
		leftOut[r.Name] = leftOut[r.Name] || r.Removed
	}
	record := func(c clusterfile.Cluster) []byte {
		c.Nodes = lists.Without(c.Nodes, func(n clusterfile.Node) bool { return leftOut[n.Name] })
		data, _ := c.Record() // One that cannot be recorded is equal to no other.
		return data
	}
	wanted := record(*j.file.With(clusterfile.Choice{Members: j.members}))
	return wanted != nil && bytes.Equal(wanted, record(*j.v.Goal.Cluster))
}

// Candidates returns the hosts that Spares needs to have seen. s has the cluster's records.
func (r Replacement) Candidates(s state.Cluster) []clusterfile.Node {
	return lists.Filter(newChooser(r.file, s, nil).free(), func(n clusterfile.Node) bool { return isOffered(n) && r.Pool.Matches(n) })
}

// Spares returns the hosts that may take the old node's place, the best first. s has the cluster's records, and the Candidates.
func (r Replacement) Spares(s state.Cluster) []clusterfile.Node {
	c := newChooser(r.file, s, nil)
	zones := c.zones(r.Pool)
	zones[r.Old.Zone]--
	spares := c.spares(r.Pool)
	inSameZone := func(n clusterfile.Node) bool { return n.Zone == r.Old.Zone }
	spares = slices.Concat(lists.Filter(spares, inSameZone), lists.Without(spares, inSameZone))
	slices.SortStableFunc(spares, byZone(zones))
	return spares
}

// Cluster returns the file with the spare in it. The old node is in it only while the spare joins beside it.
func (r Replacement) Cluster() *clusterfile.Cluster {
	members := maps.Clone(r.members)
	if members[r.Spare.Name] = r.Pool.Name; r.Stage == Leave {
		delete(members, r.Old.Name)
	}
	return r.file.With(clusterfile.Choice{Members: members})
}

// IsStillDue says that a later observation calls for the same stage, with the same hosts.
func (r Replacement) IsStillDue(applied plan.Goal, s state.Cluster) bool {
	now, _ := Due(r.file, applied, s)
	if now == nil || now.Old.Name != r.Old.Name || now.Stage != r.Stage || now.Reason != r.Reason || !slices.Equal(now.Sick, r.Sick) {
		return false
	}
	isSpare := func(n clusterfile.Node) bool { return n.Name == r.Spare.Name }
	return isSpare(now.Spare) || now.Spare.Name == "" && slices.ContainsFunc(now.Spares(s), isSpare)
}

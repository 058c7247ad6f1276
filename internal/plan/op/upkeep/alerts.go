package upkeep

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/check"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// repeatAfter is less than the hour for which the API keeps an Event.
const repeatAfter = 45 * time.Minute

// Subject is what an alert is about.
type Subject struct {
	Node string
	Kind state.AlertKind
}

// Findings has the message of each alert that holds, and "" for one that is over. It lacks those that cannot be judged.
type Findings map[Subject]string

// Pending has the chores that were due in a round and are not done, with the reason for those that have failed.
type Pending map[Chore]string

// Find judges every node.
func Find(v *desired.View, pending Pending) Findings {
	found, paths := Findings{}, map[string][]string{}
	for _, note := range check.PathNotes(v) {
		paths[note.Node] = append(paths[note.Node], note.Message)
	}
	for _, h := range v.Hosts {
		if h.Facts == nil && h.Wanted && v.Node(h).Ready {
			const format = "the upkeep cannot use %s at TCP port %d, so its certificates are not renewed: %v"
			found[Subject{h.Name, state.ListenerUnreachable}] = fmt.Sprintf(format, h.Name, layout.ListenerPort, h.Cause)
		}
		if !h.Managed {
			continue
		}
		judge := func(kind state.AlertKind, chore Chore, fault string) {
			failure, isPending := pending[chore]
			// Another host's upkeep may have failed at a chore that this one has yet to try.
			if message := cmp.Or(failure, fault); message != "" || !isPending {
				found[Subject{h.Name, kind}] = message
			}
		}
		judge(state.RenewalFailed, Chore{Renewal, h.Name, h.IP()}, overdueLeaf(v, h))
		judge(state.SnapshotFailed, Chore{Snapshot, h.Name, h.IP()}, check.OverdueSnapshot(v, h))
		if v.IsVoter(h) {
			judge(state.DefragFailed, Chore{Duty: Defrag}, "")
		} else {
			found[Subject{h.Name, state.DefragFailed}] = ""
		}
		// Only a host's own upkeep knows whether it works.
		if h == signer(v) || !v.IsVoter(h) {
			found[Subject{h.Name, state.UpkeepStopped}] = ""
		}
		found[Subject{h.Name, state.ListenerUnreachable}] = ""
		found[Subject{h.Name, state.CAExpiring}] = expiringCA(v, h)
		found[Subject{h.Name, state.DataPathBroken}] = strings.Join(paths[h.Name], "; ")
	}
	return found
}

// Stopped is what a host finds whose upkeep is refused as a whole. One that only leaves the work to the others finds nothing.
func Stopped(node string, refusals []plan.Refusal) Findings {
	if refusals[0].Code == plan.CodeNoUpkeep {
		return nil
	}
	const format = "this host renews no certificate and takes no snapshot: %s; slipway logs %s upkeep says more"
	return Findings{{node, state.UpkeepStopped}: fmt.Sprintf(format, refusals[0].Reason, node)}
}

func overdueLeaf(v *desired.View, h *snapshot.Host) string {
	for _, c := range v.Changes(h) {
		for _, want := range c.Certificates {
			switch found, present := h.Facts.Credentials[want.Path]; {
			case present && found.Problem != "" && !c.Process.Inherited:
				return want.Path + " is unusable; slipway apply replaces it"
			case present && desired.OverdueShare.IsSpent(found, h.Facts, v.Clock()):
				return fmt.Sprintf("%s has not been renewed, and ends on %s; slipway apply renews it",
					want.Path, found.NotAfter.UTC().Format(plan.DateLayout))
			}
		}
	}
	if loopbackIsSpent(v.ChangeOf(h, component.APIServer), desired.OverdueShare) {
		return "the API server's loopback certificate ends three years after its start; slipway restart apiserver renews it"
	}
	return ""
}

// expiringCA names the first CA that signs and is near its end.
func expiringCA(v *desired.View, h *snapshot.Host) string {
	for _, ca := range state.CAs() {
		if trusted := h.Facts.Authorities[ca]; v.IsVoter(h) && len(trusted) > 0 && trusted[0].NotAfter.Sub(v.Clock()) < plan.ExpiryWarning {
			return fmt.Sprintf("the %s CA ends on %s; slipway rotate ca replaces it", ca.Title(), trusted[0].NotAfter.UTC().Format(plan.DateLayout))
		}
	}
	return ""
}

// Report raises, repeats and clears the Nodes' alerts.
func (f Findings) Report(v *desired.View) (verdict plan.Verdict) {
	for _, h := range v.Hosts {
		node, registered := v.Nodes()[h.Name]
		var actions []action.Action
		for _, kind := range state.AlertKinds {
			message, judged := f[Subject{h.Name, kind}]
			switch old, raised := node.Alerts[kind]; {
			case message != "" && (!raised || v.Clock().Sub(old.Told) > repeatAfter):
				alert := state.Alert{Message: state.Clip(message), Since: cmp.Or(old.Since, v.Clock()), Told: v.Clock()}
				actions = append(actions, action.Alert{Node: h.Name, Kind: kind, Alert: &alert})
			case message == "" && judged && raised:
				actions = append(actions, action.Alert{Node: h.Name, Kind: kind})
			}
		}
		if registered && actions != nil {
			verdict.Steps = append(verdict.Steps, h.NodeStep(plan.KindAlert, "update its conditions", actions...))
		}
	}
	return verdict
}

// DropAlerts takes the conditions off the Nodes once no upkeep is left that would.
func DropAlerts(v *desired.View) (verdict plan.Verdict) {
	keepsUp := func(h *snapshot.Host) bool { return h.Installed(component.Upkeep) }
	if v.Goal.Cluster.Upkeep.Runs() && !v.Policy.HandsOver || v.OutOfSpace() || slices.ContainsFunc(v.Managed, keepsUp) {
		return verdict
	}
	for _, h := range v.Managed {
		var actions []action.Action
		for _, kind := range slices.Sorted(maps.Keys(v.Node(h).Alerts)) {
			actions = append(actions, action.Alert{Node: h.Name, Kind: kind})
		}
		if actions != nil {
			verdict.Steps = append(verdict.Steps, h.NodeStep(plan.KindAlert, "remove the upkeep's conditions", actions...))
		}
	}
	return verdict
}

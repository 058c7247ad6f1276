package status

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/check"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
)

// upkeepFindings names what the hosts do not do by themselves.
func upkeepFindings(v *desired.View) []plan.Note {
	found := unrenewedNotes(v)
	for _, h := range v.Managed {
		if overdue := check.OverdueSnapshot(v, h); overdue != "" && v.IsCurrent(h) {
			found = append(found, plan.Note{Code: plan.CodeSnapshotOverdue, Node: h.Name, Message: overdue})
		}
		// Only the upkeep itself finds a firewall in its way. What it found before the listener started may be over.
		alert, raised := v.Node(h).Alerts[state.ListenerUnreachable]
		if listener := h.Facts.Processes[component.Listener]; raised && listener.Healthy && h.Facts.Now.Sub(alert.Told) < listener.Age {
			const remedy = "Open that port to the control-plane hosts"
			found = append(found, plan.Note{Code: plan.CodeNoUpkeep, Node: h.Name, Remedy: remedy, Message: alert.Message + ". " + remedy})
		}
	}
	return found
}

// unrenewedNotes say what must keep running where the hosts renew nothing.
func unrenewedNotes(v *desired.View) []plan.Note {
	const remedy = "Keep slipway serve running, or run slipway apply in the last third of their life"
	var why string
	switch {
	case v.Identity == nil:
		return nil
	case !v.Goal.Cluster.Upkeep.Runs():
		why = "upkeep is turned off, so the hosts renew no certificates"
	case len(v.Identity.Vault) > 0:
		cas := lists.Map(slices.Sorted(maps.Keys(v.Identity.Vault)), state.CA.Title)
		why = fmt.Sprintf("the hosts cannot renew the certificates of the CAs in Vault (%s)", strings.Join(cas, ", "))
	default:
		return nil
	}
	return []plan.Note{{Code: plan.CodeNoUpkeep, Deferred: true, Remedy: remedy, Message: why + ". " + remedy}}
}

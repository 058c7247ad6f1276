package snapshot

import (
	"fmt"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/operations"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
)

// Absence says why a host has no facts.
func (v *Snapshot) Absence(h *Host) plan.Code {
	_, contacted := v.Observed.Hosts[h.IP()]
	switch code := plan.AccessCode(h.Cause); {
	case h.Unrecorded != nil:
		return plan.CodeRecordDamaged
	case (code == plan.CodeUnreachable || code == plan.CodePortClosed) && v.Rebooting(h):
		return plan.CodeRebooting
	case code != "":
		return code
	case !contacted:
		return plan.CodeUnreachable
	}
	return plan.CodeAgentFailed
}

// Rebooting says that the queue may have taken a host down, and that its time to come back has not run out.
func (v *Snapshot) Rebooting(h *Host) bool {
	e := v.UnderWay[h.Name]
	told := e.Stage == state.Acting || e.Stage == state.Watching
	return told && v.Clock().Sub(e.Since) < StepOf(v.Goal.Cluster, e).Watch.Duration
}

// UnlessRecoverable corrects a refusal that is due to absent hosts. If one of them is only rebooting, or the way to it can
// be fixed, the refusal gets that host's remedy. Unless it is about another node, it also gets that host's name and code.
func (v *Snapshot) UnlessRecoverable(r plan.Refusal, hosts ...*Host) plan.Refusal {
	h := lists.Find(hosts, func(h *Host) bool { return h != nil && !IsObserved(h) && v.Absence(h) != plan.CodeUnreachable })
	if h == nil {
		return r
	}
	code := v.Absence(h)
	if r.Node == "" || r.Node == h.Name {
		r.Code, r.Node = code, h.Name
	}
	if r.Remedy = code.Remedy(h.Name); code == plan.CodeRebooting {
		r.Remedy = fmt.Sprintf("The %s of %s is under way. %s", v.UnderWay[h.Name].Kind, h.Name, r.Remedy)
	}
	return r
}

// SkippedNote is the note about a host that cannot be observed. failsRun says that the run is not done without the host.
func (v *Snapshot) SkippedNote(h *Host, failsRun bool) plan.Note {
	code := v.Absence(h)
	message := fmt.Sprintf("%s is skipped: %v", h.Name, h.Cause)
	note := plan.Note{Code: code, Node: h.Name, Skipped: failsRun, Remedy: code.Remedy(h.Name), Message: message}
	switch code {
	case plan.CodeRebooting:
		note.Message = fmt.Sprintf("%s is skipped, since its %s is under way", h.Name, v.UnderWay[h.Name].Kind)
	case plan.CodeUnreachable:
		note.Message = fmt.Sprintf("%s is skipped, since it is unreachable: %v", h.Name, h.Cause)
		// A removal is suggested only if the cluster, too, has lost touch with the host.
		if node, registered := v.Nodes()[h.Name]; registered && !node.Ready {
			note.Remedy += ". If it is lost for good: slipway remove " + h.Name
		}
	case plan.CodePortClosed, plan.CodeJumpHostFailed, plan.CodeAgentFailed:
	case plan.CodeRecordDamaged:
		if !v.CanRebuild(h) {
			note.Remedy = "Bring back a control-plane host with its records, or put host.json back"
		}
		return note
	default:
		return note // the error has its own advice, which is more exact
	}
	note.Message += "\n  " + note.Remedy
	return note
}

// ListUnreachable explains each of the hosts that could not be observed, a line each.
func (v *Snapshot) ListUnreachable(hosts []*Host) string {
	var text strings.Builder
	for _, h := range hosts {
		if h.Facts == nil {
			fmt.Fprintf(&text, "\n  %s: %v", h.Name, h.Cause)
		}
	}
	return text.String()
}

// StepOf returns the file's step that an entry of the queue is at.
func StepOf(c *clusterfile.Cluster, e state.QueueEntry) operations.RepairStep {
	if e.Kind == state.Reboot {
		return c.Reboot.Step()
	}
	steps := c.RepairSteps()
	return steps[min(e.Step, len(steps)-1)]
}

package dashboard

import (
	"fmt"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/status"
)

// Outage says why a node is out of service or unreachable.
type Outage struct {
	Kind OutageKind
	// Since is when it began. With OrEarlier, it is only when the outage was first seen.
	Since     time.Time
	OrEarlier bool
	// Cause is the raw error, and is empty for a host that answers.
	Cause string
}

// OutageKind is also the node's state on the page.
type OutageKind string

// The kinds of outage.
const (
	// Down is a host that the network does not reach.
	Down OutageKind = "down"
	// JumpHostFailed is a host of which nothing is known, since its jump host cannot be used.
	JumpHostFailed OutageKind = "out of sight"
	// LoginRefused is a login that failed for another reason than the network.
	LoginRefused OutageKind = "login refused"
	// Unreadable is a host that took the login, and does not report its facts.
	Unreadable OutageKind = "unreadable"
	// Rebooting and Repairing are the queue's work.
	Rebooting OutageKind = "rebooting"
	Repairing OutageKind = "repairing"
)

func (o Outage) planned() bool { return o.Kind == Rebooting || o.Kind == Repairing }

func (o Outage) tone() tone {
	if o.planned() {
		return busy
	}
	return bad
}

// explain says what has happened to a node, since when, and what to do. The node's entry in the queue may be nil.
func (o Outage) explain(n status.NodeStatus, entry *state.QueueEntry, now time.Time) note {
	since := clock(o.Since) + " UTC"
	if o.OrEarlier {
		since += " or earlier"
	} else {
		since += " (" + roughly(now.Sub(o.Since)) + " ago)"
	}
	told := note{ID: "outage-" + n.Name, Tone: o.tone()}
	switch o.Kind {
	case Down:
		told.Subject = n.Name + " is down."
		told.Text = fmt.Sprintf("It has not answered since %s.\n%s", since, adviceForDown(n, entry))
	case JumpHostFailed:
		told.Subject = "The jump host of " + n.Name + " cannot be used."
		told.Text = fmt.Sprintf("serve has not read the host since %s.\n%s.", since, plan.CodeJumpHostFailed.Remedy(n.Name))
	case LoginRefused:
		told.Subject = "The login to " + n.Name + " is refused."
		told.Text = fmt.Sprintf("serve has not read the host since %s.\n"+
			"Check the SSH user and key that serve uses, its known hosts, and sudo on the host.", since)
	case Unreadable:
		told.Subject = n.Name + " does not report its state."
		told.Text = fmt.Sprintf("serve is logged in, but has not read the host since %s.\n"+
			"Check its load and its disks: slipway ssh %s", since, n.Name)
	case Rebooting:
		told.Subject, told.Text = n.Name+" is rebooting.", "This is planned. The queue's current stage began at "+since+"."
	case Repairing:
		told.Subject, told.Text = n.Name+" is being repaired.", "This is planned. The queue's current stage began at "+since+"."
	}
	return told
}

func adviceForDown(n status.NodeStatus, entry *state.QueueEntry) string {
	var advice string
	switch {
	case n.Ready == nil: // Without the API, a removal cannot run, and the fault may be on this side.
		advice = "Check its power and its network."
	case *n.Ready:
		advice = "Check its power, its network and its SSH server: Kubernetes still counts it as Ready."
	default:
		advice = "Check its power and its network. If it is gone for good: slipway remove " + n.Name
	}
	switch {
	case entry == nil:
	case entry.Stage == state.GivenUp:
		advice = fmt.Sprintf("Its %s has failed. %s", entry.Kind, advice)
	case entry.Kind == state.Repair && entry.UnderWay():
		advice = "A repair is under way. " + advice
	}
	if n.Role == clusterfile.ControlPlane {
		advice = "Until it is back, etcd can lose one member fewer. " + advice
	}
	return advice
}

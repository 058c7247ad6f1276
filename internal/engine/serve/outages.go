package serve

import (
	"time"

	"github.com/slipway-k8s/slipway/internal/engine/serve/dashboard"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/operations"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
	"github.com/slipway-k8s/slipway/internal/plan/status"
)

// sighting is when a host last answered this instance or, if it never has, when it was first missed.
type sighting struct {
	at       time.Time
	answered bool
}

// sightings are by the node's name.
type sightings map[string]sighting

// after returns the sightings that follow from a look.
func (s sightings) after(c *clusterfile.Cluster, observed state.Cluster, now time.Time) sightings {
	next := sightings{}
	for _, n := range c.Nodes {
		last, known := s[n.Name]
		if answers := observed.Hosts[n.IP()].Get() != nil; answers || !known {
			last = sighting{now, answers}
		}
		next[n.Name] = last
	}
	return next
}

// outages are those of the nodes that should be in service.
func (k *Keeper) outages(observed state.Cluster, nodes []status.NodeStatus) map[string]dashboard.Outage {
	c, now := k.link.Cluster, time.Now()
	queue, outages := observed.Queue(c.Name), map[string]dashboard.Outage{}
	for _, n := range nodes {
		if n.Maintenance || n.Removed {
			continue
		}
		var outage dashboard.Outage
		if cause := observed.Hosts[n.Address].Cause(); cause != nil {
			outage = k.sightings[n.Name].outage(failureKind(cause, k.link.Session.LoggedIn(n.Address)), observed.API.Get(), n.Name)
			outage.Cause = k.link.Session.Secrets().Text(cause.Error())
		}
		if entry := queue.Find(n.Name); entry != nil {
			if kind, planned := plannedKind(c, *entry, n.Reachable, now); planned {
				outage = dashboard.Outage{Kind: kind, Since: entry.Since, Cause: outage.Cause}
			}
		}
		if outage.Kind != "" {
			outages[n.Name] = outage
		}
	}
	return outages
}

func failureKind(cause error, loggedIn bool) dashboard.OutageKind {
	switch code := plan.AccessCode(cause); {
	case code == plan.CodeJumpHostFailed:
		return dashboard.JumpHostFailed
	case code == plan.CodeUnreachable, code == plan.CodePortClosed:
		return dashboard.Down
	case loggedIn:
		return dashboard.Unreadable
	default:
		return dashboard.LoginRefused
	}
}

// outage works out when an outage began. If the host was down before this instance started, its Node has the time. The API may be nil.
func (s sighting) outage(kind dashboard.OutageKind, api *state.API, name string) dashboard.Outage {
	if !s.answered && kind == dashboard.Down && api != nil {
		if node := api.Nodes[name]; !node.Ready && !node.Since.IsZero() && node.Since.Before(s.at) {
			return dashboard.Outage{Kind: kind, Since: node.Since}
		}
	}
	return dashboard.Outage{Kind: kind, Since: s.at, OrEarlier: !s.answered}
}

// plannedKind says whether an entry of the queue accounts for the state of its node.
func plannedKind(c *clusterfile.Cluster, e state.QueueEntry, answers bool, now time.Time) (_ dashboard.OutageKind, planned bool) {
	step := snapshot.StepOf(c, e)
	// Without a quorum the queue cannot record a failure, so the time limit is checked here too.
	overdue := now.Sub(e.Since) > step.Watch.Duration
	wentDownUntold := !answers && (e.Stage == state.Draining || step.Action == operations.ActionRestartKubelet)
	switch {
	case !e.UnderWay(), overdue, wentDownUntold:
		return "", false
	case step.Action == operations.ActionReboot:
		return dashboard.Rebooting, true
	case e.Automatic: // The node failed first, and nobody planned that.
		return "", false
	case answers:
		return dashboard.Repairing, true
	default: // The operator's command has taken the host down.
		return dashboard.Rebooting, true
	}
}

// Package unattended says which steps may be taken with nobody at hand.
package unattended

import (
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// HoldUnlessReadable holds back the rules that read etcd or the API, and waits for neither.
func HoldUnlessReadable(v *desired.View) plan.Verdict {
	return plan.Verdict{Hold: v.Observed.Etcd.Get() == nil || v.Observed.API.Get() == nil}
}

// DeferToPerson returns the steps that may be taken with nobody at hand, and a note for each that may not.
// It takes none that only waits, which would hold the lock against the person who could help.
func DeferToPerson(v *desired.View, proposed []plan.Step) (steps []plan.Step, notes []plan.Note) {
	unhealthy := slices.IndexFunc(proposed, func(s plan.Step) bool { return s.Waits() && s.Kind != plan.KindEarlierRestart })
	withheld, open := v.Withheld(), v.Goal.Cluster.InWindow(v.Clock())
	for _, step := range proposed {
		why, disrupts := "", step.Impact != plan.None && !step.Repairs() && step.Disruption.Class != plan.ClassObsolete
		switch {
		case step.Kind.IsUpkeep():
		case step.Waits():
			continue
		case comesFromWorkstation(step), needsUpload(v, v.HostAt(step)) && !onlyRevives(v, step):
			why = "only slipway apply uploads"
		case withheld != "" && !onlyRevives(v, step):
			why = withheld
		case !disrupts:
		case !open:
			why = "no maintenance window is open"
		case len(v.UnderWay) > 0:
			why = "the queue is at work"
		case unhealthy >= 0:
			why = proposed[unhealthy].Component() + " on " + proposed[unhealthy].Node + " is not healthy"
		}
		if why == "" {
			steps = append(steps, step)
		} else {
			message := fmt.Sprintf("%q waits: %s", step, why)
			notes = append(notes, plan.Note{Code: plan.CodeDeferred, Node: step.Node, Deferred: true, Message: message})
		}
	}
	return steps, notes
}

// DeferBeside is DeferToPerson for a run that installs one node. It also takes that node's steps, and waits.
func DeferBeside(node string) func(*desired.View, []plan.Step) ([]plan.Step, []plan.Note) {
	isOwn := func(s plan.Step) bool { return s.Node == node || s.Waits() }
	return func(v *desired.View, proposed []plan.Step) ([]plan.Step, []plan.Note) {
		others, notes := DeferToPerson(v, lists.Without(proposed, func(s plan.Step) bool { return isOwn(s) && !s.Waits() }))
		// A blank host other than that node is a person's to install, and so are other changes of etcd's members.
		others = slices.DeleteFunc(others, func(s plan.Step) bool {
			h := v.HostAt(s)
			return s.Waits() || s.Impact == plan.Membership || h != nil && !v.IsCurrent(h)
		})
		return append(lists.Filter(proposed, isOwn), others...), notes
	}
}

func comesFromWorkstation(step plan.Step) bool {
	return len(step.Uploads()) > 0 || plan.Has[action.PutUpkeep](step)
}

// needsUpload says that a host lacks a binary or an image. The host may be nil.
func needsUpload(v *desired.View, h *snapshot.Host) bool {
	uploads := func(c *desired.Change) bool { return comesFromWorkstation(plan.Step{Actions: c.Uploads}) }
	return h != nil && slices.ContainsFunc(v.Changes(h), uploads)
}

// onlyRevives says that a step starts processes which are down, and replaces none of their files.
func onlyRevives(v *desired.View, step plan.Step) bool {
	h := v.HostAt(step)
	return h != nil && !slices.ContainsFunc(step.Components(), func(name string) bool {
		c := v.ChangeOf(h, name)
		replacesFile := func(f component.File) bool { return h.HasFile(f) || f.Secret && v.HasOtherSecrets() }
		return !h.Installed(name) || c == desired.NoChange || c.Healthy() || slices.ContainsFunc(c.StaleFiles, replacesFile)
	})
}

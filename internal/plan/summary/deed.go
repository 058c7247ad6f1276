package summary

import (
	"fmt"
	"path"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

// Mark says what becomes of the things that a row names.
type Mark string

// The marks.
const (
	Adds    Mark = "+"
	Changes Mark = "~"
	Removes Mark = "-"
	// Binds marks a point from which there is no way back.
	Binds Mark = "!"
)

// A Deed is one clause of a row, such as "restart" with "kubelet".
type Deed struct {
	Verb string
	// Noun says what the Objects are, where their names do not.
	Noun    string
	Objects []string
	// Bytes is the size of an upload, over all of the row's hosts.
	Bytes int64
	// Causes say why, and may be left out where there is no room.
	Causes []string

	mark Mark
}

const drainVerb = "drain"

// deedsOf says what a step does. For bookkeeping that is nothing.
func deedsOf(step plan.Step) []Deed {
	if isBookkeeping(step) {
		return nil
	}
	var deeds []Deed
	if drains(step) {
		deeds = append(deeds, Deed{mark: Changes, Verb: drainVerb})
	}
	for _, act := range step.Actions {
		if deed, telling := deedOf(step, act); telling {
			deeds = append(deeds, deed)
			break
		}
	}
	if len(deeds) == 0 {
		deeds = asWritten(step)
	}
	if plan.Has[action.UpgradeProxy](step) && plan.Has[action.Restart](step) {
		deeds = append(deeds, Deed{mark: Changes, Verb: "update", Objects: []string{component.KubeProxy}})
	}
	if edited := handEdits(step); len(edited) > 0 {
		deeds = append(deeds, Deed{mark: Changes, Verb: "save and replace the drifted", Objects: edited})
	}
	if addon, _ := plan.ActionOf[action.ApplyAddon](step); len(addon.Prunes) > 0 {
		deeds = append(deeds, Deed{mark: Removes, Verb: "delete", Objects: lists.Map(addon.Prunes, state.AddonObject.String)})
	}
	return deeds
}

// drains says that a step drains a node. A repair does not count, since it may succeed before it comes to its drain.
func drains(step plan.Step) bool {
	isRepair := step.OfQueue() && !plan.Has[action.Reboot](step)
	return plan.Has[action.DrainNode](step) && !isRepair
}

// deedOf describes a step by one of its actions, if that one tells what the step is for.
func deedOf(step plan.Step, act action.Action) (deed Deed, telling bool) {
	switch a := act.(type) {
	case action.PutBinary, action.PutImage:
		deed = Deed{mark: Adds, Verb: "upload", Bytes: uploadSize(step)}
	case action.TakeSnapshot:
		deed = Deed{mark: Adds, Verb: "save a snapshot of etcd"}
	case action.StoreUpgrade:
		if !a.Raises {
			return deed, false
		}
		deed = Deed{mark: Binds, Verb: fmt.Sprintf("from here on there is no rollback below 1.%d", a.Upgrade.OldestRollback)}
	case action.AddLearner:
		deed = Deed{mark: Adds, Verb: "join etcd"}
	case action.Defragment:
		deed = Deed{mark: Changes, Verb: "defragment etcd"}
	case action.Reboot:
		deed = Deed{mark: Changes, Verb: "reboot"}
	case action.Restart:
		deed = Deed{mark: Changes, Verb: "restart", Objects: step.Components(), Causes: step.Causes}
		if a.Patience > 0 {
			deed.Verb = "restart, if it stays unready,"
		}
	case action.Retire, action.DeleteObjects:
		deed = Deed{mark: Removes, Verb: "stop and remove", Objects: step.Components()}
	case action.Launch:
		deed = installOr("start", step)
	case action.ApplyObjects:
		deed = installOr("update", step)
	case action.ApplyAddon:
		deed = addonDeed(step, a)
	default:
		return deed, false
	}
	return deed, true
}

func installOr(verb string, step plan.Step) Deed {
	if step.Installs {
		return Deed{mark: Adds, Verb: "install", Objects: step.Components()}
	}
	return Deed{mark: Changes, Verb: verb, Objects: step.Components()}
}

func addonDeed(step plan.Step, a action.ApplyAddon) Deed {
	deed := Deed{Noun: "add-on", Objects: []string{a.Name}}
	switch removed := step.Until == nil; {
	case step.Installs:
		deed.mark, deed.Verb = Adds, "install"
	case removed:
		deed.mark, deed.Verb = Removes, "remove"
	default:
		deed.mark, deed.Verb, deed.Causes = Changes, "update", []string{step.Reason}
	}
	return deed
}

// asWritten takes a step's own words.
func asWritten(step plan.Step) []Deed {
	deed := Deed{mark: Changes, Verb: step.Reason}
	if _, ofProcess := step.Until.(action.Healthy); ofProcess || step.OnAddon() {
		deed.Verb = step.Component() + ": " + step.Reason
	}
	switch {
	case plan.Has[action.MakeKeys](step):
		deed.mark = Adds
	case slices.ContainsFunc(step.Actions, takesAway):
		deed.mark = Removes
	}
	return []Deed{deed}
}

func takesAway(act action.Action) bool {
	switch act.(type) {
	case action.RemoveFiles, action.RemoveMember, action.DeleteNode, action.Clean, action.Prune, action.LetGo:
		return true
	}
	return false
}

// handEdits names the files that someone has edited, and that the step replaces.
func handEdits(step plan.Step) (names []string) {
	for _, f := range step.Files() {
		if f.Replaces != "" {
			names = append(names, path.Base(f.Path))
		}
	}
	return names
}

func uploadSize(step plan.Step) (bytes int64) {
	for _, artifact := range step.Uploads() {
		bytes += artifact.Blob.Size
	}
	return bytes
}

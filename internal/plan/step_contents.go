package plan

import (
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

// Files lists the files that the step writes.
func (s Step) Files() []action.FileRef {
	var files []action.FileRef
	for _, act := range s.Actions {
		switch a := act.(type) {
		case action.PutFiles:
			files = append(files, a.Files...)
		case action.Restart:
			files = append(files, a.Files...)
		}
	}
	return files
}

// Paths lists the files that the step writes or removes.
func (s Step) Paths() []string {
	return append(lists.Map(s.Files(), func(f action.FileRef) string { return f.Path }), s.Removes()...)
}

// Removes lists the files that the step takes away.
func (s Step) Removes() []string {
	var paths []string
	for _, act := range s.Actions {
		switch a := act.(type) {
		case action.RemoveFiles:
			paths = append(paths, a.Paths...)
		case action.Retire:
			paths = append(paths, layout.Definitions(a.Process)...)
		}
	}
	return paths
}

// Uploads lists the artifacts that the step sends.
func (s Step) Uploads() []release.Artifact {
	var artifacts []release.Artifact
	for _, act := range s.Actions {
		switch a := act.(type) {
		case action.PutBinary:
			artifacts = append(artifacts, a.Artifact)
		case action.PutImage:
			artifacts = append(artifacts, a.Artifact)
		}
	}
	return artifacts
}

// Has says that a step has an action of the type A.
func Has[A action.Action](s Step) bool {
	_, has := ActionOf[A](s)
	return has
}

// ActionOf returns a step's first action of the type A.
func ActionOf[A action.Action](s Step) (found A, ok bool) {
	for _, act := range s.Actions {
		if found, ok = act.(A); ok {
			break
		}
	}
	return found, ok
}

func (s Step) movesMember() bool { return Has[action.MoveMember](s) }

// ReplacesPods returns what must serve after an add-on's restart, or nil for any other step.
func (s Step) ReplacesPods() *action.Ready {
	apply, _ := ActionOf[action.ApplyObjects](s)
	return apply.Serving
}

// WritesToAPI says that the step writes Slipway's objects or a Node's metadata, and replaces no pod.
func (s Step) WritesToAPI() bool {
	writesObjects := Has[action.ApplyObjects](s) || Has[action.DeleteObjects](s)
	return !s.Changes() && !Has[action.UpgradeProxy](s) && (writesObjects || Has[action.SetNodeMetadata](s) || Has[action.Uncordon](s))
}

// OfQueue says that the step is part of a reboot or a repair.
func (s Step) OfQueue() bool {
	return s.Kind == KindReboot || s.Kind == KindRepair
}

// OnAddon says that the step is about one of the user's add-ons.
func (s Step) OnAddon() bool { return s.Kind == KindAddon }

// PrunesPods says that the step's drain destroys pods without a controller.
func (s Step) PrunesPods() bool {
	drain, _ := ActionOf[action.DrainNode](s)
	return len(drain.Prunes) > 0
}

// PrunesData says that the step deletes an object that needs a consent of its own.
func (s Step) PrunesData() bool { return len(s.PrunedData()) > 0 }

// PrunedData lists those objects.
func (s Step) PrunedData() []state.AddonObject {
	return lists.Filter(s.prunes(), state.AddonObject.HoldsData)
}

func (s Step) prunes() []state.AddonObject {
	apply, _ := ActionOf[action.ApplyAddon](s)
	return apply.Prunes
}

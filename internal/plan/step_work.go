package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/plan/action"
)

// work is equal for steps that do the same thing. It leaves out whatever may differ at each attempt, such as a time,
// the content of a hand edit or the host that leads, so that a step which keeps coming back is known again.
type work struct {
	Key
	installs bool
	// details has the deeds, the paths and the aims.
	details string
}

func (s Step) work() work {
	var details strings.Builder
	for _, act := range s.Actions {
		fmt.Fprintln(&details, act.Deeds(), aimOf(act))
	}
	for _, f := range s.Files() {
		fmt.Fprintln(&details, f.Path, f.Replaces != "")
	}
	switch until := s.Until.(type) {
	case action.Ready:
		fmt.Fprintln(&details, until.Nodes)
	case action.Carrying:
		fmt.Fprintln(&details, slices.Sorted(maps.Keys(until.Paths)))
	}
	return work{s.Key(), s.Installs, details.String()}
}

// aimOf returns what tells an action from others with the same deeds, where one run may need several of them.
func aimOf(act action.Action) []any {
	switch a := act.(type) {
	case action.StoreApplied:
		return []any{a.Applied.Serial}
	case action.StoreMembership:
		return []any{a.Membership.Serial}
	case action.StoreUpgrade:
		aim := []any{a.Opens, a.Advances, a.Raises, a.Upgrade.Settled.Kubernetes, len(a.Upgrade.Snapshots)}
		if target := a.Upgrade.UpgradeStep; target != nil {
			aim = append(aim, target.Kubernetes, target.Held, target.Stage, len(target.EtcdSteps))
		}
		return aim
	case action.AdvanceKeys:
		if r := a.Next.Rotation; r != nil {
			return []any{r.Kind, r.CAs, r.Stage, r.Resumed}
		}
	case action.Enrol:
		return []any{a.Identity.Serial, a.Identity.Generation, a.Identity.ControlPlane, a.Identity.Address, a.Paths}
	case action.ApplyAddon:
		return []any{a.Changes}
	case action.Restart:
		return []any{a.Patience > 0}
	case action.PutBinary:
		return []any{a.Artifact.Name}
	case action.PutImage:
		return []any{a.Artifact.Name}
	case action.TakeSnapshot:
		return []any{a.Name}
	case action.MakeDirs:
		return []any{a.Dirs}
	case action.Prune:
		return []any{a.Binaries, a.Images, a.Snapshots}
	}
	return nil
}

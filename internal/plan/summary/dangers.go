package summary

import (
	"cmp"
	"slices"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

// Harm is a kind of danger.
type Harm string

// The harms.
const (
	Outage Harm = "OUTAGE"
	Loss   Harm = "LOSS"
)

// A Danger is an outage or a loss that some steps bring.
type Danger struct {
	Harm  Harm
	Hosts Hosts
	What  string
	// Objects are what is lost, if that has names.
	Objects []string
}

// dangers lists each kind once, with the losses first, since an outage ends.
func dangers(d plan.Decision, census census) []Danger {
	var all []Danger
	nodes := map[string][]string{}
	for _, find := range []func(plan.Step) Danger{lossIn, outageIn} {
		for _, step := range d.Steps {
			found := find(step)
			if found.Harm == "" {
				continue
			}
			if i := slices.IndexFunc(all, func(known Danger) bool { return known.What == found.What }); i >= 0 {
				all[i].Objects = lists.Distinct(slices.Concat(all[i].Objects, found.Objects))
			} else {
				all = append(all, found)
			}
			nodes[found.What] = append(nodes[found.What], step.Node)
		}
	}
	for i := range all {
		all[i].Hosts = census.hosts(lists.Distinct(nodes[all[i].What]))
	}
	// These depend on what runs in the cluster, and so belong to no one step.
	for _, note := range d.Notes {
		switch note.Code {
		case plan.CodeDrainDeletesData:
			all = append(all, Danger{Harm: Loss, What: note.Message})
		case plan.CodePolicies:
			all = append(all, Danger{Harm: Outage, What: "NetworkPolicies begin to count, and may cut off traffic"})
		}
	}
	slices.SortStableFunc(all, func(a, b Danger) int { return cmp.Compare(a.Harm, b.Harm) })
	return all
}

func lossIn(step plan.Step) Danger {
	stage, _ := plan.ActionOf[action.StageRestore](step)
	drain, _ := plan.ActionOf[action.DrainNode](step)
	deletion, _ := plan.ActionOf[action.DeleteNode](step)
	switch pods := slices.Concat(drain.Prunes, deletion.Prunes); {
	case len(pods) > 0:
		return Danger{Harm: Loss, What: "deletes pods that no controller makes again", Objects: pods}
	case step.PrunesData():
		objects := lists.Map(step.PrunedData(), state.AddonObject.String)
		return Danger{Harm: Loss, What: "deletes objects with the data in them", Objects: objects}
	case destroys(step):
		return Danger{Harm: Loss, What: "deletes all of the cluster's data and keys"}
	case stage.Own:
		return Danger{Harm: Loss, What: "only the writes that had not reached this member"}
	case plan.Has[action.PlaceRestored](step):
		return Danger{Harm: Loss, What: "every write since the data was saved"}
	}
	return Danger{}
}

func outageIn(step plan.Step) Danger {
	switch {
	case destroys(step):
		return Danger{Harm: Outage, What: "all pods stop for good"}
	case plan.Has[action.PlaceRestored](step):
		return Danger{Harm: Outage, What: "the API is down until its new etcd serves"}
	case step.Impact == plan.Outage && plan.Has[action.Reboot](step):
		return Danger{Harm: Outage, What: "the API is down until the host is back"}
	case step.Impact == plan.Outage:
		return Danger{Harm: Outage, What: "the API stops for a moment"}
	case step.MayBeOutage:
		return Danger{Harm: Outage, What: "the API stops for a moment if a join fails"}
	}
	return Danger{}
}

// destroys tells the end of the cluster from the removal of one node.
func destroys(step plan.Step) bool { return plan.Has[action.Clean](step) && step.Impact == plan.Outage }

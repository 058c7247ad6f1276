package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
)

// SavedFormat is the version of a saved plan.
const SavedFormat = 1

// Saved is a plan as it was reviewed. It holds no content, and so no secret: the
// digest of the cluster file stands for what each step writes.
type Saved struct {
	Format  int    `json:"format"`
	Cluster string `json:"cluster"`
	// ClusterID is empty for a plan that bootstraps.
	ClusterID string `json:"clusterID,omitempty"`
	Digest    string `json:"digest"`
	// Hosts is the digest of the hosts, if they come from a source outside the file.
	Hosts string `json:"hosts,omitempty"`
	// Flags are those of plan that shaped it, for apply to repeat.
	Flags SavedFlags  `json:"flags"`
	Steps []SavedStep `json:"steps"`
}

// SavedFlags leave out --allow, which whoever applies must give.
type SavedFlags struct {
	StageOnly bool     `json:"stageOnly,omitempty"`
	Drain     bool     `json:"drain,omitempty"`
	Adopt     bool     `json:"adopt,omitempty"`
	Selector  string   `json:"selector,omitempty"`
	Rejoin    []string `json:"rejoin,omitempty"`
}

// SavedStep is a step with each thing that it does. A step that was half done
// needs some of them, and is still among those reviewed.
type SavedStep struct {
	shown
	Does []string `json:"does"`
}

// step rebuilds as much of the step as an approval looks at.
func (s SavedStep) step() Step {
	return Step{Node: s.Node, Names: strings.Split(s.Component, ","), Reason: s.Reason, Impact: s.Impact}
}

// Save records steps for review.
func Save(goal Goal, clusterID string, flags SavedFlags, steps []Step) Saved {
	saved := Saved{SavedFormat, goal.Cluster.Name, clusterID, goal.Applied.Digest, goal.Cluster.HostsDigest(), flags, []SavedStep{}}
	for _, step := range steps {
		saved.Steps = append(saved.Steps, SavedStep{step.asShown(), step.does()})
	}
	return saved
}

// Check refuses unless the steps are among those reviewed.
func (s Saved) Check(goal Goal, clusterID string, steps []Step) error {
	stale := func(reason string) error {
		return Refuse(CodeStalePlan, "", reason, "Make a new plan, and review that").Err()
	}
	switch {
	case s.Cluster != goal.Cluster.Name || s.ClusterID != "" && s.ClusterID != clusterID:
		return stale("the plan was made for another cluster")
	case s.Hosts != "" && s.Hosts != goal.Cluster.HostsDigest():
		return stale("the hosts from nodesFrom have changed since the plan was made")
	case s.Digest != goal.Applied.Digest:
		return stale("the cluster file or its bundles have changed since the plan was made")
	}
	var reviewed []Step
	does := map[Key]bool{}
	for _, step := range s.Steps {
		reviewed = append(reviewed, step.step())
		for _, deed := range step.Does {
			does[Key{step.Node, deed}] = true
		}
	}
	approval := Approve(reviewed)
	var extra strings.Builder
	for _, step := range steps {
		// The objects that it prunes are checked as deeds, so the approval need not check them again.
		approval.prunes = step.prunes()
		isNew := func(deed string) bool { return !does[Key{step.Node, deed}] }
		if !approval.Covers(step) || slices.ContainsFunc(step.does(), isNew) {
			fmt.Fprintf(&extra, "\n  %s", step)
		}
	}
	if extra.Len() > 0 {
		return stale("the cluster now needs steps that were not reviewed" + extra.String())
	}
	return nil
}

// Valid says why a file that was read as a saved plan is none.
func (s Saved) Valid() error {
	switch {
	case s.Format < 1 || s.Digest == "":
		return errors.New("it is not a saved plan")
	case s.Format > SavedFormat:
		return fmt.Errorf("it has format %d, and this Slipway reads up to %d", s.Format, SavedFormat)
	}
	return nil
}

// does lists the step's deeds in a form that does not depend on which host leads.
func (s Step) does() []string {
	deeds := []string{}
	if s.MayBeOutage {
		deeds = append(deeds, "outage if a join fails")
	}
	for _, f := range s.Files() {
		deeds = append(deeds, "write "+f.Path)
		if f.Replaces != "" && f.Secret {
			deeds = append(deeds, "replace a hand edit of "+f.Path)
		} else if f.Replaces != "" {
			deeds = append(deeds, "replace the hand edit "+f.Replaces+" of "+f.Path)
		}
	}
	for _, act := range s.Actions {
		deeds = append(deeds, act.Deeds()...)
	}
	return lists.Distinct(deeds)
}

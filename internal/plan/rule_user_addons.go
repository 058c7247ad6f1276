package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/spec"
	"github.com/slipway-k8s/slipway/internal/state"
)

// Addon is what the plan needs to know of one of the user's.
type Addon struct {
	Name string
	// Digest covers all of it but its secrets.
	Digest string
	// Network says that it brings a pod network.
	Network bool
	// Admits says that it rules on which objects the API admits.
	Admits bool
	// HasJobs says that there is a Job among its objects or its chart's hooks.
	HasJobs bool
}

// ApplyAddon brings one of the user's add-ons in line, or removes one that has left the file.
type ApplyAddon struct {
	Addon
	// Prunes are all that it may delete.
	Prunes []state.AddonObject
}

func (a ApplyAddon) Predict(c *state.Cluster, _ *state.Host) { AddonReady{a.Name}.Predict(c, nil) }

// DeleteRecords deletes ConfigMaps of kube-system.
type DeleteRecords struct{ Names []string }

func (a DeleteRecords) Predict(c *state.Cluster, _ *state.Host) {
	maps.DeleteFunc(c.API.Get().Objects, func(ref state.ObjectRef, _ json.RawMessage) bool {
		return ref.Kind == "ConfigMap" && slices.Contains(a.Names, ref.Name)
	})
}

// AddonReady holds once all of an add-on's objects are ready.
type AddonReady struct{ Name string }

func (u AddonReady) Predict(c *state.Cluster, _ *state.Host) {
	if c.Addons == nil {
		c.Addons = map[string]state.Addon{}
	}
	c.Addons[u.Name] = state.Addon{}
}

// OnAddon says that the step is about one of the user's add-ons.
func (s Step) OnAddon() bool { return s.Kind == KindAddon }

// fitAddons refuses, before anything changes, what needs a consent of its own or could never be in order.
func fitAddons(v *View) []Refusal {
	var refusals []Refusal
	for _, a := range v.pendingAddons() {
		found := v.Observed.Addons[a.Name]
		if data := slices.DeleteFunc(slices.Clone(found.Prunes), func(o state.AddonObject) bool { return !o.HoldsData() }); len(data) > 0 && !v.policy.Allow.PruneData {
			refusals = append(refusals, Refusal{
				Code:   CodeNeedsPruneData,
				Reason: fmt.Sprintf("the add-on %s would delete %s, and with that the data in it", a.Name, joinObjects(data, len(data))),
				Remedy: "To accept it: --allow prune-data. To keep it, first apply it with the annotation " + state.KeepAnnotation + ": keep",
			})
		}
		if len(found.Clashes) > 0 {
			refusals = append(refusals, Refusal{
				Code:   CodeAddonConflict,
				Reason: fmt.Sprintf("the add-on %s has %s, which Slipway keeps itself", a.Name, joinObjects(found.Clashes, len(found.Clashes))),
				Remedy: "Take that out of the add-on, and set it under dns or components",
			})
		}
	}
	return refusals
}

func joinObjects(objects []state.AddonObject, most int) string {
	var names []string
	for _, o := range objects[:min(most, len(objects))] {
		names = append(names, o.String())
	}
	if len(objects) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(objects)-most)
	}
	return strings.Join(names, ", ")
}

// pendingAddons are those with something to do or to wait for. Those that have left the file
// come first, the last of them first, since their successors may need their place.
func (v *View) pendingAddons() []Addon {
	if v.scope.Objects != nil || v.goal.Addons == nil {
		return nil
	}
	var pending []Addon
	for _, name := range slices.Sorted(maps.Keys(v.Observed.Addons)) {
		if v.Observed.Addons[name].Gone {
			pending = append(pending, Addon{Name: name})
		}
	}
	slices.SortStableFunc(pending, func(a, b Addon) int {
		return cmp.Compare(v.Observed.Addons[b.Name].Order, v.Observed.Addons[a.Name].Order)
	})
	for _, a := range v.goal.Addons {
		if found, known := v.Observed.Addons[a.Name]; !known || found.Differs() || found.Lacks != "" || len(found.Clashes) > 0 {
			pending = append(pending, a)
		}
	}
	return pending
}

// networkAddon says whether an add-on brings the pod network, and whether that has yet to be put in order.
func (v *View) networkAddon() (brings, pending bool) {
	network := func(a Addon) bool { return a.Network && v.goal.Cluster.Network.CNI == spec.None }
	return slices.ContainsFunc(v.goal.Addons, network), slices.ContainsFunc(v.pendingAddons(), network)
}

// addonComesFirst says that the cluster may need an add-on's change to become ready: it brings the
// pod network or the cloud controller, or it corrects one that is there.
func addonComesFirst(v *View) bool {
	_, network := v.networkAddon()
	if len(v.pendingAddons()) > 0 && slices.ContainsFunc(v.managed, func(h *Host) bool { return awaitsCloud(v, h) }) {
		return true
	}
	return network || slices.ContainsFunc(v.pendingAddons(), v.correctsAddon)
}

// correctsAddon says that the file changes or removes an add-on that the cluster has.
func (v *View) correctsAddon(a Addon) bool {
	return !v.Observed.Addons[a.Name].New && v.Observed.Addons[a.Name].Differs()
}

// uninitializedTaint is on the Node of a kubelet with cloud-provider=external until a cloud controller has seen to it.
const uninitializedTaint = "node.cloudprovider.kubernetes.io/uninitialized"

// awaitsCloud says that a host can run no CoreDNS until the cloud controller runs.
func awaitsCloud(v *View, h *Host) bool {
	return slices.ContainsFunc(v.node(h).Taints, func(t state.Taint) bool { return t.Key == uninitializedTaint })
}

// applyUserAddons goes through the list, one at a time, once the cluster itself is in order.
func applyUserAddons(v *View) Verdict {
	pending := v.addonsInTurn()
	if len(pending) == 0 || len(v.run.Running) > 0 || v.addonsWait() || slices.ContainsFunc(v.managed, v.unsettled) {
		return Verdict{}
	}
	return Verdict{steps: []Step{v.addonStep(v.nextAddon(pending))}}
}

// nextAddon passes over one that is only unready, which may be waiting for a later one's change.
func (v *View) nextAddon(pending []Addon) Addon {
	return pending[max(0, slices.IndexFunc(pending, func(a Addon) bool { return v.Observed.Addons[a.Name].Lacks == "" }))]
}

func (v *View) addonStep(a Addon) Step {
	found, known := v.Observed.Addons[a.Name]
	step := Step{Kind: KindAddon, Names: []string{a.Name}, Reason: "install", Impact: None, Actions: []Action{ApplyAddon{a, found.Prunes}}, Until: AddonReady{a.Name}}
	switch {
	case !known || found.New && !slices.ContainsFunc(found.Changes, func(c state.ObjectChange) bool { return c.Before != "" }):
		step.Reason, step.Installs = cmp.Or(found.Task, step.Reason), true
	case found.Gone:
		step.Reason, step.Impact, step.Until = "remove", Restart, nil
	case found.Differs():
		step.Reason, step.Impact = addonReason(found), Restart
	default:
		step.Reason, step.Actions = "wait: "+found.Lacks, nil
	}
	return step
}

func addonReason(found state.Addon) string {
	const shown = 3
	var changed []state.AddonObject
	for _, change := range found.Changes {
		changed = append(changed, change.AddonObject)
	}
	parts := []string{found.Task, "apply " + joinObjects(changed, shown), "prune " + joinObjects(found.Prunes, shown)}
	return cmp.Or(strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" || strings.HasSuffix(part, " ") }), "; "), "take over")
}

// addonDiffs has a line for each object that is pruned.
func addonDiffs(found state.Addon) []Diff {
	var diffs []Diff
	for _, c := range found.Changes {
		diffs = append(diffs, Diff{Path: c.String(), Unified: cmp.Or(hunks(MaskValues([]byte(c.Before)), MaskValues([]byte(c.After))), "a value changes that is "+component.Hidden+"\n")})
	}
	for _, o := range found.Prunes {
		diffs = append(diffs, Diff{Path: o.String(), Unified: "it is pruned\n"})
	}
	return diffs
}

// addonFindings says what status should tell of the add-ons.
func addonFindings(addons map[string]state.Addon) []Note {
	var found []Note
	for _, name := range slices.Sorted(maps.Keys(addons)) {
		if a := addons[name]; a.Differs() {
			found = append(found, Note{Code: CodeDrift, Message: fmt.Sprintf("the add-on %s differs from the file; slipway plan shows how", name)})
		} else if a.Lacks != "" {
			found = append(found, Note{Code: CodeUnhealthy, Message: "add-on " + name + ": " + a.Lacks})
		}
	}
	return found
}

// PrunesData says that the step deletes an object that needs a consent of its own.
func (s Step) PrunesData() bool { return len(s.PrunedData()) > 0 }

// PrunedData lists those objects.
func (s Step) PrunedData() []state.AddonObject {
	return slices.DeleteFunc(slices.Clone(s.prunes()), func(o state.AddonObject) bool { return !o.HoldsData() })
}

func (s Step) prunes() []state.AddonObject {
	for _, action := range s.Actions {
		if a, ok := action.(ApplyAddon); ok {
			return a.Prunes
		}
	}
	return nil
}

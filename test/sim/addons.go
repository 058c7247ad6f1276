package sim

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

// The promises of add-ons.
var (
	ErrAddonOrder = errors.New("add-ons are applied in order, and removed in reverse")
	ErrPrune      = errors.New("data is pruned only with consent")
)

// addon is one of the user's, as the file has it.
type addon struct {
	name    string
	version int
	// volume says that it has an object which holds data, and broken that its pods never become ready.
	volume, broken bool
}

// installedAddon is an add-on as the cluster has it. The zero value is one that is not there.
type installedAddon struct {
	addon
	order int
}

func (a installedAddon) ready() bool { return a.name != "" && !a.broken }

func (a addon) object(kind string) state.AddonObject {
	return state.AddonObject{ObjectRef: state.ObjectRef{Kind: kind, Namespace: "apps", Name: a.name}}
}

func (a addon) objects() []state.AddonObject {
	switch {
	case a.name == "":
		return nil
	case a.volume:
		return []state.AddonObject{a.object("Deployment"), a.object("PersistentVolumeClaim")}
	}
	return []state.AddonObject{a.object("Deployment")}
}

// prunedFor returns the objects that the next state of an add-on does not have.
func (a addon) prunedFor(next addon) []state.AddonObject {
	return slices.DeleteFunc(a.objects(), func(o state.AddonObject) bool { return slices.Contains(next.objects(), o) })
}

func addonRecord(name string) state.ObjectRef {
	return state.ObjectRef{Kind: "ConfigMap", Namespace: "kube-system", Name: state.AddonRecordPrefix + name}
}

func withAddon(f *file) { f.addons = []addon{{name: "first", volume: true}, {name: "second"}} }

// addonStory adds, changes, breaks and removes add-ons.
func (w *world) addonStory() {
	for range 1 + w.rand.IntN(3) {
		for range 1 + w.rand.IntN(3) {
			w.editAddons()
		}
		if w.oneIn(4) {
			w.chapter()
			continue
		}
		w.maybeFault(4)
		c := w.newCommand()
		c.options.Allow.PruneData = w.oneIn(2)
		w.tell("> apply, allowing %+v", c.options.Allow)
		_ = w.perform(c) // It may be refused or fail, as long as it keeps the promises.
	}
}

func (w *world) editAddons() {
	list := slices.Clone(w.file.addons)
	i := w.rand.IntN(len(list) + 1)
	switch edit := w.rand.IntN(5); {
	case edit == 0 || i == len(list):
		list = slices.Insert(list, i, addon{name: "addon" + strconv.Itoa(len(w.story)), volume: w.oneIn(2)})
	case edit == 1:
		list = slices.Delete(list, i, i+1)
	case edit == 2:
		list[i].volume = !list[i].volume
	default:
		list[i].version, list[i].broken = list[i].version+1, w.oneIn(3)
	}
	w.file.addons = list
	w.tell("+ add-ons %+v", list)
}

func (f *file) correctAddons() {
	f.addons = slices.Clone(f.addons)
	for i := range f.addons {
		f.addons[i].broken = false
	}
}

func (f *file) addonsToPlan() []action.Addon {
	if f.addons == nil {
		return nil
	}
	list := []action.Addon{}
	for _, a := range f.addons {
		list = append(list, action.Addon{Name: a.name, Digest: fmt.Sprint(a)})
	}
	return list
}

// addon returns the zero value and -1 for one that the file does not have.
func (f *file) addon(name string) (_ addon, order int) {
	if i := slices.IndexFunc(f.addons, func(a addon) bool { return a.name == name }); i >= 0 {
		return f.addons[i], i
	}
	return addon{}, -1
}

// compareAddons is how the engine sees the add-ons. It returns nil if the command leaves them alone, or the API cannot be read.
func (r *run) compareAddons(seen *state.API) map[string]state.Addon {
	if r.goal.Addons == nil || seen == nil {
		return nil
	}
	found := map[string]state.Addon{}
	for name, live := range r.api.addons {
		if _, order := r.file.addon(name); order < 0 && r.api.hasRecordOf(name) {
			found[name] = state.Addon{Gone: true, Order: live.order, Prunes: live.objects()}
		}
	}
	for _, want := range r.file.addons {
		live := r.api.addons[want.name]
		diff := state.Addon{New: !r.api.hasRecordOf(want.name), Order: live.order, Prunes: live.prunedFor(want)}
		for _, o := range want.prunedFor(live.addon) {
			diff.Changes = append(diff.Changes, state.ObjectChange{AddonObject: o, After: "new"})
		}
		if live.name != "" && (live.version != want.version || live.broken != want.broken) {
			diff.Changes = append(diff.Changes, state.ObjectChange{AddonObject: want.object("Deployment"), Before: "old", After: "new"})
		}
		if !diff.Differs() && !live.ready() {
			diff.Lacks = "its pods are not ready"
		}
		found[want.name] = diff
	}
	return found
}

// prunesAddons says that the cluster has an object of an add-on that the file does not.
func (f *file) prunesAddons(live api) bool {
	for name, installed := range live.addons {
		if want, _ := f.addon(name); len(installed.prunedFor(want)) > 0 {
			return true
		}
	}
	return false
}

func (a *api) hasRecordOf(name string) bool { return a.objects[addonRecord(name)] != nil }

// applyAddon writes the record first, and the objects in its second half.
func (r *run) applyAddon(a action.ApplyAddon) error {
	want, order := r.file.addon(a.Name)
	live := r.api.addons[a.Name]
	r.checkAddonOrder(a.Name, order)
	if order >= 0 && !r.api.hasRecordOf(a.Name) {
		r.api.objects[addonRecord(a.Name)] = json.RawMessage("{}")
		r.api.addons[a.Name] = installedAddon{live.addon, order}
		return errHalfway
	}
	for _, o := range live.prunedFor(want) {
		if !slices.Contains(a.Prunes, o) {
			return fmt.Errorf("it would now delete %s, which the plan did not show", o)
		}
		if o.Kind == "PersistentVolumeClaim" && !r.options.Allow.PruneData {
			r.breach(ErrPrune, "%s is deleted", o)
		}
	}
	if r.api.addons[a.Name] = (installedAddon{want, order}); order < 0 {
		delete(r.api.addons, a.Name)
		delete(r.api.objects, addonRecord(a.Name))
	}
	return nil
}

// checkAddonOrder lets an add-on overtake another only after a step has failed, since it may be the fix.
func (r *run) checkAddonOrder(name string, order int) {
	if r.stumbled {
		return
	}
	for _, other := range slices.Sorted(maps.Keys(r.api.addons)) {
		_, place := r.file.addon(other)
		gone := place < 0 && r.api.hasRecordOf(other)
		if gone && (order >= 0 || r.api.addons[other].order > r.api.addons[name].order) {
			r.breach(ErrAddonOrder, "%s comes before the removal of %s", name, other)
		}
	}
	for _, earlier := range r.file.addons[:max(0, order)] {
		if r.api.addons[earlier.name].addon != earlier {
			r.breach(ErrAddonOrder, "%s comes before %s", name, earlier.name)
		}
	}
}

func (r *run) checkAddonsDone() {
	if r.goal.Addons == nil || r.options.Selector != nil {
		return
	}
	for _, want := range r.file.addons {
		if live := r.api.addons[want.name]; live.addon != want || !live.ready() || !r.api.hasRecordOf(want.name) {
			r.breach(ErrTruth, "the add-on %s is %+v", want.name, live)
		}
	}
	if len(r.api.addons) > len(r.file.addons) {
		r.breach(ErrTruth, "the cluster has an add-on that the file does not")
	}
}

func (a *api) deleteRecords(names []string) {
	for _, name := range names {
		delete(a.objects, state.ObjectRef{Kind: "ConfigMap", Namespace: "kube-system", Name: name})
	}
}

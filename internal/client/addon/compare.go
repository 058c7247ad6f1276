package addon

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/model/state"
)

const maxRequests = 16

// Observe compares every add-on, and those that have left the file. It changes nothing.
func (c *Cluster) Observe(ctx context.Context) (map[string]state.Addon, error) {
	records, err := c.records(ctx)
	if err != nil {
		return nil, err
	}
	for _, a := range c.addons {
		if _, known := records[a.Name]; !known {
			records[a.Name] = nil
		}
	}
	found := map[string]state.Addon{}
	for name, r := range records {
		d, err := c.compare(ctx, name, r)
		if err != nil {
			// The step that applies this add-on will meet the same error, unless an earlier add-on fixes it.
			d.Task = "apply, although it cannot be compared: " + err.Error()
		}
		d.EditedSinceFailure = c.editedSinceFailure(name, r)
		found[name] = d.Addon
	}
	return found, nil
}

// difference is how one add-on differs, with what it takes to act on that.
type difference struct {
	state.Addon
	lineage
	record record
	// strays are the pruned objects that are not a release's.
	strays []state.AddonObject
	// replaced are Jobs that have changed, which the API does not allow.
	replaced []state.AddonObject
	// uninstalls says that its recorded release must go, and upgrades that its chart must be applied.
	uninstalls, upgrades bool
}

// compare works out how the cluster differs from an add-on. The record is nil for an add-on that is new.
func (c *Cluster) compare(ctx context.Context, name string, r *record) (*difference, error) {
	d, err := c.findDifference(ctx, name, r)
	secrets := c.secretsOf(ctx, &d.lineage)
	secrets.hideNames(&d.Addon)
	if d.Lacks != "" {
		d.Lacks = secrets().hide(d.Lacks)
	}
	return d, secrets.conceal(err)
}

func (c *Cluster) findDifference(ctx context.Context, name string, r *record) (*difference, error) {
	d := &difference{record: *cmp.Or(r, &record{})}
	order := c.orderOf(name)
	d.New, d.Gone, d.Order = r == nil, order < 0, d.record.Order
	if !d.Gone {
		d.wanted = &c.addons[order]
	}
	if err := c.findStrays(ctx, name, d); err != nil {
		return d, err
	}
	keepsRelease := !d.Gone && d.wanted.chart != nil && d.wanted.Home() == d.record.Release
	if d.record.Release != "" && !keepsRelease {
		if err := c.compareUninstall(ctx, name, d); err != nil {
			return d, err
		}
	}
	if d.Gone {
		return d, c.noteClaims(ctx, d)
	}
	live, err := c.compareObjects(ctx, d, c.placeAll(d.wanted.objects, d.wanted.Home()), fieldManager)
	if err == nil && d.wanted.chart != nil {
		var released []object
		released, err = c.compareRelease(ctx, d)
		live = append(live, released...)
	}
	if err == nil {
		err = c.noteClaims(ctx, d)
	}
	if err == nil && !d.Differs() && !reflect.DeepEqual(d.record, c.recordOf(d.wanted, d.record.Order)) {
		d.Task = "bring its record up to date"
	}
	if err == nil && !d.Differs() {
		d.Lacks, _ = c.lacks(ctx, live, map[state.AddonObject]cause{})
	}
	return d, err
}

// recordOf returns the record that an add-on has when it is up to date.
func (c *Cluster) recordOf(a *Addon, order int) record {
	r := record{Format: recordFormat, Order: order, Digest: a.Digest}
	for _, o := range c.placeAll(a.objects, a.Home()) {
		r.Objects = append(r.Objects, refOf(o))
	}
	if a.chart != nil {
		r.Release = a.Home()
	}
	return r
}

// findStrays finds the recorded objects that no add-on has any more, and that are still this one's.
func (c *Cluster) findStrays(ctx context.Context, name string, d *difference) error {
	wanted := map[state.AddonObject]bool{}
	for i := range c.addons {
		for _, ref := range c.recordOf(&c.addons[i], 0).Objects {
			wanted[ref] = true
		}
		wanted[refOf(homeOf(&c.addons[i]))] = true
		for _, o := range c.dataOf(&c.addons[i]) {
			wanted[refOf(o)] = true
		}
	}
	for _, ref := range slices.Backward(d.record.Objects) {
		if wanted[ref] {
			continue
		}
		live, err := c.get(ctx, ref, "")
		if err != nil {
			return err
		}
		if prunable(live) && live.GetLabels()[ownerLabel] == name {
			d.strays, d.Prunes = append(d.strays, ref), append(d.Prunes, ref)
		}
	}
	return nil
}

func homeOf(a *Addon) object {
	return newObject(state.AddonObject{ObjectRef: state.ObjectRef{Kind: "Namespace", Name: a.Home()}})
}

// dataOf returns those of a chart's objects that hold data.
func (c *Cluster) dataOf(a *Addon) []object {
	return c.placeAll(slices.DeleteFunc(slices.Clone(a.rendered), func(o object) bool { return !refOf(o).HoldsData() }), a.Home())
}

// noteClaims adds to the prunes the volume claims that would go with their owners.
func (c *Cluster) noteClaims(ctx context.Context, d *difference) error {
	if len(d.Prunes) == 0 {
		return nil
	}
	claims, err := c.core("persistentvolumeclaims").List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for i := range claims.Items {
		claim := refOf(&claims.Items[i])
		for _, owner := range claims.Items[i].GetOwnerReferences() {
			isOwner := func(ref state.AddonObject) bool {
				return ref.Kind == owner.Kind && ref.Name == owner.Name && (ref.Namespace == "" || ref.Namespace == claim.Namespace)
			}
			if !slices.Contains(d.Prunes, claim) && slices.ContainsFunc(d.Prunes, isOwner) {
				d.Prunes = append(d.Prunes, claim)
			}
		}
	}
	return nil
}

// hasRun says that an object is a Job that need not be made again although it is gone.
func (d *difference) hasRun(o object) bool { return fleeting(o) && d.record.Digest == d.wanted.Digest }

func prunable(live object) bool {
	return live != nil && live.GetDeletionTimestamp() == nil && live.GetAnnotations()[state.KeepAnnotation] != "keep"
}

// compareObjects has the API say what applying each object would make of it. It returns those that exist.
func (c *Cluster) compareObjects(ctx context.Context, d *difference, objects []object, manager string) ([]object, error) {
	live, next := make([]object, len(objects)), slices.Clone(objects)
	fixed := make([]bool, len(objects))
	var group errgroup.Group
	group.SetLimit(maxRequests)
	for i, o := range objects {
		group.Go(func() (err error) {
			if live[i], err = c.get(ctx, refOf(o), o.GroupVersionKind().Version); manager == fieldManager {
				own(o, live[i], d.wanted.Name)
			}
			if live[i] == nil {
				return err
			}
			yield(o, live[i])
			next[i], err = c.put(ctx, o, manager, metav1.DryRunAll)
			// A chart's Job that has failed would have gone by itself, had it been given its time to live.
			replaceable := o.GetKind() == "Job" && o.GetLabels()[ownerLabel] != "" || manager == helmManager && unsettled(o, live[i])
			fixed[i] = replaceable && apierrors.IsInvalid(err) && strings.Contains(err.Error(), "immutable")
			if fixed[i] || passing(err) { // the add-on's own webhook may be what the change is to repair
				next[i], err = o, nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	secrets := c.secretsOf(ctx, &d.lineage)
	for i, o := range objects {
		if fixed[i] {
			d.replaced, d.Prunes, live[i] = append(d.replaced, refOf(o)), append(d.Prunes, refOf(o)), nil
		}
		switch ref := refOf(o); {
		case live[i] == nil && d.hasRun(o):
		case live[i] == nil && o.GetKind() == "CustomResourceDefinition":
			// Only the kind is shown, because the rest is pages of schema.
			d.Changes = append(d.Changes, state.ObjectChange{AddonObject: ref, After: fmt.Sprintln("kind:", ref.Kind)})
		case live[i] == nil:
			d.Changes = append(d.Changes, state.ObjectChange{AddonObject: ref, After: secrets().show(o, nil)})
		case live[i].GetLabels()[state.ManagedByLabel] == state.ManagedBy && live[i].GetAnnotations()[state.FingerprintAnnotation] != "":
			d.Clashes = append(d.Clashes, ref)
		case !reflect.DeepEqual(bare(live[i]), bare(next[i])):
			before, after := secrets().show(live[i], nil), secrets().show(next[i], live[i])
			d.Changes = append(d.Changes, state.ObjectChange{AddonObject: ref, Before: before, After: after})
		}
	}
	return slices.DeleteFunc(live, func(o object) bool { return o == nil }), nil
}

// own marks an object as an add-on's, unless it was there before and is someone else's. That one is never pruned.
func own(o, live object, addon string) {
	if live == nil || live.GetLabels()[ownerLabel] != "" {
		withLabel(o, ownerLabel, addon)
	}
}

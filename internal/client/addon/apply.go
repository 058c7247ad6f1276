package addon

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"helm.sh/helm/v4/pkg/action"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/lib/wait"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

const pollInterval = 500 * time.Millisecond

// Apply brings one add-on in line, or removes one that has left the file. It deletes
// nothing but the approved objects, and can be cut short anywhere.
func (c *Cluster) Apply(ctx context.Context, name string, approved []state.AddonObject, report func(string)) error {
	err := c.apply(ctx, name, approved, report)
	if err != nil {
		// Without that record the later add-ons only keep their order, so the add-on's own error is the one to show.
		_ = c.recordFailure(ctx, name)
	}
	return err
}

func (c *Cluster) apply(ctx context.Context, name string, approved []state.AddonObject, report func(string)) error {
	order := c.orderOf(name)
	records, err := c.records(ctx)
	if err == nil && order >= 0 {
		// New CRDs come before the comparison, which cannot judge a field that only they allow.
		records[name], err = c.begin(ctx, order, records[name], report)
	}
	if err != nil {
		return err
	}
	d, err := c.compare(ctx, name, records[name])
	if err != nil {
		return err
	}
	if extra := unapproved(d.Prunes, approved); len(extra) > 0 {
		return fmt.Errorf("it would now delete %s, which the plan did not show\n  Run apply again to see the new plan", extra[0])
	} else if len(d.Clashes) > 0 {
		return fmt.Errorf("%s is Slipway's own", d.Clashes[0])
	}
	secrets := c.secretsOf(ctx, &d.lineage)
	report = secrets.guard(report)
	if d.uninstalls {
		if err := c.uninstall(ctx, name, d.record.Release, report); err != nil {
			return secrets.conceal(err)
		}
	}
	if d.Gone {
		return c.prune(ctx, append(d.strays, recordRef(name)))
	}
	return secrets.conceal(c.finish(ctx, order, d, report))
}

// begin applies what the other objects may need, and returns the record.
func (c *Cluster) begin(ctx context.Context, order int, old *record, report func(string)) (*record, error) {
	a := &c.addons[order]
	r := *cmp.Or(old, &record{})
	r.Order = order
	first := lists.Filter(a.objects, isFoundation)
	if err := c.applyObjects(ctx, a, &r, first, report); err != nil {
		return nil, err
	}
	if err := c.await(ctx, a, c.placeAll(first, a.Home()), report); err != nil {
		return nil, err
	}
	c.mapper.Reset()
	home := homeOf(a)
	live, err := c.get(ctx, refOf(home), "")
	if err == nil && live == nil {
		_, err = c.put(ctx, home, fieldManager)
	}
	if err == nil && a.chart != nil {
		err = c.abandonPending(a)
	}
	return &r, err
}

func (c *Cluster) finish(ctx context.Context, order int, d *difference, report func(string)) error {
	a, r := d.wanted, d.record
	r.Release = c.recordOf(a, order).Release
	if d.upgrades {
		r.Digest = "" // Helm makes the chart's Jobs again, so one that is gone no longer counts as having run
	}
	if err := c.prune(ctx, d.replaced); err != nil {
		return err
	}
	remaining := lists.Without(a.objects, func(o object) bool { return isFoundation(o) || d.hasRun(o) })
	if err := c.applyObjects(ctx, a, &r, remaining, report); err != nil {
		return err
	}
	// Before a chart, since Helm takes over no object that is there.
	if err := c.prune(ctx, d.strays); err != nil {
		return err
	}
	if d.upgrades {
		report("running Helm")
		releases, err := c.releases(a.Name, a.Home())
		if err == nil {
			err = c.handToHelm(ctx, a)
		}
		if err == nil {
			releases.KubeClient = jobClient{releases.KubeClient, ctx, c}
			c.watchHooks(ctx, releases, report)
			_, err = c.runHelm(ctx, a, releases, action.DryRunNone)
		}
		if err != nil {
			return err
		}
	}
	if err := c.settleJobs(ctx, a, report); err != nil {
		return err
	}
	return c.save(ctx, a.Name, c.recordOf(a, order))
}

// applyObjects enters them in the record first. It waits out what an earlier object or
// add-on may be about to bring: a kind, or the server of a webhook.
func (c *Cluster) applyObjects(ctx context.Context, a *Addon, r *record, objects []object, report func(string)) error {
	for _, o := range c.placeAll(objects, a.Home()) {
		r.Objects = lists.AppendNew(r.Objects, refOf(o))
	}
	if err := c.save(ctx, a.Name, *r); err != nil {
		return err
	}
	return wait.For(ctx, pollInterval, a.Patience(), report, func(ctx context.Context) (string, error) {
		var missing string
		var later []object
		for _, o := range c.placeAll(objects, a.Home()) {
			live, err := c.get(ctx, refOf(o), o.GroupVersionKind().Version)
			if own(o, live, a.Name); err == nil {
				yield(o, live)
				withholdTTL(o, live)
				_, err = c.put(ctx, o, fieldManager)
			}
			if err != nil && !passing(err) {
				return "", err
			} else if err != nil {
				missing, later = cmp.Or(missing, err.Error()), append(later, o)
			}
		}
		if objects = later; missing != "" {
			c.mapper.Reset()
		}
		return missing, nil
	})
}

func passing(err error) bool {
	webhook := apierrors.IsInternalError(err) && strings.Contains(err.Error(), "failed calling webhook")
	busy := apierrors.IsServiceUnavailable(err) || apierrors.IsTooManyRequests(err) || apierrors.IsTimeout(err)
	return webhook || meta.IsNoMatchError(err) || busy
}

func (c *Cluster) prune(ctx context.Context, refs []state.AddonObject) error {
	for _, ref := range refs {
		resource, _, err := c.resource(ref, "", "")
		if err == nil {
			err = resource.Delete(ctx, ref.Name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
		}
		if err != nil && !apierrors.IsNotFound(err) && !meta.IsNoMatchError(err) {
			return fmt.Errorf("delete %s: %w", ref, err)
		}
	}
	return nil
}

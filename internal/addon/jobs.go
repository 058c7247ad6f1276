package addon

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

// A Job with a time to live is deleted whether it has succeeded or failed. So it is
// made without one, and is given it once it has been seen to succeed.

const ttlField = "ttlSecondsAfterFinished"

// fleeting says that it is a Job which goes by itself once it has run.
func fleeting(o object) bool {
	_, has, _ := unstructured.NestedFieldNoCopy(o.Object, "spec", ttlField)
	return has && o.GetKind() == "Job"
}

// withholdTTL takes it out of a Job that has not been given it yet. It takes a nil live.
func withholdTTL(o, live object) {
	if fleeting(o) && (live == nil || !fleeting(live)) {
		unstructured.RemoveNestedField(o.Object, "spec", ttlField)
	}
}

// settleJobs returns once an add-on's fleeting Jobs have succeeded and may go. Only
// then may its record say that they have run.
func (c *Cluster) settleJobs(ctx context.Context, a *Addon, report func(string)) error {
	if !slices.ContainsFunc(slices.Concat(a.objects, a.rendered), fleeting) {
		return nil
	}
	c.mapper.Reset() // the add-on may have brought new kinds
	if err := c.Await(ctx, a.Name, report); err != nil {
		return err
	}
	for _, o := range c.placeAll(a.objects, a.Home()) {
		if !fleeting(o) {
			continue
		}
		ttl, _, _ := unstructured.NestedFieldNoCopy(o.Object, "spec", ttlField)
		patch, err := json.Marshal(map[string]any{"spec": map[string]any{ttlField: ttl}})
		if err != nil {
			return err
		}
		resource, _, err := c.resource(refOf(o), o.GroupVersionKind().Version, "")
		if err == nil {
			// Applying it would make a Job that is gone again.
			_, err = resource.Patch(ctx, o.GetName(), types.MergePatchType, patch, metav1.PatchOptions{FieldManager: fieldManager})
		}
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("give %s its time to live: %w", refOf(o), err)
		}
	}
	return nil
}

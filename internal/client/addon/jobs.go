package addon

import (
	"context"
	"fmt"
	"slices"

	"helm.sh/helm/v4/pkg/kube"
	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// A Job with a time to live is deleted whether it has succeeded or failed. So it is
// made without one, and is given it once it has been seen to succeed.

const ttlField = "ttlSecondsAfterFinished"

// fleeting says that an object is a Job that Kubernetes deletes once it has run.
func fleeting(o object) bool {
	_, has, _ := unstructured.NestedFieldNoCopy(o.Object, "spec", ttlField)
	return has && o.GetKind() == "Job"
}

// unsettled says that a Job exists, and has yet to be given its time to live. It takes a nil live.
func unsettled(o, live object) bool { return fleeting(o) && live != nil && !fleeting(live) }

// withholdTTL removes the time to live from a Job, unless the live Job already has it. live may be nil.
func withholdTTL(o, live object) {
	if fleeting(o) && live == nil || unsettled(o, live) {
		unstructured.RemoveNestedField(o.Object, "spec", ttlField)
	}
}

// jobClient is Helm's client, and withholds the time to live of a release's Jobs. The release keeps them as the chart has them.
type jobClient struct {
	kube.Interface
	// ctx is the run's, which Helm does not pass to its client.
	ctx     context.Context
	cluster *Cluster
}

func (j jobClient) Create(resources kube.ResourceList, options ...kube.ClientCreateOption) (*kube.Result, error) {
	if err := j.withhold(resources); err != nil {
		return &kube.Result{}, err
	}
	return j.Interface.Create(resources, options...)
}

func (j jobClient) Update(original, target kube.ResourceList, options ...kube.ClientUpdateOption) (*kube.Result, error) {
	if err := j.withhold(target); err != nil {
		return &kube.Result{}, err
	}
	return j.Interface.Update(original, target, options...)
}

// withhold removes the time to live from a release's Jobs. It skips hooks, which Helm itself must see succeed.
func (j jobClient) withhold(resources kube.ResourceList) error {
	for _, item := range resources {
		o, ok := item.Object.(object)
		if !ok || !fleeting(o) || o.GetAnnotations()[helmrelease.HookAnnotation] != "" {
			continue
		}
		ref := refOf(o)
		ref.Namespace = item.Namespace
		live, err := j.cluster.get(j.ctx, ref, o.GroupVersionKind().Version)
		if err != nil {
			return err
		}
		withholdTTL(o, live)
	}
	return nil
}

// settleJobs returns once an add-on's fleeting Jobs have succeeded and may go. Only
// then may its record say that they have run.
func (c *Cluster) settleJobs(ctx context.Context, a *Addon, report func(string)) error {
	objects, _, err := c.applied(a)
	if err != nil || !slices.ContainsFunc(objects, fleeting) {
		return err
	}
	c.mapper.Reset() // the add-on may have brought new kinds
	if err := c.Await(ctx, a.Name, report); err != nil {
		return err
	}
	for _, o := range objects {
		if !fleeting(o) {
			continue
		}
		ttl, _, _ := unstructured.NestedFieldNoCopy(o.Object, "spec", ttlField)
		patch := yamltree.ToJSON(map[string]any{"spec": map[string]any{ttlField: ttl}})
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

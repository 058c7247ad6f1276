package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-k8s/slipway/internal/model/state"
)

// RewriteSecrets stores one page of Secrets again, unchanged. The API server then
// writes those that are not under its first key. next is "" after the last page.
func (c *Client) RewriteSecrets(ctx context.Context, page string) (count int, next string, err error) {
	list, err := fetch[struct {
		Metadata metav1.ListMeta
		Items    []json.RawMessage
	}](ctx, c.rest.Get().AbsPath("/api/v1/secrets").Param("limit", "100").Param("continue", page))
	// etcd has compacted what the list began with, and the API offers to go on from here.
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsResourceExpired(err) && status.Status().Continue != "" {
		return 0, status.Status().Continue, nil
	}
	if err != nil {
		return 0, "", err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for _, item := range list.Items {
		group.Go(func() error {
			var secret metav1.PartialObjectMetadata
			if err := json.Unmarshal(item, &secret); err != nil {
				return err
			}
			err := c.rest.Put().AbsPath("/api/v1/namespaces", secret.Namespace, "secrets", secret.Name).
				SetHeader("Content-Type", "application/json").Body([]byte(item)).Do(ctx).Error()
			// One that has changed meanwhile was written by someone else.
			if err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
				return fmt.Errorf("rewrite the Secret %s/%s: %w", secret.Namespace, secret.Name, err)
			}
			return nil
		})
	}
	return len(list.Items), list.Metadata.Continue, group.Wait()
}

// ForgetClientCAs deletes the list of CAs that aggregated servers take clients from,
// which the API servers write again at once.
func (c *Client) ForgetClientCAs(ctx context.Context) error {
	return c.DeleteSystemConfigMaps(ctx, []string{"extension-apiserver-authentication"})
}

// Dependents lists the pods that have had a service account's files since before the
// rotation's stage, and for a new service-account key the tokens kept in Secrets.
func (c *Client) Dependents(ctx context.Context, r state.Rotation) ([]state.Dependent, error) {
	var found []state.Dependent
	owners := map[types.UID]state.ObjectRef{}
	for page, first := "", true; first || page != ""; first = false {
		list, err := fetch[corev1.PodList](ctx, c.rest.Get().AbsPath("/api/v1/pods").Param("limit", "500").Param("continue", page))
		if err != nil {
			return nil, err
		}
		for i := range list.Items {
			if pod := &list.Items[i]; hasAccountFiles(pod) && runsSince(pod, r.Since) {
				owner, err := c.workloadOf(ctx, pod, owners)
				if err != nil {
					return nil, err
				}
				found = append(found, state.Dependent{
					ObjectRef: state.ObjectRef{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name},
					UID:       string(pod.UID), Owner: owner, Leaving: pod.DeletionTimestamp != nil,
				})
			}
		}
		page = list.Continue
	}
	if r.Kind != state.RotateAccountKey {
		return found, nil
	}
	request := c.rest.Get().AbsPath("/api/v1/secrets").Param("fieldSelector", "type="+string(corev1.SecretTypeServiceAccountToken))
	tokens, err := fetch[metav1.PartialObjectMetadataList](ctx, request)
	for _, s := range tokens.Items {
		if s.CreationTimestamp.Time.Before(r.Since) && s.Annotations[renewedAnnotation] != renewalMark(r.Since) {
			ref := state.ObjectRef{Kind: "Secret", Namespace: s.Namespace, Name: s.Name}
			found = append(found, state.Dependent{ObjectRef: ref, UID: string(s.UID)})
		}
	}
	return found, err
}

func hasAccountFiles(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.Projected != nil && slices.ContainsFunc(v.Projected.Sources, func(s corev1.VolumeProjection) bool {
			return s.ServiceAccountToken != nil
		})
	})
}

// runsSince says that some container has been running since before a time.
func runsSince(pod *corev1.Pod, since time.Time) bool {
	containers := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
	return slices.ContainsFunc(containers, func(s corev1.ContainerStatus) bool {
		return s.State.Running != nil && s.State.Running.StartedAt.Time.Before(since)
	})
}

func workloadPath(ref state.ObjectRef) string {
	return resource{"/apis/apps/v1", strings.ToLower(ref.Kind) + "s"}.path(ref.Namespace, ref.Name)
}

// workloadOf returns the zero value unless a change of some workload's template would
// replace the object. known saves asking twice.
func (c *Client) workloadOf(ctx context.Context, object metav1.Object, known map[types.UID]state.ObjectRef) (state.ObjectRef, error) {
	owner := metav1.GetControllerOf(object)
	if owner == nil || owner.APIVersion != "apps/v1" {
		return state.ObjectRef{}, nil
	}
	if ref, ok := known[owner.UID]; ok {
		return ref, nil
	}
	ref := state.ObjectRef{Kind: owner.Kind, Namespace: object.GetNamespace(), Name: owner.Name}
	workload, err := fetch[struct {
		Metadata metav1.ObjectMeta
		Spec     struct {
			Paused         bool
			UpdateStrategy struct {
				Type          string
				RollingUpdate struct{ Partition int }
			}
		}
	}](ctx, c.rest.Get().AbsPath(workloadPath(ref)))
	switch strategy := workload.Spec.UpdateStrategy; {
	case err != nil:
		return state.ObjectRef{}, ignoreNotFound(err)
	case owner.Kind == "ReplicaSet":
		ref, err = c.workloadOf(ctx, &workload.Metadata, known)
	case workload.Spec.Paused || strategy.Type == "OnDelete" || strategy.RollingUpdate.Partition > 0:
		ref = state.ObjectRef{}
	}
	known[owner.UID] = ref
	return ref, err
}

const renewedAnnotation = "slipway/keys-renewed"

func renewalMark(since time.Time) string { return since.UTC().Format(time.RFC3339) }

// Renew restarts a workload's pods by its own strategy, or has a Secret's token signed
// anew. It does so once for one time, however often it is called.
func (c *Client) Renew(ctx context.Context, ref state.ObjectRef, since time.Time) error {
	mark := fmt.Sprintf(`"metadata": {"annotations": {%q: %q}}`, renewedAnnotation, renewalMark(since))
	path, patch := workloadPath(ref), `{"spec": {"template": {`+mark+`}}}`
	if ref.Kind == "Secret" {
		path, patch = resource{"/api/v1", "secrets"}.path(ref.Namespace, ref.Name), `{`+mark+`, "data": {"token": null}}`
	}
	if err := ignoreNotFound(c.rest.Patch(types.MergePatchType).AbsPath(path).Body([]byte(patch)).Do(ctx).Error()); err != nil {
		return fmt.Errorf("renew %s in %s: %w", ref, ref.Namespace, err)
	}
	return nil
}

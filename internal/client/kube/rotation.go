package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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

// Heartbeats says when each Node last reported.
func (c *Client) Heartbeats(ctx context.Context) (map[string]time.Time, error) {
	request := c.rest.Get().AbsPath("/apis/coordination.k8s.io/v1/namespaces", corev1.NamespaceNodeLease, "leases")
	list, err := fetch[coordinationv1.LeaseList](ctx, request)
	heard := map[string]time.Time{}
	for _, lease := range list.Items {
		if lease.Spec.RenewTime != nil {
			heard[lease.Name] = lease.Spec.RenewTime.Time
		}
	}
	return heard, err
}

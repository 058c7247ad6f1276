package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/model/state"
)

// staysOnNode says that a pod belongs to its node, or has ended.
func staysOnNode(p *corev1.Pod) bool {
	owner := metav1.GetControllerOf(p)
	isMirror := metav1.HasAnnotation(p.ObjectMeta, corev1.MirrorPodAnnotationKey)
	hasEnded := p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed
	return isMirror || hasEnded || owner != nil && owner.Kind == "DaemonSet"
}

// isBare says that no controller would make a pod again.
func isBare(p *corev1.Pod) bool { return metav1.GetControllerOf(p) == nil }

func hasEmptyDir(p *corev1.Pod) bool {
	return slices.ContainsFunc(p.Spec.Volumes, func(v corev1.Volume) bool { return v.EmptyDir != nil })
}

// namesOf names, as NAMESPACE/NAME, the pods that match and are not stopping already.
func namesOf(pods []corev1.Pod, matches func(*corev1.Pod) bool) []string {
	var names []string
	for i := range pods {
		if pod := &pods[i]; matches(pod) && pod.DeletionTimestamp == nil {
			names = append(names, pod.Namespace+"/"+pod.Name)
		}
	}
	slices.Sort(names)
	return names
}

// DrainLosses names the pods that a drain of a node would destroy for good, and those whose emptyDir data it would delete.
func (c *Client) DrainLosses(ctx context.Context, node string) (bare, withEmptyDir []string, err error) {
	pods, err := c.evictable(ctx, node)
	return namesOf(pods, isBare), namesOf(pods, hasEmptyDir), err
}

// UnapprovedPod says which pod a drain would destroy for good beyond those in prunes, or "".
func (c *Client) UnapprovedPod(ctx context.Context, node string, prunes []string) (string, error) {
	pods, err := c.evictable(ctx, node)
	return unapproved(pods, prunes), err
}

func unapproved(pods []corev1.Pod, prunes []string) string {
	for _, name := range namesOf(pods, isBare) {
		if !slices.Contains(prunes, name) {
			return "pod " + name + " has no controller: delete it, or run the command yourself with --allow prune-data"
		}
	}
	return ""
}

// evictable lists the pods that a drain takes off a node.
func (c *Client) evictable(ctx context.Context, node string) ([]corev1.Pod, error) {
	list, err := fetch[corev1.PodList](ctx, c.rest.Get().AbsPath("/api/v1/pods").Param("fieldSelector", "spec.nodeName="+node))
	return slices.DeleteFunc(list.Items, func(p corev1.Pod) bool { return staysOnNode(&p) }), err
}

// toDrain lists the pods that a Node's drain still waits for. Like kubectl drain, it skips pods that controllers have made
// since the drain began, which may tolerate the cordon and come back without end.
func (c *Client) toDrain(ctx context.Context, n *corev1.Node) ([]corev1.Pod, error) {
	pods, err := c.evictable(ctx, n.Name)
	began := drainBegan(n)
	return slices.DeleteFunc(pods, func(p corev1.Pod) bool {
		return !began.IsZero() && p.CreationTimestamp.After(began) && !isBare(&p)
	}), err
}

// Evict asks once for the eviction of each pod that a drain waits for, and says what is still
// there, or "" if nothing is. A pod that a budget protects is named first. It evicts
// nothing while the node has a pod without a controller that is not in prunes.
// If the host stays up, it does not wait for a CoreDNS pod whose traffic another has taken.
func (c *Client) Evict(ctx context.Context, node string, prunes []string, hostStaysUp bool) (string, error) {
	found, err := get[corev1.Node](ctx, c, "/api/v1/nodes", node)
	if err != nil {
		return "", ignoreNotFound(err)
	}
	pods, err := c.toDrain(ctx, &found)
	if err == nil && hostStaysUp {
		pods, err = c.withoutRelieved(ctx, node, pods)
	}
	if err != nil || len(pods) == 0 {
		return "", err
	}
	if why := unapproved(pods, prunes); why != "" {
		return why, nil
	}
	blocked := make([]string, len(pods))
	var group errgroup.Group
	group.SetLimit(8)
	for i := range pods {
		if pods[i].DeletionTimestamp == nil {
			group.Go(func() (err error) {
				blocked[i], err = c.evict(ctx, &pods[i])
				return err
			})
		}
	}
	if err := group.Wait(); err != nil {
		return "", err
	}
	blocked = slices.DeleteFunc(blocked, func(why string) bool { return why == "" })
	switch slices.Sort(blocked); len(blocked) {
	case 0:
		return fmt.Sprintf("%d pods are stopping, among them %s/%s", len(pods), pods[0].Namespace, pods[0].Name), nil
	case 1:
		return blocked[0], nil
	}
	return fmt.Sprintf("%s (and %d more pods)", blocked[0], len(blocked)-1), nil
}

// RunningJob names a Job that has a pod on a node, or is "".
func (c *Client) RunningJob(ctx context.Context, node string) (string, error) {
	pods, err := c.evictable(ctx, node)
	for i := range pods {
		if owner := metav1.GetControllerOf(&pods[i]); owner != nil && owner.Kind == "Job" {
			return pods[i].Namespace + "/" + owner.Name, nil
		}
	}
	return "", err
}

// evict returns the API's reason for not evicting the pod yet.
func (c *Client) evict(ctx context.Context, pod *corev1.Pod) (string, error) {
	refused := fmt.Sprintf("pod %s/%s cannot be evicted: ", pod.Namespace, pod.Name)
	eviction := policyv1.Eviction{
		TypeMeta:      metav1.TypeMeta{APIVersion: "policy/v1", Kind: "Eviction"},
		ObjectMeta:    metav1.ObjectMeta{Name: pod.Name, Namespace: pod.Namespace},
		DeleteOptions: &metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(pod.UID))},
	}
	err := c.post(eviction, "/api/v1/namespaces", pod.Namespace, "pods", pod.Name, "eviction").MaxRetries(0).Do(ctx).Error()
	if cause, found := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); found {
		return refused + cause.Message, nil
	}
	switch refusal, answered := errors.AsType[*apierrors.StatusError](err); {
	case apierrors.IsNotFound(err) || apierrors.IsConflict(err):
		return "", nil // it is gone, or another pod has its name
	case answered:
		return refused + refusal.Error(), nil // a webhook, or two budgets that overlap
	}
	return "", err
}

// DeleteSystemPod deletes a pod of kube-system, for its controller to replace.
func (c *Client) DeleteSystemPod(ctx context.Context, name string) error {
	return c.delete(ctx, systemPods, name)
}

// LingeringPod names a pod with the given state.WorkloadLabel, or is "". It skips those of Nodes that are not Ready, which
// may never be seen to end.
func (c *Client) LingeringPod(ctx context.Context, app string) (string, error) {
	pods, err := fetch[corev1.PodList](ctx, c.rest.Get().AbsPath(systemPods).Param("labelSelector", state.WorkloadLabel+"="+app))
	for i := range pods.Items {
		if pod := &pods.Items[i]; pod.Spec.NodeName != "" {
			if ready, err := c.NodeReady(ctx, pod.Spec.NodeName); ready || err != nil {
				return pod.Name + " on " + pod.Spec.NodeName, err
			}
		}
	}
	return "", err
}

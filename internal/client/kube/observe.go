package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/model/state"
)

// Observe reads the Nodes, Slipway's objects and their pods, all at once.
func (c *Client) Observe(ctx context.Context) (*state.API, error) {
	api := &state.API{Objects: map[state.ObjectRef]json.RawMessage{}}
	parent := ctx
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return c.readNodes(ctx, api) })
	group.Go(func() error { return c.readPods(ctx, api) })
	group.Go(func() error { return c.readLeaders(ctx, api) })
	group.Go(func() error { return c.readSomePolicy(ctx, api) })
	group.Go(func() (err error) {
		api.Endpoints, err = c.Endpoints(ctx)
		return err
	})
	group.Go(func() error {
		system, err := get[metav1.PartialObjectMetadata](ctx, c, "/api/v1/namespaces", metav1.NamespaceSystem)
		api.DataID = string(system.UID)
		return ignoreNotFound(err)
	})
	var mu sync.Mutex // It covers api.Objects.
	for kind, r := range managed {
		group.Go(func() error {
			list, err := fetch[struct{ Items []map[string]json.RawMessage }](ctx,
				c.rest.Get().AbsPath(r.path("", "")).Param("labelSelector", state.ManagedByLabel+"="+state.ManagedBy))
			mu.Lock()
			defer mu.Unlock()
			for _, item := range list.Items {
				ref, object, err := whole(kind, r, item)
				if err != nil {
					return err
				}
				api.Objects[ref] = object
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if err := c.addUnlabelled(parent, api.Objects); err != nil {
		return nil, err
	}
	return api, nil
}

// readSomePolicy names one NetworkPolicy, if there is any.
func (c *Client) readSomePolicy(ctx context.Context, api *state.API) error {
	request := c.rest.Get().AbsPath("/apis/networking.k8s.io/v1/networkpolicies").Param("limit", "1")
	list, err := fetch[metav1.PartialObjectMetadataList](ctx, request)
	if len(list.Items) == 0 {
		return ignoreNotFound(err)
	}
	api.SomePolicy = list.Items[0].Namespace + "/" + list.Items[0].Name
	return nil
}

var (
	adminBinding = state.ObjectRef{Kind: "ClusterRoleBinding", Name: "kubeadm:cluster-admins"}
	coreDNSRole  = state.ObjectRef{Kind: "ClusterRole", Name: "system:coredns"}
)

// inUse are the objects that a cluster may run by before they have Slipway's label.
var inUse = []state.ObjectRef{
	{Kind: "ConfigMap", Namespace: metav1.NamespaceSystem, Name: "kubeadm-config"},
	{Kind: "ConfigMap", Namespace: metav1.NamespaceSystem, Name: "kubelet-config"},
	{Kind: "ConfigMap", Namespace: metav1.NamespacePublic, Name: "cluster-info"},
	{Kind: "ConfigMap", Namespace: metav1.NamespaceSystem, Name: "kube-proxy"},
	{Kind: "DaemonSet", Namespace: metav1.NamespaceSystem, Name: "kube-proxy"},
	{Kind: "ConfigMap", Namespace: metav1.NamespaceSystem, Name: "coredns"},
	{Kind: "Deployment", Namespace: metav1.NamespaceSystem, Name: "coredns"},
	{Kind: "Service", Namespace: metav1.NamespaceSystem, Name: "kube-dns"},
	adminBinding, coreDNSRole,
}

func (c *Client) addUnlabelled(ctx context.Context, objects map[state.ObjectRef]json.RawMessage) error {
	found := make([]json.RawMessage, len(inUse))
	group, ctx := errgroup.WithContext(ctx)
	for i, ref := range inUse {
		if objects[ref] == nil {
			group.Go(func() (err error) {
				found[i], err = c.Get(ctx, ref)
				return err
			})
		}
	}
	err := group.Wait()
	for i, object := range found {
		if object != nil {
			objects[inUse[i]] = object
		}
	}
	return err
}

// whole gives an item of a list the kind and version that lists leave out.
func whole(kind string, r resource, item map[string]json.RawMessage) (state.ObjectRef, json.RawMessage, error) {
	ref := state.ObjectRef{Kind: kind}
	if err := json.Unmarshal(item["metadata"], &ref); err != nil {
		return ref, nil, err
	}
	version := strings.SplitN(r.prefix, "/", 3)[2]
	item["kind"], item["apiVersion"] = json.RawMessage(`"`+kind+`"`), json.RawMessage(`"`+version+`"`)
	object, err := json.Marshal(item)
	return ref, object, err
}

// ObserveHealth reads only the Nodes and the pods.
func (c *Client) ObserveHealth(ctx context.Context) (*state.API, error) {
	api := &state.API{}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return c.readNodes(ctx, api) })
	group.Go(func() error { return c.readPods(ctx, api) })
	return api, group.Wait()
}

func (c *Client) readNodes(ctx context.Context, api *state.API) error {
	api.Nodes = map[string]state.Node{}
	list, err := get[struct{ Items []*corev1.Node }](ctx, c, "/api/v1/nodes")
	for _, found := range list.Items {
		node := describeNode(found)
		if found.Spec.Unschedulable {
			left, err := c.toDrain(ctx, found)
			if err != nil {
				return err
			}
			node.Lingering = slices.ContainsFunc(left, lingers)
			if left, err = c.withoutRelieved(ctx, found.Name, left); err != nil {
				return err
			}
			node.Drained = len(left) == 0
		}
		api.Nodes[found.Name] = node
	}
	return err
}

func (c *Client) readPods(ctx context.Context, api *state.API) error {
	request := c.rest.Get().AbsPath(systemPods).Param("labelSelector", state.AppLabel+" in (kube-proxy,kube-dns)")
	list, err := fetch[struct{ Items []*corev1.Pod }](ctx, request)
	for _, pod := range list.Items {
		if pod.DeletionTimestamp == nil && pod.Status.Phase != corev1.PodFailed {
			api.Pods = append(api.Pods, describePod(pod))
		}
	}
	return err
}

func describeNode(n *corev1.Node) state.Node {
	node := state.Node{
		Version:  n.Status.NodeInfo.KubeletVersion,
		BootID:   n.Status.NodeInfo.BootID,
		Problem:  "it has reported no status",
		Metadata: metadataOf(n),
		Alerts:   alertsOf(n),
	}
	node.CordonedBySlipway = metav1.HasAnnotation(n.ObjectMeta, cordonAnnotation)
	node.Cordoned = n.Spec.Unschedulable
	node.CordonedByOther = node.Cordoned && (!node.CordonedBySlipway || cordonedByOther(n))
	for _, address := range n.Status.Addresses {
		if addr, err := netip.ParseAddr(address.Address); err == nil && address.Type == corev1.NodeInternalIP && !node.Address.IsValid() {
			node.Address = addr
		}
	}
	for _, condition := range n.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			node.Since = condition.LastTransitionTime.Time
			if node.Ready, node.Problem = condition.Status == corev1.ConditionTrue, condition.Message; node.Ready {
				node.Problem = ""
			}
		}
	}
	return node
}

// notStarted is the problem of a pod that is not ready, if its containers show no other.
const notStarted = "it has not started"

func describePod(p *corev1.Pod) state.Pod {
	pod := state.Pod{
		Name: p.Name, App: cmp.Or(p.Labels[state.WorkloadLabel], p.Labels[state.AppLabel]), Node: p.Spec.NodeName,
		Fingerprint: p.Annotations[state.FingerprintAnnotation],
	}
	for _, condition := range p.Status.Conditions {
		if condition.Type == corev1.PodReady {
			pod.Ready = condition.Status == corev1.ConditionTrue
		}
		if condition.Type == corev1.PodScheduled && condition.Status != corev1.ConditionTrue {
			pod.Problem = condition.Message
		}
	}
	for _, container := range p.Status.ContainerStatuses {
		pod.Restarts += int(container.RestartCount)
		switch s := container.State; {
		case s.Waiting != nil:
			pod.Problem = strings.TrimSuffix(s.Waiting.Reason+": "+s.Waiting.Message, ": ")
		case s.Terminated != nil:
			pod.Problem = "its container has exited"
			pod.Restarts++
		case !container.Ready:
			pod.Problem = "its health check has not passed"
		}
	}
	if !pod.Ready {
		pod.Problem = cmp.Or(pod.Problem, notStarted)
	}
	return pod
}

package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"net/netip"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/model/state"
)

// Observe reads the Nodes, Slipway's objects and their pods, all at once.
func (c *Client) Observe(ctx context.Context) (*state.API, error) {
	var api *state.API
	objects := map[state.ObjectRef]json.RawMessage{}
	var mu sync.Mutex
	parent := ctx
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		api, err = c.ObserveHealth(ctx)
		return err
	})
	var leaders map[string]string
	var newLeader bool
	group.Go(func() (err error) {
		leaders, newLeader, err = c.leaders(ctx)
		return err
	})
	var endpoints []netip.Addr
	group.Go(func() (err error) {
		endpoints, err = c.Endpoints(ctx)
		return err
	})
	var system metav1.PartialObjectMetadata
	group.Go(func() (err error) {
		system, err = fetch[metav1.PartialObjectMetadata](ctx, c.rest.Get().AbsPath("/api/v1/namespaces", metav1.NamespaceSystem))
		return ignoreNotFound(err)
	})
	var policy string
	group.Go(func() (err error) {
		policy, err = c.somePolicy(ctx)
		return err
	})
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
				objects[ref] = object
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if err := c.addUnlabelled(parent, objects); err != nil {
		return nil, err
	}
	api.Objects, api.Leaders, api.NewLeader, api.Endpoints, api.DataID = objects, leaders, newLeader, endpoints, string(system.UID)
	api.SomePolicy = policy
	return api, nil
}

// somePolicy names one NetworkPolicy, or none.
func (c *Client) somePolicy(ctx context.Context) (string, error) {
	request := c.rest.Get().AbsPath("/apis/networking.k8s.io/v1/networkpolicies").Param("limit", "1")
	list, err := fetch[metav1.PartialObjectMetadataList](ctx, request)
	if len(list.Items) == 0 {
		return "", ignoreNotFound(err)
	}
	return list.Items[0].Namespace + "/" + list.Items[0].Name, nil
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
	api := &state.API{Nodes: map[string]state.Node{}}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		list, err := fetch[struct{ Items []*corev1.Node }](ctx, c.rest.Get().AbsPath("/api/v1/nodes"))
		for _, found := range list.Items {
			node := describeNode(found)
			if found.Spec.Unschedulable {
				left, err := c.toDrain(ctx, found)
				if err != nil {
					return err
				}
				node.Drained = len(left) == 0
			}
			api.Nodes[found.Name] = node
		}
		return err
	})
	group.Go(func() error {
		list, err := fetch[struct{ Items []*corev1.Pod }](ctx, c.rest.Get().AbsPath("/api/v1/namespaces", metav1.NamespaceSystem, "pods").
			Param("labelSelector", state.AppLabel+" in (kube-proxy,kube-dns)"))
		for _, pod := range list.Items {
			if pod.DeletionTimestamp == nil && pod.Status.Phase != corev1.PodFailed {
				api.Pods = append(api.Pods, describePod(pod))
			}
		}
		return err
	})
	return api, group.Wait()
}

func describeNode(n *corev1.Node) state.Node {
	node := state.Node{
		Version:  n.Status.NodeInfo.KubeletVersion,
		BootID:   n.Status.NodeInfo.BootID,
		Problem:  "it has reported no status",
		Metadata: metadataOf(n),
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

func describePod(p *corev1.Pod) state.Pod {
	pod := state.Pod{
		Name: p.Name, App: p.Labels[state.AppLabel], Node: p.Spec.NodeName,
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
		pod.Problem = cmp.Or(pod.Problem, "it has not started")
	}
	return pod
}

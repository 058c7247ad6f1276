package kube

import (
	"context"
	"encoding/json"
	"fmt"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/version"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/migrate/adopt"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// inSystem reads an object of kube-system, and leaves into as it is if there is none.
func (c *Client) inSystem(ctx context.Context, kind, name string, into any) error {
	return c.read(ctx, state.ObjectRef{Kind: kind, Namespace: metav1.NamespaceSystem, Name: name}, into)
}

func (c *Client) read(ctx context.Context, ref state.ObjectRef, into any) error {
	object, err := c.Get(ctx, ref)
	if object == nil {
		return err
	}
	return json.Unmarshal(object, into)
}

func (c *Client) configMap(ctx context.Context, name string) (map[string]string, error) {
	var found corev1.ConfigMap
	err := c.inSystem(ctx, "ConfigMap", name, &found)
	return found.Data, err
}

// ClusterConfiguration returns kubeadm's ClusterConfiguration as YAML, or "" if the cluster has none.
func (c *Client) ClusterConfiguration(ctx context.Context) (string, error) {
	data, err := c.configMap(ctx, component.KubeadmConfigMap)
	return data[component.KubeadmConfigKey], err
}

// oldestLegacyMinor is the first whose kubeadm stored the kubelets' configuration.
const oldestLegacyMinor = 11

// KubeletConfig returns the one for all nodes as YAML, or "". Old releases of kubeadm named
// its ConfigMap after their minor, and the newest that is not ahead of the cluster counts.
func (c *Client) KubeletConfig(ctx context.Context) (string, error) {
	data, err := c.configMap(ctx, component.KubeletConfigMap)
	if err != nil || data[component.KubeletConfigKey] != "" {
		return data[component.KubeletConfigKey], err
	}
	server, err := get[version.Info](ctx, c, "/version")
	newest := release.MinorOf(server.GitVersion)
	for minor := newest; minor >= oldestLegacyMinor && err == nil && data[component.KubeletConfigKey] == ""; minor-- {
		data, err = c.configMap(ctx, fmt.Sprintf("%s-1.%d", component.KubeletConfigMap, minor))
	}
	return data[component.KubeletConfigKey], err
}

// RunningKubeletConfig asks a node's kubelet for the configuration that it runs with.
func (c *Client) RunningKubeletConfig(ctx context.Context, node string) (json.RawMessage, error) {
	answer, err := get[struct{ KubeletConfig json.RawMessage }](ctx, c, "/api/v1/nodes", node, "proxy/configz")
	return answer.KubeletConfig, err
}

// Nodes lists all Nodes, each with its kind filled in.
func (c *Client) Nodes(ctx context.Context) ([]corev1.Node, error) {
	list, err := get[corev1.NodeList](ctx, c, "/api/v1/nodes")
	for i := range list.Items {
		list.Items[i].TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Node"}
	}
	return list.Items, err
}

// MirrorPod returns the API's copy of a static pod.
func (c *Client) MirrorPod(ctx context.Context, node, name string) (corev1.Pod, error) {
	return get[corev1.Pod](ctx, c, systemPods, name+"-"+node)
}

// Inventory reads what the API says about how a kubeadm cluster is set up.
func (c *Client) Inventory(ctx context.Context) (api adopt.API, err error) {
	var proxy map[string]string
	var dns corev1.Service
	var mirrors corev1.PodList
	var admins rbacv1.ClusterRoleBinding
	var dnsRole rbacv1.ClusterRole
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) { api.Nodes, err = c.Nodes(ctx); return })
	group.Go(func() (err error) { api.ClusterConfiguration, err = c.ClusterConfiguration(ctx); return })
	group.Go(func() (err error) { api.KubeletConfig, err = c.KubeletConfig(ctx); return })
	group.Go(func() (err error) { proxy, err = c.configMap(ctx, component.KubeProxy); return })
	group.Go(func() (err error) { api.CoreDNSConfig, err = c.configMap(ctx, component.CoreDNS); return })
	group.Go(func() error { return c.inSystem(ctx, "DaemonSet", component.KubeProxy, &api.KubeProxy) })
	group.Go(func() error { return c.inSystem(ctx, "Deployment", component.CoreDNS, &api.CoreDNS) })
	group.Go(func() error { return c.inSystem(ctx, "Service", "kube-dns", &dns) })
	group.Go(func() error { return c.read(ctx, adminBinding, &admins) })
	group.Go(func() error { return c.read(ctx, coreDNSRole, &dnsRole) })
	group.Go(func() (err error) {
		mirrors, err = fetch[corev1.PodList](ctx, c.rest.Get().AbsPath(systemPods).Param("labelSelector", "tier=control-plane"))
		return err
	})
	err = group.Wait()
	api.KubeProxyConfig, api.DNSAddress, api.MirrorPods = proxy["config.conf"], dns.Spec.ClusterIP, mirrors.Items
	api.Admins, api.CoreDNSRules = admins.Subjects, dnsRole.Rules
	return api, err
}

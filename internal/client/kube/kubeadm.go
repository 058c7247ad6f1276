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
func inSystem[T any](ctx context.Context, c *Client, kind, name string, into *T) error {
	return read(ctx, c, state.ObjectRef{Kind: kind, Namespace: metav1.NamespaceSystem, Name: name}, into)
}

func read[T any](ctx context.Context, c *Client, ref state.ObjectRef, into *T) error {
	object, err := c.Get(ctx, ref)
	if object == nil {
		return err
	}
	return json.Unmarshal(object, into)
}

func (c *Client) configMap(ctx context.Context, name string) (map[string]string, error) {
	var found corev1.ConfigMap
	err := inSystem(ctx, c, "ConfigMap", name, &found)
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
	server, err := fetch[version.Info](ctx, c.rest.Get().AbsPath("/version"))
	newest := release.MinorOf(server.GitVersion)
	for minor := newest; minor >= oldestLegacyMinor && err == nil && data[component.KubeletConfigKey] == ""; minor-- {
		data, err = c.configMap(ctx, fmt.Sprintf("%s-1.%d", component.KubeletConfigMap, minor))
	}
	return data[component.KubeletConfigKey], err
}

// RunningKubeletConfig asks a node's kubelet for the configuration that it runs with.
func (c *Client) RunningKubeletConfig(ctx context.Context, node string) (json.RawMessage, error) {
	answer, err := fetch[struct{ KubeletConfig json.RawMessage }](ctx, c.rest.Get().AbsPath("/api/v1/nodes", node, "proxy/configz"))
	return answer.KubeletConfig, err
}

// Nodes lists all Nodes, each with its kind filled in.
func (c *Client) Nodes(ctx context.Context) ([]corev1.Node, error) {
	list, err := fetch[corev1.NodeList](ctx, c.rest.Get().AbsPath("/api/v1/nodes"))
	for i := range list.Items {
		list.Items[i].TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Node"}
	}
	return list.Items, err
}

// MirrorPod returns the API's copy of a static pod.
func (c *Client) MirrorPod(ctx context.Context, node, name string) (corev1.Pod, error) {
	return fetch[corev1.Pod](ctx, c.rest.Get().AbsPath("/api/v1/namespaces", metav1.NamespaceSystem, "pods", name+"-"+node))
}

// Inventory reads what the API says about how a kubeadm cluster is set up.
func (c *Client) Inventory(ctx context.Context) (api adopt.API, err error) {
	var proxy map[string]string
	var dns corev1.Service
	var mirrors corev1.PodList
	var admins rbacv1.ClusterRoleBinding
	var dnsRole rbacv1.ClusterRole
	group, ctx := errgroup.WithContext(ctx)
	for _, get := range []func() error{
		func() (err error) { api.Nodes, err = c.Nodes(ctx); return },
		func() (err error) { api.ClusterConfiguration, err = c.ClusterConfiguration(ctx); return },
		func() (err error) { api.KubeletConfig, err = c.KubeletConfig(ctx); return },
		func() (err error) { proxy, err = c.configMap(ctx, component.KubeProxy); return },
		func() (err error) { api.CoreDNSConfig, err = c.configMap(ctx, component.CoreDNS); return },
		func() error { return inSystem(ctx, c, "DaemonSet", component.KubeProxy, &api.KubeProxy) },
		func() error { return inSystem(ctx, c, "Deployment", component.CoreDNS, &api.CoreDNS) },
		func() error { return inSystem(ctx, c, "Service", "kube-dns", &dns) },
		func() error { return read(ctx, c, adminBinding, &admins) },
		func() error { return read(ctx, c, coreDNSRole, &dnsRole) },
		func() (err error) {
			request := c.rest.Get().AbsPath("/api/v1/namespaces", metav1.NamespaceSystem, "pods").
				Param("labelSelector", "tier=control-plane")
			mirrors, err = fetch[corev1.PodList](ctx, request)
			return err
		},
	} {
		group.Go(get)
	}
	err = group.Wait()
	api.KubeProxyConfig, api.DNSAddress, api.MirrorPods = proxy["config.conf"], dns.Spec.ClusterIP, mirrors.Items
	api.Admins, api.CoreDNSRules = admins.Subjects, dnsRole.Rules
	return api, err
}

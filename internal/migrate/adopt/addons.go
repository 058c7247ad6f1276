package adopt

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	proxyv1alpha1 "k8s.io/kube-proxy/config/v1alpha1"
	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/migrate/kubeadm"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/validate"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

func (d *description) readKubeProxy() {
	c := d.Cluster
	restricted := d.api.KubeProxy != nil && !runsEverywhere(d.api.KubeProxy.Spec.Template.Spec)
	if restricted && d.api.KubeProxy.Status.DesiredNumberScheduled > 0 {
		d.obstacle("", "kube-proxy has rules for where it runs, and Slipway runs it on every node or on none")
		return
	}
	if d.api.KubeProxy == nil || restricted {
		c.Network.KubeProxy = networking.None
		return
	}
	live, err := yaml.YAMLToJSON([]byte(d.api.KubeProxyConfig))
	var mode struct{ Mode string }
	if err != nil || d.api.KubeProxyConfig == "" || json.Unmarshal(live, &mode) != nil {
		d.obstacle("", "the ConfigMap kube-proxy has no readable config.conf")
		return
	}
	template := d.api.KubeProxy.Spec.Template
	pod, _ := kubeadm.ParsePod(component.KubeProxy, yamltree.ToJSON(template)) // it always uses $(NODE_NAME)
	if pod.Flags == nil {
		d.obstacle("", "the DaemonSet kube-proxy does not run kube-proxy")
		return
	}
	c.Network.KubeProxy = cmp.Or(mode.Mode, "iptables")

	r := &reader{cluster: c}
	p := part{name: component.KubeProxy, set: func(c *clusterfile.Components, pod clusterfile.StaticPod, config json.RawMessage) {
		c.KubeProxy = clusterfile.KubeProxy{Args: pod.Args, Config: config}
	}}
	args := r.readFlags(p, pod.Flags, map[string]string{"config": anyValue, "hostname-override": anyValue})
	config := r.readConfig(p, live, yamltree.ToJSON(proxyv1alpha1.KubeProxyConfiguration{}), c.OwnedKubeProxyConfig(),
		json.RawMessage(`{"bindAddress": "0.0.0.0"}`))
	c.Components.KubeProxy = clusterfile.KubeProxy{Args: args, Config: config, Env: pod.Env}
	for _, name := range slices.Sorted(maps.Keys(pod.Env)) {
		if secretLooking.MatchString(name + "=" + pod.Env[name]) {
			delete(pod.Env, name)
			r.drop("kube-proxy's %s looks secret, and was not copied", name)
		}
	}
	if !isUpstream(pod.Image) {
		r.drop("kube-proxy runs the image %s, and gets the bundle's instead", pod.Image)
	}
	d.addFindings("", r.Reading)
}

func runsEverywhere(pod corev1.PodSpec) bool {
	selector := maps.Clone(pod.NodeSelector)
	delete(selector, corev1.LabelOSStable)
	return len(selector) == 0 && (pod.Affinity == nil || pod.Affinity.NodeAffinity == nil)
}

// readAccess finds the people who would lose their rights with kubeadm's binding.
func (d *description) readAccess() {
	for _, subject := range d.api.Admins {
		if subject.Name != component.AdminGroup {
			d.obstacle("", "the ClusterRoleBinding "+component.AdminGroup+" also has "+subject.Name+"; give that a binding of its own")
		}
	}
}

func (d *description) readDNS(nameserver netip.Addr) {
	c := d.Cluster
	if nameserver != c.Network.DNSAddress() {
		c.DNS.PodNameserver = nameserver
	}
	if why := d.unusualDNS(); why != "" {
		c.DNS.Managed = new(false)
		d.Notes = append(d.Notes, "The cluster's DNS stays as it is, and is yours to upgrade (dns.managed: false): "+why)
		return
	}
	corefile := d.api.CoreDNSConfig["Corefile"]
	if !slices.Equal(strings.Fields(corefile), strings.Fields(component.Corefile(c.Network.DNSDomain))) {
		c.DNS.Corefile = corefile
	}
	if replicas := int(*d.api.CoreDNS.Spec.Replicas); min(replicas, len(c.Nodes)) != min(component.DNSReplicas, len(c.Nodes)) {
		c.DNS.Replicas = validate.Count(replicas)
	}
	if image := d.api.CoreDNS.Spec.Template.Spec.Containers[0].Image; !isUpstream(image) {
		d.drop("", "CoreDNS runs the image "+image+", and gets the bundle's instead")
	}
}

var (
	healthPlugin   = regexp.MustCompile(`(?m)^\s*health(\s+:8080)?\s*(\{|$)`)
	usualResources = regexp.MustCompile(`^((endpoints|services|pods|namespaces|nodes|endpointslices) )+$`)
	readyPlugin    = regexp.MustCompile(`(?m)^\s*ready(\s+:8181)?\s*(\{|$)`)
)

// unusualDNS says in what the cluster's DNS differs from any that Slipway can run, or "".
func (d *description) unusualDNS() string {
	dns, corefile := d.api.CoreDNS, d.api.CoreDNSConfig["Corefile"]
	switch {
	case dns == nil || dns.Spec.Replicas == nil || *dns.Spec.Replicas == 0:
		return "no Deployment named coredns runs"
	case d.api.DNSAddress != d.Cluster.Network.DNSAddress().String():
		return "no Service kube-dns is at the tenth address of the service range"
	case len(d.api.CoreDNSConfig) != 1 || !healthPlugin.MatchString(corefile) || !readyPlugin.MatchString(corefile):
		return "its ConfigMap has further files, or its Corefile lacks the plugins health and ready"
	case slices.ContainsFunc(d.api.CoreDNSRules, func(r rbacv1.PolicyRule) bool {
		return !usualResources.MatchString(strings.Join(r.Resources, " ") + " ")
	}):
		return "its ClusterRole has further rules"
	case !maps.Equal(dns.Spec.Selector.MatchLabels, map[string]string{"k8s-app": "kube-dns"}):
		return "its Deployment has another selector"
	}
	pod := dns.Spec.Template.Spec
	if len(pod.Containers) != 1 || len(pod.Containers[0].VolumeMounts) != 1 || !strings.Contains(pod.Containers[0].Image, "/coredns:") {
		return "its pods have further containers or volumes, or another image"
	}
	const resources = `{"limits":{"memory":"170Mi"},"requests":{"cpu":"100m","memory":"70Mi"}}`
	usualArgs := []string{"-conf", "/etc/coredns/Corefile"}
	if string(yamltree.ToJSON(pod.Containers[0].Resources)) != resources || !slices.Equal(pod.Containers[0].Args, usualArgs) {
		return "its pods have other resources or arguments"
	}
	usualTolerations := !slices.ContainsFunc(pod.Tolerations, func(t corev1.Toleration) bool {
		return t.Key != "CriticalAddonsOnly" && t.Key != controlPlaneRole && t.Key != "node-role.kubernetes.io/master"
	})
	if !usualTolerations || !runsEverywhere(pod) {
		return "its pods have rules of their own for where they run"
	}
	return ""
}

package convert

import (
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/lib/memo"
	"github.com/slipway-k8s/slipway/internal/migrate/ansible"
	"github.com/slipway-k8s/slipway/internal/migrate/convert/input"
)

// variableRule gives the reason for leaving those of kubespray's variables whose names match.
type variableRule struct {
	names  *regexp.Regexp
	reason string
	idle   bool
}

func matters(reason, names string) variableRule {
	return variableRule{regexp.MustCompile(`^(` + names + `)$`), reason, false}
}

func idle(reason, names string) variableRule {
	return variableRule{matters(reason, names).names, reason, true}
}

// kubesprayRules are tried in order.
var kubesprayRules = []variableRule{
	idle("Slipway uses sudo unless it logs in as root", `ansible_become`),
	idle("Slipway needs no Python", `ansible_python_interpreter`),
	idle("a member has its node's name", `etcd_member_name`),
	idle("Slipway runs etcd as a static pod", `etcd_deployment_type|etcd_kubeadm_enabled`),
	idle(reasonBalancer, `loadbalancer_apiserver_\w+`),
	idle("it follows from the service range", `kube_apiserver_ip|skydns_server(_secondary)?`),
	idle(`"slipway serve" renews certificates`, `auto_renew_certificates\w*`),
	idle("it is only about how kubespray works", `bin_dir|kube_(config|script|manifest|cert|token|users)_dir|local_release_dir|`+
		`retry_stagger|kube_owner|kube_cert_group|credentials_dir|default_kubelet_config_dir|kubeadm_certificate_key|`+
		`k8s_image_pull_policy|no_proxy_exclude_workers|(kubeconfig|kubectl)_localhost\w*|unsafe_show_logs|`+
		`allow_unsupported_distribution_setup|ignore_assert_errors|download_\w+|kubeadm_patches_dir|kube_log_level|`+
		`volume_cross_zone_attachment`),
	idle("Slipway leaves the hosts' resolver alone", `resolvconf_mode|ndots`),
	idle("it is a setting of a pod network that is not installed", `(calico|cilium|flannel|canal|weave|kube_ovn|kube_router|macvlan)_\w+|`+
		`enable_nat_default_gateway|nat_outgoing\w*`),
	matters("see runtime.registries", `(containerd|docker|crio)_(insecure_)?registr\w+`),
	matters("see artifacts, or bundles", `\w+_(image_repo|download_url)|files_repo|registry_host`),
	idle("it is a setting of a runtime that is not installed", `(docker|crio)_\w+`),
	matters("a node has one address of each family", `access_ip6?`),
	matters(reasonCNI, `kube_network_plugin`),
	matters(reasonProxyMode, `kube_proxy_mode`),
	matters(reasonRuntime, `container_manager|containerd_\w+`),
	matters(reasonAudit, `kubernetes_audit|audit_\w+`),
	matters(reasonAPIPort, `kube_apiserver_port`),
	matters("see anonymous in security.authentication", `kube_api_anonymous_auth`),
	matters("see security.podSecurity", `kube_pod_security_\w+`),
	matters("there is no loadbalancer_apiserver", `apiserver_loadbalancer_domain_name`),
	matters("see dns", `dns_\w+|coredns_\w+`),
	matters(reasonCloud, `(external_)?cloud_provider`),
	matters("see components", `kubeadm_patches`),
}

// kubesprayFeature is the variables whose names start alike, and the one that switches them on.
type kubesprayFeature struct{ prefix, switchName, reason string }

var kubesprayFeatures = append([]kubesprayFeature{
	{"kube_vip_", "kube_vip_enabled", "api.virtualIP is only for the API, and finds its interface; kube-vip for Services is an add-on"},
	{"kube_oidc_", "kube_oidc_auth", "see security.oidc"},
	{"kube_webhook_token_auth", "kube_webhook_token_auth", "see components.apiServer"},
	{"kube_webhook_authorization", "kube_webhook_authorization", "see components.apiServer"},
	{"nodelocaldns_", "enable_nodelocaldns", reasonNodeCache},
	{"coredns_k8s_external_", "enable_coredns_k8s_external", "see dns.corefile"},
	{"ntp_", "ntp_enabled", "Slipway checks the hosts' clocks, and does not set them"},
	{"helm_", "helm_enabled", "Slipway installs the charts under addons itself, and puts no helm on the hosts"},
	{"krew_", "krew_enabled", "Slipway installs no plugins of kubectl"},
	{"registry_enabled", "registry_enabled", reasonAddons},
	{"kata_containers_", "kata_containers_enabled", "see runtime.patches"},
	{"multus_", "kube_network_plugin_multus", reasonAddons},
}, kubesprayAddons(`argocd cephfs_provisioner cert_manager dashboard gateway_api ingress_alb ingress_nginx local_path_provisioner
	local_volume_provisioner metallb metrics_server node_feature_discovery persistent_volumes rbd_provisioner`)...)

func (f kubesprayFeature) has(name string) bool {
	return name == f.switchName || strings.HasPrefix(name, f.prefix)
}

func kubesprayAddons(names string) (features []kubesprayFeature) {
	for name := range strings.FieldsSeq(names) {
		features = append(features, kubesprayFeature{name + "_", name + "_enabled", reasonAddons})
	}
	return features
}

// explainVariables gives each variable the reason that holds if it is not carried over. A group's variables are explained once.
func (c *conversion) explainVariables(vars input.Variables) {
	for name, v := range vars {
		if !c.ruled[v] {
			c.ruled[v] = true
			explainVariable(vars, name, v)
		}
	}
}

func explainVariable(vars input.Variables, name string, v *input.Value) {
	feature := slices.IndexFunc(kubesprayFeatures, func(f kubesprayFeature) bool { return f.has(name) })
	if feature >= 0 {
		switch f := kubesprayFeatures[feature]; {
		case !vars.IsOn(f.switchName) && !ansible.IsTemplate(vars.Get(f.switchName).Text()):
			v.Dismiss(input.ReasonSwitchedOff)
		case name != f.switchName && f.reason == reasonAddons:
			v.Dismiss("it is a setting of an add-on whose switch is listed")
		default:
			v.Explain(f.reason)
		}
		return
	}
	rule := rulesByName.Get([]byte(name), func() variableRule {
		return lists.Find(kubesprayRules, func(rule variableRule) bool { return rule.names.MatchString(name) })
	})
	switch {
	case rule.names == nil:
	case rule.idle:
		v.Dismiss(rule.reason)
	default:
		v.Explain(rule.reason)
	}
}

// rulesByName remembers which rule a name has, since every host has the same names.
var rulesByName memo.Table[variableRule]

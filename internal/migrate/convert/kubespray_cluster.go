package convert

import (
	"strings"

	"github.com/slipway-k8s/slipway/internal/migrate/ansible"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

func (c *conversion) kubesprayCluster(vars variables) {
	vars.explain()
	c.name(vars.get("cluster_name"), "cluster.local")
	c.version(vars.get("kube_version"), vars.get("kube_version").text())
	c.kubesprayRanges(vars)
	c.kubesprayNetwork(vars)
	c.kubesprayDNS(vars)
	c.kubesprayAPI(vars)
	c.oidc(oidcFields{
		enabled: vars.get("kube_oidc_auth"), issuer: vars.get("kube_oidc_url"), clientID: vars.get("kube_oidc_client_id"),
		usernameClaim: vars.get("kube_oidc_username_claim"), usernamePrefix: vars.get("kube_oidc_username_prefix"),
		groupsClaim: vars.get("kube_oidc_groups_claim"), groupsPrefix: vars.get("kube_oidc_groups_prefix"),
		caFile: vars.get("kube_oidc_ca_file"),
	}, oidcDefaults{})
	vars.get("kube_encrypt_secret_data").encryption()
	vars.get("kube_api_anonymous_auth").consumeIf("true")
	vars.get("kube_apiserver_port").consumeIf("6443")
	if patches := vars.get("kubeadm_patches"); patches.get("enabled").says(false) {
		patches.dismiss(reasonSwitchedOff)
	}
	vars.get("container_manager").consumeIf("containerd")
}

// isOn reads a switch without consuming it.
func (vars variables) isOn(name string) bool { return vars.get(name).says(true) }

func (c *conversion) kubesprayRanges(vars variables) {
	for _, name := range []string{"kube_pods_subnet", "kube_service_addresses", "kube_pods_subnet_ipv6", "kube_service_addresses_ipv6"} {
		vars[name].dismiss("this family is switched off")
	}
	var pods, services rangeFields
	if ipv4 := vars.get("ipv4_stack"); ipv4.readSwitch() || !ipv4.given() {
		pods = append(pods, rangeField{vars.get("kube_pods_subnet"), "10.233.64.0/18"})
		services = append(services, rangeField{vars.get("kube_service_addresses"), "10.233.0.0/18"})
	}
	if ipv6 := vars.get("ipv6_stack", "enable_dual_stack_networks"); ipv6.readSwitch() {
		pods = append(pods, rangeField{vars.get("kube_pods_subnet_ipv6"), "fd85:ee78:d8a6:8607::1:0000/112"})
		services = append(services, rangeField{vars.get("kube_service_addresses_ipv6"), "fd85:ee78:d8a6:8607::1000/116"})
		c.ipv6Fields = append(c.ipv6Fields, ipv6)
	}
	if len(pods) == 0 {
		c.fail(vars.get("ipv4_stack"), "ipv4_stack or ipv6_stack must be true")
	}
	c.ranges(pods, services)
}

func (c *conversion) kubesprayNetwork(vars variables) {
	plugin := vars.get("kube_network_plugin")
	if name := plugin.text(); name == "cni" || name == "none" || name == "custom_cni" {
		c.ownPodNetwork(plugin)
	}
	// kubespray also leaves kube-proxy out where the pod network does its work.
	replacement := vars.get("cilium_kube_proxy_replacement")
	replaced := plugin.text() == "cilium" && (replacement.text() == "strict" || vars.isOn("cilium_kube_proxy_replacement"))
	switch remove := vars.get("kube_proxy_remove"); {
	case remove.readSwitch():
		c.proxyMode(networking.None, remove)
	case replaced:
		c.proxyMode(networking.None, replacement)
	}
	c.proxyMode(vars.get("kube_proxy_mode").text(), vars.get("kube_proxy_mode"))
	c.noteNetwork("kubespray's, which is Calico by default", "kubespray's default, ipvs")
	if c.cluster.Network.KubeProxy == networking.None {
		return
	}

	p := c.part(kubeProxy, scope{&c.cluster.Settings})
	p.gateFields(vars.gates("kube_proxy_feature_gates"))
	if strict := vars.get("kube_proxy_strict_arp"); strict.readSwitch() {
		p.setField(yamltree.ToJSON(true), strict, "ipvs", "strictARP")
	}
	p.field(vars.get("kube_proxy_scheduler"), "ipvs", "scheduler")
	p.field(vars.get("kube_proxy_metrics_bind_address"), "metricsBindAddress")
	// kubespray's sample has a template here, which only passes on the older variable.
	addresses, older := vars.get("kube_proxy_nodeport_addresses"), "kube_proxy_nodeport_addresses_cidr"
	if strings.Contains(addresses.text(), older) && vars[older] == nil {
		addresses.dismiss("it stands for all addresses")
	} else {
		p.field(addresses, "nodePortAddresses")
	}
}

func (c *conversion) kubesprayDNS(vars variables) {
	c.dnsDomain(vars.get("dns_domain", "cluster_name"))
	domain := vars["dns_domain"]
	if vars["cluster_name"] == nil && ansible.Reference.ReplaceAllString(domain.text(), "$1") == "cluster_name" {
		domain.refusals, domain.carried = nil, true // both are the default
	}
	mode := vars.get("dns_mode")
	if mode.text() == "none" || mode.text() == "manual" {
		c.ownDNS(mode)
		c.podNameserver(vars.get("manual_dns_server"))
		return
	}
	mode.consumeIf("coredns")
	c.nodeCacheSwitch(vars.get("enable_nodelocaldns"))
	c.dnsUpstreams(vars.get("upstream_dns_servers"))
	for _, name := range []string{"coredns_external_zones", "nodelocaldns_external_zones"} {
		vars.get(name).explain("dns.stubZones has only domains and their servers")
		for _, entry := range vars.get(name).list() {
			for _, zone := range entry.get("zones").list() {
				c.stubZone(zone.text(), zone, entry.get("nameservers"))
			}
		}
	}
}

func (c *conversion) kubesprayAPI(vars variables) {
	c.extraNames(vars.get("supplementary_addresses_in_ssl_keys").list()...)
	balancer, name := vars.get("loadbalancer_apiserver"), vars.get("apiserver_loadbalancer_domain_name")
	if balancer.given() {
		// kubespray puts the name in /etc/hosts, so DNS need not have it.
		c.endpoint(first(balancer.get("address"), name), balancer.get("port"))
		c.extraNames(name)
	}
	if !vars.isOn("kube_vip_enabled") || !vars.isOn("kube_vip_controlplane_enabled") {
		return
	}
	address := vars.get("kube_vip_address")
	if strings.Contains(address.text(), "loadbalancer_apiserver.address") {
		address.dismiss("it repeats loadbalancer_apiserver")
		address = nil
	}
	address = first(address, balancer.get("address"))
	from := []*value{address, vars.get("kube_vip_enabled"), vars.get("kube_vip_controlplane_enabled")}
	if !address.wantText() || !c.virtualIP(address.text(), from...) {
		c.warnf("Nothing holds kube-vip's address for the API. Set api.virtualIP, and remove an api.endpoint that names it.")
		return
	}
	if !vars.get("kube_vip_arp_enabled").readSwitch() {
		c.notef("api.virtualIP is announced with ARP, and not with BGP, so it must be on the subnet of the control-plane hosts.")
	}
}

// kubesprayDownloads needs all the nodes.
func (c *conversion) kubesprayDownloads(vars variables) {
	c.httpProxy(vars.get("https_proxy"), vars.get("http_proxy"), vars.get("no_proxy"), vars.get("additional_no_proxy"))
	c.imageRepository("", vars.get("kube_image_repo"))
	if site := vars.get("dl_k8s_io_url"); site.wantText() {
		c.setCluster(func(cluster *clusterfile.Cluster) { cluster.Artifacts.Mirrors.Kubernetes = site.text() }, site)
	}
	if site := vars.get("github_url"); site.wantText() {
		c.setCluster(func(cluster *clusterfile.Cluster) { cluster.Artifacts.Mirrors.GitHub = site.text() }, site)
	}
	for _, registry := range vars.get("containerd_registries_mirrors").list() {
		var hosts []*value
		for _, mirror := range registry.get("mirrors").list() {
			mirror.get("capabilities").dismiss("a mirror is used to pull and to resolve")
			mirror.get("skip_verify").consumeIf("false")
			hosts = append(hosts, mirror.get("host"))
		}
		c.mirrors(registry.get("prefix").text(), registry.get("prefix"), hosts)
	}
	for _, registry := range vars.get("containerd_registries").keys() {
		if mirrors := registry.items(); mirrors != nil {
			c.mirrors(registry.key, nil, mirrors)
		} else {
			c.mirrors(registry.key, nil, []*value{registry})
		}
	}
}

func (c *conversion) kubesprayFolders(n *clusterfile.Node, vars variables) {
	if data := vars.get("containerd_storage_dir"); data.wantText() {
		c.dataFolder(only(n), containerdFolder, data.text(), data)
	}
	if data := vars.get("etcd_data_dir"); n.Role == clusterfile.ControlPlane && data.wantText() {
		c.dataFolder(only(n), etcdFolder, data.text(), data)
	}
}

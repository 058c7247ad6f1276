package convert

import (
	"strings"

	"github.com/slipway-k8s/slipway/internal/migrate/ansible"
	"github.com/slipway-k8s/slipway/internal/migrate/convert/input"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

func (c *conversion) kubesprayCluster(vars input.Variables) {
	c.explainVariables(vars)
	c.name(vars.Get("cluster_name"), "cluster.local")
	c.version(vars.Get("kube_version"), vars.Get("kube_version").Text())
	c.kubesprayRanges(vars)
	c.kubesprayNetwork(vars)
	c.kubesprayDNS(vars)
	c.kubesprayAPI(vars)
	c.oidc(oidcFields{
		enabled: vars.Get("kube_oidc_auth"), issuer: vars.Get("kube_oidc_url"), clientID: vars.Get("kube_oidc_client_id"),
		usernameClaim: vars.Get("kube_oidc_username_claim"), usernamePrefix: vars.Get("kube_oidc_username_prefix"),
		groupsClaim: vars.Get("kube_oidc_groups_claim"), groupsPrefix: vars.Get("kube_oidc_groups_prefix"),
		caFile: vars.Get("kube_oidc_ca_file"),
	}, oidcDefaults{})
	carryEncryption(vars.Get("kube_encrypt_secret_data"))
	vars.Get("kube_api_anonymous_auth").ConsumeIf("true")
	vars.Get("kube_apiserver_port").ConsumeIf("6443")
	if patches := vars.Get("kubeadm_patches"); patches.Get("enabled").Says(false) {
		patches.Dismiss(input.ReasonSwitchedOff)
	}
	vars.Get("container_manager").ConsumeIf("containerd")
}

func (c *conversion) kubesprayRanges(vars input.Variables) {
	for _, name := range []string{"kube_pods_subnet", "kube_service_addresses", "kube_pods_subnet_ipv6", "kube_service_addresses_ipv6"} {
		vars[name].Dismiss("this family is switched off")
	}
	var pods, services rangeFields
	if ipv4 := vars.Get("ipv4_stack"); ipv4.ReadSwitch() || !ipv4.Given() {
		pods = append(pods, rangeField{vars.Get("kube_pods_subnet"), "10.233.64.0/18"})
		services = append(services, rangeField{vars.Get("kube_service_addresses"), "10.233.0.0/18"})
	}
	if ipv6 := vars.Get("ipv6_stack", "enable_dual_stack_networks"); ipv6.ReadSwitch() {
		pods = append(pods, rangeField{vars.Get("kube_pods_subnet_ipv6"), "fd85:ee78:d8a6:8607::1:0000/112"})
		services = append(services, rangeField{vars.Get("kube_service_addresses_ipv6"), "fd85:ee78:d8a6:8607::1000/116"})
		c.ipv6Fields = append(c.ipv6Fields, ipv6)
	}
	if len(pods) == 0 {
		c.fail(vars.Get("ipv4_stack"), "ipv4_stack or ipv6_stack must be true")
	}
	c.ranges(pods, services)
}

func (c *conversion) kubesprayNetwork(vars input.Variables) {
	plugin := vars.Get("kube_network_plugin")
	if name := plugin.Text(); name == "cni" || name == "none" || name == "custom_cni" {
		c.ownPodNetwork(plugin)
	}
	// kubespray also leaves kube-proxy out where the pod network does its work.
	replacement := vars.Get("cilium_kube_proxy_replacement")
	replaced := plugin.Text() == "cilium" && (replacement.Text() == "strict" || vars.IsOn("cilium_kube_proxy_replacement"))
	switch remove := vars.Get("kube_proxy_remove"); {
	case remove.ReadSwitch():
		c.proxyMode(networking.None, remove)
	case replaced:
		c.proxyMode(networking.None, replacement)
	}
	c.proxyMode(vars.Get("kube_proxy_mode").Text(), vars.Get("kube_proxy_mode"))
	c.noteNetwork("kubespray's, which is Calico by default", "kubespray's default, ipvs")
	if c.cluster.Network.KubeProxy == networking.None {
		return
	}

	p := c.part(kubeProxy, scope{&c.cluster.Settings})
	p.gateFields(kubesprayGates(vars, "kube_proxy_feature_gates"))
	if strict := vars.Get("kube_proxy_strict_arp"); strict.ReadSwitch() {
		p.setField(yamltree.ToJSON(true), strict, "ipvs", "strictARP")
	}
	p.field(vars.Get("kube_proxy_scheduler"), "ipvs", "scheduler")
	p.field(vars.Get("kube_proxy_metrics_bind_address"), "metricsBindAddress")
	// kubespray's sample has a template here, which only passes on the older variable.
	addresses, older := vars.Get("kube_proxy_nodeport_addresses"), "kube_proxy_nodeport_addresses_cidr"
	if strings.Contains(addresses.Text(), older) && vars[older] == nil {
		addresses.Dismiss("it stands for all addresses")
	} else {
		p.field(addresses, "nodePortAddresses")
	}
}

func (c *conversion) kubesprayDNS(vars input.Variables) {
	c.dnsDomain(vars.Get("dns_domain", "cluster_name"))
	domain := vars["dns_domain"]
	if vars["cluster_name"] == nil && ansible.Reference.ReplaceAllString(domain.Text(), "$1") == "cluster_name" {
		domain.Accept() // both are the default
	}
	mode := vars.Get("dns_mode")
	if mode.Text() == "none" || mode.Text() == "manual" {
		c.ownDNS(mode)
		c.podNameserver(vars.Get("manual_dns_server"))
		return
	}
	mode.ConsumeIf("coredns")
	c.nodeCacheSwitch(vars.Get("enable_nodelocaldns"))
	c.dnsUpstreams(vars.Get("upstream_dns_servers"))
	for _, name := range []string{"coredns_external_zones", "nodelocaldns_external_zones"} {
		vars.Get(name).Explain("dns.stubZones has only domains and their servers")
		for _, entry := range vars.Get(name).List() {
			for _, zone := range entry.Get("zones").List() {
				c.stubZone(zone.Text(), zone, entry.Get("nameservers"))
			}
		}
	}
}

func (c *conversion) kubesprayAPI(vars input.Variables) {
	c.extraNames(vars.Get("supplementary_addresses_in_ssl_keys").List()...)
	balancer, name := vars.Get("loadbalancer_apiserver"), vars.Get("apiserver_loadbalancer_domain_name")
	if balancer.Given() {
		// kubespray puts the name in /etc/hosts, so DNS need not have it.
		c.endpoint(input.First(balancer.Get("address"), name), balancer.Get("port"))
		c.extraNames(name)
	}
	if !vars.IsOn("kube_vip_enabled") || !vars.IsOn("kube_vip_controlplane_enabled") {
		return
	}
	address := vars.Get("kube_vip_address")
	if strings.Contains(address.Text(), "loadbalancer_apiserver.address") {
		address.Dismiss("it repeats loadbalancer_apiserver")
		address = nil
	}
	address = input.First(address, balancer.Get("address"))
	from := []*input.Value{address, vars.Get("kube_vip_enabled"), vars.Get("kube_vip_controlplane_enabled")}
	if !address.WantText() || !c.virtualIP(address.Text(), from...) {
		c.warnf("Nothing holds kube-vip's address for the API. Set api.virtualIP, and remove an api.endpoint that names it.")
		return
	}
	if !vars.Get("kube_vip_arp_enabled").ReadSwitch() {
		c.notef("api.virtualIP is announced with ARP, and not with BGP, so it must be on the subnet of the control-plane hosts.")
	}
}

// kubesprayDownloads needs all the nodes.
func (c *conversion) kubesprayDownloads(vars input.Variables) {
	c.httpProxy(vars.Get("https_proxy"), vars.Get("http_proxy"), vars.Get("no_proxy"), vars.Get("additional_no_proxy"))
	c.imageRepository("", vars.Get("kube_image_repo"))
	if site := vars.Get("dl_k8s_io_url"); site.WantText() {
		c.setCluster(func(cluster *clusterfile.Cluster) { cluster.Artifacts.Mirrors.Kubernetes = site.Text() }, site)
	}
	if site := vars.Get("github_url"); site.WantText() {
		c.setCluster(func(cluster *clusterfile.Cluster) { cluster.Artifacts.Mirrors.GitHub = site.Text() }, site)
	}
	for _, registry := range vars.Get("containerd_registries_mirrors").List() {
		var hosts []*input.Value
		for _, mirror := range registry.Get("mirrors").List() {
			mirror.Get("capabilities").Dismiss("a mirror is used to pull and to resolve")
			mirror.Get("skip_verify").ConsumeIf("false")
			hosts = append(hosts, mirror.Get("host"))
		}
		c.mirrors(registry.Get("prefix").Text(), registry.Get("prefix"), hosts)
	}
	for _, registry := range vars.Get("containerd_registries").Keys() {
		if mirrors := registry.Items(); mirrors != nil {
			c.mirrors(registry.Key, nil, mirrors)
		} else {
			c.mirrors(registry.Key, nil, []*input.Value{registry})
		}
	}
}

func (c *conversion) kubesprayFolders(n *clusterfile.Node, vars input.Variables) {
	if data := vars.Get("containerd_storage_dir"); data.WantText() {
		c.dataFolder(only(n), containerdFolder, data.Text(), data)
	}
	if data := vars.Get("etcd_data_dir"); n.Role == clusterfile.ControlPlane && data.WantText() {
		c.dataFolder(only(n), etcdFolder, data.Text(), data)
	}
}

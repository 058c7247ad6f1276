package convert

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/lifetime"
)

// isRKE recognises RKE1's cluster.yml, which has no kind, by the list of roles of a node.
func isRKE(documents []*value) bool {
	return slices.ContainsFunc(documents[0].get("nodes").items(), func(node *value) bool {
		return node.get("address") != nil && len(node.get("role").items()) > 0
	})
}

const reasonRKE = "it is only about how RKE runs Kubernetes in Docker"

var rkeReasons = map[string]string{
	"addons":                      "save these manifests in a file, and list it under addons",
	"ingress":                     reasonAddons,
	"monitoring":                  reasonAddons,
	"network":                     reasonCNI,
	"cloud_provider":              reasonCloud,
	"private_registries":          "see runtime.registries, which takes a password as a secret",
	"ssh_cert_path":               reasonSSHCertificate,
	"authentication.webhook":      "see components.apiServer, whose files can deliver the webhook's configuration",
	"dns":                         "see dns",
	"upgrade_strategy":            "see rollout",
	"services.etcd":               reasonEtcd,
	"services.etcd.snapshot":      reasonSnapshots,
	"services.etcd.creation":      reasonSnapshots,
	"services.etcd.retention":     reasonSnapshots,
	"services.etcd.backup_config": reasonBackup,

	"services.kube-api.audit_log":                  reasonAudit,
	"services.kube-api.secrets_encryption_config":  reasonEncrypts,
	"services.kube-api.pod_security_policy":        "Kubernetes no longer has it; see security.podSecurity",
	"services.kube-api.pod_security_configuration": "see security.podSecurity",
	"services.kube-api.admission_configuration":    "see security.podSecurity, or admission-control-config-file in components.apiServer",
	"services.kube-api.event_rate_limit":           "see admission-control-config-file in components.apiServer",
	"services.kubelet.cluster_dns_server":          "pods ask the tenth address of the service range; see dns.podNameserver",
}

// rkeIdle are the fields that mean nothing without RKE.
var rkeIdle = []string{
	"system_images", "ignore_docker_version", "enable_cri_dockerd", "prefix_path", "win_prefix_path", "addon_job_timeout",
	"ssh_agent_auth", "restore", "rotate_encryption_key", "rotate_certificates", "services.etcd.uid", "services.etcd.gid",
	"services.kubelet.infra_container_image", "services.kubelet.generate_serving_certificate", "services.kubelet.extra_binds",
	"services.kubeproxy.extra_binds", "bastion_host.ssh_agent_auth", "bastion_host.ignore_proxy_env_vars",
}

// rkeComponents are the keys of services.
var rkeComponents = []struct {
	key string
	component
}{
	{"etcd", etcd},
	{"kube-api", apiServer},
	{"kube-controller", controllerManager},
	{"scheduler", scheduler},
	{"kubelet", kubelet},
	{"kubeproxy", kubeProxy},
}

func readRKE(c *conversion, documents []*value) error {
	file := documents[0]
	file.explainKeys(rkeReasons)
	file.dismissKeys(reasonRKE, rkeIdle...)
	c.name(file.get("cluster_name"), "local")
	version, _, _ := strings.Cut(file.get("kubernetes_version").text(), "-")
	c.version(file.get("kubernetes_version"), version)
	c.rkeNetwork(file)
	c.extraNames(file.get("authentication", "sans").list()...)
	file.get("authentication", "strategy").consumeIf("x509")
	file.get("authorization", "mode").consumeIf("rbac")
	file.get("authorization", "mode").explain("Slipway always uses RBAC")

	c.addNodes(file.get("nodes"), func(node *value) { c.rkeNode(node, file) })
	if err := c.checkNodes("give one the role controlplane"); err != nil {
		return err
	}
	for i, node := range c.hosts {
		c.setSchedulable(c.nodes[i], node.get("role").item("worker") != nil)
	}
	c.notef("RKE's SSH user needs only Docker. Slipway's must be root, or able to sudo.")
	c.rkeServices(file.get("services"))
	c.rkeAddons(file)
	c.rkeSnapshots(file.get("services", "etcd", "backup_config"))
	return nil
}

func (c *conversion) rkeNetwork(file *value) {
	services := file.get("services")
	api, controller := services.get("kube-api", "service_cluster_ip_range"), services.get("kube-controller", "service_cluster_ip_range")
	pods := services.get("kube-controller", "cluster_cidr")
	c.ranges(rangeFields{{pods, "10.42.0.0/16"}}, rangeFields{{first(api, controller), "10.43.0.0/16"}})
	controller.consumeIf(api.text())
	controller.explain("the API server's range counts")
	c.dnsDomain(services.get("kubelet", "cluster_domain"))
	services.get("kubelet", "cluster_dns_server").consumeIf(c.cluster.Network.DNSAddress().String())

	if plugin := file.get("network", "plugin"); plugin.text() == "none" {
		c.ownPodNetwork(plugin)
	}
	mode := services.get("kubeproxy", "extra_args", "proxy-mode")
	c.proxyMode(mode.text(), mode)
	c.noteNetwork("RKE's, which is Canal by default", "RKE's default, iptables")

	dns := file.get("dns")
	if dns.get("provider").text() == "none" {
		c.ownDNS(dns.get("provider"))
		return
	}
	dns.get("provider").consumeIf("coredns")
	c.dnsUpstreams(dns.get("upstreamnameservers"))
	if address := dns.get("nodelocal", "ip_address"); address.wantText() {
		c.nodeCache(address)
	}
	for _, zone := range dns.get("stubdomains").keys() {
		c.stubZone(zone.key, nil, zone)
	}
}

func (c *conversion) rkeNode(node, file *value) {
	roles := node.get("role")
	c.hostList(roles)
	controlPlane, worker, member := roles.item("controlplane"), roles.item("worker"), roles.item("etcd")
	if (controlPlane == nil) != (member == nil) {
		c.notef("The etcd hosts differ from the control plane. Slipway runs etcd on every control-plane node, and only there.")
	}
	role := clusterfile.Worker
	switch {
	case controlPlane != nil:
		role = clusterfile.ControlPlane
		consume(member)
	case worker == nil:
		node.explain("the host has neither the role controlplane nor worker")
		return
	}
	consume(controlPlane, worker)
	member.explain(reasonEtcd)
	node.dismissKeys(reasonRKE, "docker_socket", "ssh_agent_auth")
	node.get("ssh_cert_path").explain(reasonSSHCertificate)

	public := node.get("address")
	address := first(node.get("internal_address"), public)
	n := c.addNode(role, node, address, address.text(), "internal_address")
	// RKE names a Node after its address, where Slipway would take the host's name.
	name := first(node.get("hostname_override"), public)
	c.nodeName(n, name, name.text())
	key := first(node.get("ssh_key_path"), file.get("ssh_key_path"))
	file.get("ssh_key_path").dismiss("each node has a key of its own")
	c.login(n, login{host: public, port: node.get("port"), user: node.get("user"), key: key})
	if node.get("ssh_key").given() {
		c.notef(noteKeyLeftOut)
	}
	if bastion := file.get("bastion_host"); bastion.get("address").wantText() {
		c.jump(n, "", login{bastion.get("address"), bastion.get("port"), bastion.get("user"), bastion.get("ssh_key_path"), nil})
	}
	c.nodeMetadata(n, node.get("labels"), nil)
	c.taints(n, node.get("taints"))
}

func (c *conversion) rkeServices(services *value) {
	all, api := c.everywhere(), services.get("kube-api")
	c.part(apiServer, all).flagUnless(usualNodePorts, "service-node-port-range", api.get("service_node_port_range"))
	api.get("secrets_encryption_config", "enabled").encryption()
	api.get("pod_security_policy").consumeIf("false")
	if audit := api.get("audit_log"); audit.get("enabled").says(true) {
		consume(audit.get("enabled"))
		c.auditPolicy(audit.get("configuration", "policy"))
	}
	c.part(kubelet, all).field(services.get("kubelet", "fail_swap_on"), "failSwapOn")

	for _, k := range rkeComponents {
		p, service := c.part(k.component, all), services.get(k.key)
		service.get("image").dismiss(reasonRKE)
		var uses []flagUse
		if pull := api.get("always_pull_images"); k.component == apiServer && pull.readSwitch() {
			uses = append(uses, flagUse{"enable-admission-plugins", "AlwaysPullImages", []*value{pull}})
		}
		service.get("extra_args").eachText(func(v *value) { uses = append(uses, flagUse{v.key, v.flagText(), []*value{v}}) })
		for _, flag := range service.get("extra_args_array").keys() {
			for _, v := range flag.list() {
				uses = append(uses, flagUse{flag.key, v.flagText(), []*value{v}})
			}
		}
		p.flagUses(slices.DeleteFunc(uses, func(use flagUse) bool { return use.name == "proxy-mode" && use.from[0].carried }))
		for _, variable := range service.get("extra_env").list() {
			name, text, _ := strings.Cut(variable.text(), "=")
			p.variable(name, text, variable)
		}
		if k.isPod() {
			p.rkeBinds(service.get("extra_binds"))
		}
	}
}

// rkeBinds carries Docker's SOURCE:TARGET[:OPTIONS].
func (p part) rkeBinds(binds *value) {
	for i, bind := range binds.list() {
		source, rest, _ := strings.Cut(bind.text(), ":")
		target, options, _ := strings.Cut(rest, ":")
		m := bindMount(i, source, cmp.Or(target, source))
		for option := range strings.SplitSeq(options, ",") {
			switch propagation, ok := dockerPropagation[option]; {
			case ok:
				m.Propagation = propagation
			case option == "ro":
				m.ReadOnly = true
			case option == "z":
				m.SELinuxLabel = "shared"
			case option != "rw":
				bind.refuse("one of its options has no counterpart")
			}
		}
		p.mount(m, bind)
	}
}

func (c *conversion) rkeAddons(file *value) {
	for _, manifests := range file.get("addons_include").list() {
		c.manifests(manifests)
	}
	var bundled []string
	for _, addon := range [][2]string{{"ingress", "the NGINX ingress controller"}, {"monitoring", "metrics-server"}} {
		if settings := file.get(addon[0]); settings.get("provider").text() == "none" {
			settings.dismiss(reasonSwitchedOff)
		} else {
			bundled = append(bundled, addon[1])
		}
	}
	if len(bundled) > 0 {
		c.noteBundled("RKE", strings.Join(bundled, " and "))
	}
}

// rkeSnapshots carries the schedule over. RKE counts it in hours, and keeps so many snapshots.
func (c *conversion) rkeSnapshots(config *value) {
	if enabled := config.get("enabled"); enabled.says(false) {
		c.notef("The hosts keep snapshots of etcd, although RKE's were switched off. See upkeep.snapshots.")
	} else {
		consume(enabled)
	}
	every, keep := config.get("interval_hours"), config.get("retention")
	if hours, err := strconv.ParseUint(every.text(), 10, 16); err == nil && hours > 0 {
		interval := lifetime.Duration(time.Duration(hours) * time.Hour)
		c.setCluster(func(cluster *clusterfile.Cluster) { cluster.Upkeep.Snapshots.Every = interval }, every)
	}
	if count, err := strconv.ParseUint(keep.text(), 10, 16); err == nil && count > 0 {
		c.setCluster(func(cluster *clusterfile.Cluster) { cluster.Upkeep.Snapshots.Keep = clusterfile.Count(count) }, keep)
	}
}

package convert

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/migrate/convert/input"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/lifetime"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/validate"
)

// isRKE recognises RKE1's cluster.yml, which has no kind, by the list of roles of a node.
func isRKE(documents []*input.Value) bool {
	return slices.ContainsFunc(documents[0].Get("nodes").Items(), func(node *input.Value) bool {
		return node.Get("address") != nil && len(node.Get("role").Items()) > 0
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

func readRKE(c *conversion, documents []*input.Value) error {
	file := documents[0]
	file.ExplainKeys(rkeReasons)
	file.DismissKeys(reasonRKE, rkeIdle...)
	c.name(file.Get("cluster_name"), "local")
	version, _, _ := strings.Cut(file.Get("kubernetes_version").Text(), "-")
	c.version(file.Get("kubernetes_version"), version)
	c.rkeNetwork(file)
	c.extraNames(file.Get("authentication", "sans").List()...)
	file.Get("authentication", "strategy").ConsumeIf("x509")
	file.Get("authorization", "mode").ConsumeIf("rbac")
	file.Get("authorization", "mode").Explain("Slipway always uses RBAC")

	c.addNodes(file.Get("nodes"), func(node *input.Value) { c.rkeNode(node, file) })
	if err := c.checkNodes("give one the role controlplane"); err != nil {
		return err
	}
	for i, node := range c.hosts {
		c.setSchedulable(c.nodes[i], node.Get("role").Item("worker") != nil)
	}
	c.notef("RKE's SSH user needs only Docker. Slipway's must be root, or able to sudo.")
	c.rkeServices(file.Get("services"))
	c.rkeAddons(file)
	c.rkeSnapshots(file.Get("services", "etcd", "backup_config"))
	return nil
}

func (c *conversion) rkeNetwork(file *input.Value) {
	services := file.Get("services")
	api, controller := services.Get("kube-api", "service_cluster_ip_range"), services.Get("kube-controller", "service_cluster_ip_range")
	pods := services.Get("kube-controller", "cluster_cidr")
	c.ranges(rangeFields{{pods, "10.42.0.0/16"}}, rangeFields{{input.First(api, controller), "10.43.0.0/16"}})
	controller.ConsumeIf(api.Text())
	controller.Explain("the API server's range counts")
	c.dnsDomain(services.Get("kubelet", "cluster_domain"))
	services.Get("kubelet", "cluster_dns_server").ConsumeIf(c.cluster.Network.DNSAddress().String())

	if plugin := file.Get("network", "plugin"); plugin.Text() == "none" {
		c.ownPodNetwork(plugin)
	}
	mode := services.Get("kubeproxy", "extra_args", "proxy-mode")
	c.proxyMode(mode.Text(), mode)
	c.noteNetwork("RKE's, which is Canal by default", "RKE's default, iptables")

	dns := file.Get("dns")
	if dns.Get("provider").Text() == "none" {
		c.ownDNS(dns.Get("provider"))
		return
	}
	dns.Get("provider").ConsumeIf("coredns")
	c.dnsUpstreams(dns.Get("upstreamnameservers"))
	if address := dns.Get("nodelocal", "ip_address"); address.WantText() {
		c.nodeCache(address)
	}
	for _, zone := range dns.Get("stubdomains").Keys() {
		c.stubZone(zone.Key, nil, zone)
	}
}

func (c *conversion) rkeNode(node, file *input.Value) {
	roles := node.Get("role")
	c.hostList(roles)
	controlPlane, worker, member := roles.Item("controlplane"), roles.Item("worker"), roles.Item("etcd")
	if (controlPlane == nil) != (member == nil) {
		c.notef("The etcd hosts differ from the control plane. Slipway runs etcd on every control-plane node, and only there.")
	}
	role := clusterfile.Worker
	switch {
	case controlPlane != nil:
		role = clusterfile.ControlPlane
		input.Consume(member)
	case worker == nil:
		node.Explain("the host has neither the role controlplane nor worker")
		return
	}
	input.Consume(controlPlane, worker)
	member.Explain(reasonEtcd)
	node.DismissKeys(reasonRKE, "docker_socket", "ssh_agent_auth")
	node.Get("ssh_cert_path").Explain(reasonSSHCertificate)

	public := node.Get("address")
	address := input.First(node.Get("internal_address"), public)
	n := c.addNode(role, node, address, address.Text(), "internal_address")
	// RKE names a Node after its address, where Slipway would take the host's name.
	name := input.First(node.Get("hostname_override"), public)
	c.nodeName(n, name, name.Text())
	key := input.First(node.Get("ssh_key_path"), file.Get("ssh_key_path"))
	file.Get("ssh_key_path").Dismiss("each node has a key of its own")
	c.login(n, login{host: public, port: node.Get("port"), user: node.Get("user"), key: key})
	if node.Get("ssh_key").Given() {
		c.notef(noteKeyLeftOut)
	}
	if bastion := file.Get("bastion_host"); bastion.Get("address").WantText() {
		c.jump(n, "", login{bastion.Get("address"), bastion.Get("port"), bastion.Get("user"), bastion.Get("ssh_key_path"), nil})
	}
	c.nodeMetadata(n, node.Get("labels"), nil)
	c.taints(n, node.Get("taints"))
}

func (c *conversion) rkeServices(services *input.Value) {
	all, api := c.everywhere(), services.Get("kube-api")
	c.part(apiServer, all).flagUnless(usualNodePorts, "service-node-port-range", api.Get("service_node_port_range"))
	carryEncryption(api.Get("secrets_encryption_config", "enabled"))
	api.Get("pod_security_policy").ConsumeIf("false")
	if audit := api.Get("audit_log"); audit.Get("enabled").Says(true) {
		input.Consume(audit.Get("enabled"))
		c.auditPolicy(audit.Get("configuration", "policy"))
	}
	c.part(kubelet, all).field(services.Get("kubelet", "fail_swap_on"), "failSwapOn")

	for _, k := range rkeComponents {
		p, service := c.part(k.component, all), services.Get(k.key)
		service.Get("image").Dismiss(reasonRKE)
		var uses []flagUse
		if pull := api.Get("always_pull_images"); k.component == apiServer && pull.ReadSwitch() {
			uses = append(uses, flagUse{"enable-admission-plugins", "AlwaysPullImages", []*input.Value{pull}})
		}
		service.Get("extra_args").EachText(func(v *input.Value) { uses = append(uses, flagUse{v.Key, v.FlagText(), []*input.Value{v}}) })
		for _, flag := range service.Get("extra_args_array").Keys() {
			for _, v := range flag.List() {
				uses = append(uses, flagUse{flag.Key, v.FlagText(), []*input.Value{v}})
			}
		}
		p.flagUses(slices.DeleteFunc(uses, func(use flagUse) bool { return use.name == "proxy-mode" && use.from[0].Carried }))
		for _, variable := range service.Get("extra_env").List() {
			name, text, _ := strings.Cut(variable.Text(), "=")
			p.variable(name, text, variable)
		}
		if k.isPod() {
			p.rkeBinds(service.Get("extra_binds"))
		}
	}
}

// rkeBinds carries Docker's SOURCE:TARGET[:OPTIONS].
func (p part) rkeBinds(binds *input.Value) {
	for i, bind := range binds.List() {
		source, rest, _ := strings.Cut(bind.Text(), ":")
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
				bind.Refuse("one of its options has no counterpart")
			}
		}
		p.mount(m, bind)
	}
}

func (c *conversion) rkeAddons(file *input.Value) {
	for _, manifests := range file.Get("addons_include").List() {
		c.manifests(manifests)
	}
	var bundled []string
	for _, addon := range [][2]string{{"ingress", "the NGINX ingress controller"}, {"monitoring", "metrics-server"}} {
		if settings := file.Get(addon[0]); settings.Get("provider").Text() == "none" {
			settings.Dismiss(input.ReasonSwitchedOff)
		} else {
			bundled = append(bundled, addon[1])
		}
	}
	if len(bundled) > 0 {
		c.noteBundled("RKE", strings.Join(bundled, " and "))
	}
}

// rkeSnapshots carries the schedule over. RKE counts it in hours, and keeps so many snapshots.
func (c *conversion) rkeSnapshots(config *input.Value) {
	if enabled := config.Get("enabled"); enabled.Says(false) {
		c.notef("The hosts keep snapshots of etcd, although RKE's were switched off. See upkeep.snapshots.")
	} else {
		input.Consume(enabled)
	}
	every, keep := config.Get("interval_hours"), config.Get("retention")
	if hours, err := strconv.ParseUint(every.Text(), 10, 16); err == nil && hours > 0 {
		interval := lifetime.Duration(time.Duration(hours) * time.Hour)
		c.setCluster(func(cluster *clusterfile.Cluster) { cluster.Upkeep.Snapshots.Every = interval }, every)
	}
	if count, err := strconv.ParseUint(keep.Text(), 10, 16); err == nil && count > 0 {
		c.setCluster(func(cluster *clusterfile.Cluster) { cluster.Upkeep.Snapshots.Keep = validate.Count(count) }, keep)
	}
}

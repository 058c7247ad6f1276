package convert

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/migrate/convert/input"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

// This file leaves out the flags with which a program would not start on a blank host, and which the
// cluster file's parser lets pass: those that Kubernetes has removed, and those that name a missing file.

// removedFlags matches the flags that were gone by the oldest Kubernetes that Slipway runs.
var removedFlags = map[component]*regexp.Regexp{
	apiServer: regexp.MustCompile(`^(insecure-(port|bind-address)|address|port|basic-auth-file|kubelet-https|enable-swagger-ui|` +
		`service-account-api-audiences|experimental-encryption-provider-config|target-ram-mb|cloud-(provider|config))$`),
	controllerManager: regexp.MustCompile(`^(address|port|pod-eviction-timeout|enable-taint-manager|deleting-pods-(qps|burst)|` +
		`experimental-cluster-signing-duration|horizontal-pod-autoscaler-use-rest-clients)$`),
	etcd:      regexp.MustCompile(`^(enable-v2|experimental-enable-v2v3|proxy(-.*)?|debug|log-(output|package-levels)|(peer-)?ca-file)$`),
	scheduler: regexp.MustCompile(`^(address|port|policy-config(-file|map|map-namespace)|algorithm-provider)$`),
	kubelet: regexp.MustCompile(`^(network-plugin(-mtu)?|cni-(bin|conf|cache)-dir|container-runtime|docker-endpoint|allow-privileged|` +
		`image-pull-progress-deadline|dynamic-config-dir|cadvisor-port|non-masquerade-cidr|keep-terminated-pod-volumes)$`),
}

// logFileFlag matches the logging flags that every program of Kubernetes has lost.
var logFileFlag = regexp.MustCompile(`^((also)?logtostderr|log-(dir|file|file-max-size)|stderrthreshold)$`)

func (k component) hasRemoved(flag string) bool {
	return k != etcd && logFileFlag.MatchString(flag) || removedFlags[k] != nil && removedFlags[k].MatchString(flag)
}

// cloudProvider reports whether a program still starts with a value of --cloud-provider.
func (p part) cloudProvider(name string, from []*input.Value) bool {
	if name != "external" && name != "" {
		p.leaveOutRemoved("built-in cloud providers", from)
		return false
	}
	if name != "" {
		p.warnf("With --cloud-provider=external, nodes need a cloud controller: see docs/addons.md#a-cloud-controller.")
	}
	return true
}

var (
	removedPlugin = regexp.MustCompile(`^(PodSecurityPolicy|SecurityContextDeny|PersistentVolumeLabel|PodPreset|Initializers|` +
		`InitialResources|DenyEscalatingExec|DenyExecOnPrivileged)$`)
	// removedAPI matches the groups and versions that the API server no longer knows even by name.
	removedAPI = regexp.MustCompile(`^((batch|autoscaling)/v2alpha1|(settings|auditregistration|discovery|flowcontrol\.apiserver)` +
		`\.k8s\.io/v1alpha1|resource\.k8s\.io/v1alpha[12])(/|$)`)
)

// isRemovedItem says whether Kubernetes has removed an item of a flag's list.
func isRemovedItem(flag, item string) bool {
	switch name, _, _ := strings.Cut(item, "="); flag {
	case "feature-gates":
		return release.IsRemovedGate(name)
	case "enable-admission-plugins", "disable-admission-plugins":
		return removedPlugin.MatchString(name)
	case "runtime-config":
		return removedAPI.MatchString(name)
	}
	return false
}

// withoutItems takes items out of a flag's values, which are lists joined by commas, and returns both parts.
func withoutItems(values []string, unwanted func(item string) bool) (kept, dropped []string) {
	for _, list := range values {
		var items []string
		for item := range strings.SplitSeq(list, ",") {
			if name, _, _ := strings.Cut(strings.TrimSpace(item), "="); unwanted(strings.TrimSpace(item)) {
				dropped = append(dropped, name)
			} else {
				items = append(items, item)
			}
		}
		if len(items) > 0 {
			kept = append(kept, strings.Join(items, ","))
		}
	}
	return kept, dropped
}

// leaveOutRemoved lists the values that have a flag, gate or plugin that Kubernetes has removed.
func (c *conversion) leaveOutRemoved(name string, from []*input.Value) {
	c.removed = lists.AppendNew(c.removed, name)
	input.RefuseAll(from, "Kubernetes no longer has "+name)
}

// noteOtherVersion names the flags and gates that were kept, if the input may be for another minor version.
func (c *conversion) noteOtherVersion() {
	version := c.cluster.Kubernetes
	if len(c.removed) > 0 {
		c.warnf("These were written for an older Kubernetes than %s, and were left out: %s.", version, strings.Join(c.removed, ", "))
	}
	if len(c.versioned) > 0 && c.inputMinor != version.Minor {
		c.notef("These flags and gates may have been written for another Kubernetes than %s: %s. "+
			`"slipway plan" has the programs themselves check them.`, version, strings.Join(slices.Sorted(maps.Keys(c.versioned)), ", "))
	}
}

var (
	// fileFlag matches the flags whose file a program reads as it starts.
	fileFlag = regexp.MustCompile(`(file|config|-certificate|-authority|-cert|-cacert|-key|^config-dir|-bin-dir|^resolv-conf)$`)
	// settingFlag matches those of them that take no path.
	settingFlag = regexp.MustCompile(`^runtime-config$|profile$`)
	// toolsFolder matches the paths where the other installers put files of their own.
	toolsFolder = regexp.MustCompile(`^/(etc/(kubernetes|ssl/etcd|k0s)|opt/rke|var/lib/(k0s|sealos|rancher))(/|$)`)
	// commonFile matches those that every host of Slipway's has, and its control plane sees.
	commonFile = regexp.MustCompile(`^/(etc/kubernetes/pki/((front-proxy-)?ca\.crt|sa\.pub|` +
		`(apiserver-kubelet|front-proxy)-client\.(crt|key))|etc/kubernetes/(controller-manager|scheduler)\.conf|etc/ssl/certs/.*|dev/.*)$`)
)

// companions are the items of the API server's lists that do not start without the file of another flag.
var companions = []struct{ flag, item, needs string }{
	{"authorization-mode", "Webhook", "authorization-webhook-config-file"},
	{"authorization-mode", "ABAC", "authorization-policy-file"},
	{"enable-admission-plugins", "EventRateLimit", "admission-control-config-file"},
	{"enable-admission-plugins", "ImagePolicyWebhook", "admission-control-config-file"},
}

// fitFiles leaves out each flag whose file the new hosts would lack. Call it once all flags and mounts are set.
func (c *conversion) fitFiles() {
	for _, n := range c.nodes {
		c.part(kubelet, only(n)).fitFileFlags()
		if n.Role != clusterfile.ControlPlane {
			continue
		}
		for _, k := range []component{etcd, apiServer, controllerManager, scheduler} {
			c.part(k, only(n)).fitFileFlags()
		}
		c.part(apiServer, only(n)).fitCompanions()
	}
}

func (p part) fitFileFlags() {
	args := *p.args(p.to[0])
	for _, flag := range slices.Sorted(maps.Keys(args)) {
		name := args.Last(flag)
		if name == "" || !fileFlag.MatchString(flag) || settingFlag.MatchString(flag) || commonFile.MatchString(name) {
			continue
		}
		if onHost := p.onHost(name); onHost != "" && !toolsFolder.MatchString(onHost) {
			p.warnf("--%s of %s names a file that import did not copy. Each host must have it, or the component's files must.",
				flag, p.component)
			continue
		}
		delete(args, flag)
		input.RefuseAll(p.sourcesOf(flag), "it names a file that the program would not find on a new host")
		p.warnf("--%s of %s was left out, since a new host lacks its file. %s", flag, p.component, adviceOnFile(flag))
	}
	// The kubelet takes these two together or not at all.
	if config, programs := "image-credential-provider-config", "image-credential-provider-bin-dir"; args[config] == nil {
		delete(args, programs)
		input.RefuseAll(p.sourcesOf(programs), "it needs --"+config)
	}
}

func adviceOnFile(flag string) string {
	if flag == "audit-policy-file" {
		return "Slipway's own policy applies, unless you set security.auditPolicy."
	}
	return "To keep it, set it again and deliver the file with the component's files."
}

// onHost returns where the host has a path that the program sees, or "" if no mount shows it.
func (p part) onHost(name string) string {
	if !p.isPod() {
		return name
	}
	for _, m := range p.pod(p.to[0]).Mounts {
		if rest, ok := strings.CutPrefix(name+"/", strings.TrimSuffix(m.MountPath, "/")+"/"); ok {
			return m.HostPath + "/" + rest
		}
	}
	return ""
}

func (p part) fitCompanions() {
	args := *p.args(p.to[0])
	for _, pair := range companions {
		kept, dropped := withoutItems(args[pair.flag], func(item string) bool { return item == pair.item })
		if len(dropped) == 0 || args[pair.needs] != nil {
			continue
		}
		if args[pair.flag] = kept; len(kept) == 0 {
			delete(args, pair.flag)
		}
		input.RefuseAll(p.sourcesOf(pair.flag), fmt.Sprintf("%s does not start without --%s", pair.item, pair.needs))
		p.warnf("%s was taken out of --%s, so it decides no request until you set it again with --%s.", pair.item, pair.flag, pair.needs)
	}
}

// sourcesOf returns the values that have given the part's one node a flag.
func (p part) sourcesOf(flag string) []*input.Value {
	return p.claims[slot{p.to[0], p.slot("flag", flag)}].from
}

package component

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component/kubeletconf"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
)

// System names the kernel's modules and settings.
const System = "system"

var systemDefinition = Definition{Name: System, render: system}

// kernel is what pod networking needs. All of it is local to a network namespace.
func kernel() *agentapi.Kernel {
	return &agentapi.Kernel{
		// kube-proxy sets conntrack's sysctls before any rule has had the kernel load that module.
		Modules: []string{"overlay", "br_netfilter", "nf_conntrack"},
		Sysctls: map[string]string{agentapi.IPv4Forwarding: "1", "net.bridge.bridge-nf-call-iptables": "1"},
	}
}

// Modules are the kernel modules that Slipway loads on every host.
func Modules() []string { return kernel().Modules }

func system(Host) Component {
	k := kernel()
	header := "# " + managedNotice + "\n"
	// The agent turns forwarding on later in the boot, since Docker must come first.
	atBoot := maps.Clone(k.Sysctls)
	delete(atBoot, agentapi.IPv4Forwarding)
	sysctls := []byte(header)
	for _, key := range slices.Sorted(maps.Keys(atBoot)) {
		sysctls = fmt.Appendf(sysctls, "%s = %s\n", key, atBoot[key])
	}
	return Component{
		Name: System, Staging: true, Kernel: k,
		Files: []File{
			file("/etc/modules-load.d/slipway.conf", 0o644, []byte(header+strings.Join(k.Modules, "\n")+"\n")),
			file(layout.Sysctls, 0o644, sysctls),
		},
	}
}

// prepareKernel turns forwarding on before the kubelet starts. It repeats the other settings,
// for hosts on which something undoes them later in the boot.
func prepareKernel(h Host) []string {
	k := kernel()
	command := []string{agentLink, "prepare"}
	if h.Cluster.Network.HasIPv6() {
		// Not in sysctl.d: the agent must first keep the routes that routers advertise.
		k.Sysctls[agentapi.IPv6Forwarding], k.Sysctls["net.bridge.bridge-nf-call-ip6tables"] = "1", "1"
	}
	if kubeletconf.FailsOnSwap(h.Node) {
		command = append(command, "--swap-off")
	}
	for _, module := range k.Modules {
		command = append(command, "--module="+module)
	}
	for _, key := range slices.Sorted(maps.Keys(k.Sysctls)) {
		command = append(command, "--sysctl="+key+"="+k.Sysctls[key])
	}
	return command
}

package preflight

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/component/kubeletconf"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/distro"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

const mib = 1 << 20

// surveyed is a host with what the preflight has learned about it.
type surveyed struct {
	*snapshot.Host
	*state.Survey
	file *clusterfile.Cluster
	// namesakes have its machine ID. It is among them.
	namesakes []*snapshot.Host
}

// surveyRequest returns what the preflight asks of a host. routed is a cache: it says, for each set of links, whether
// some node is on none of them.
func surveyRequest(v *desired.View, h *snapshot.Host, routed map[string]bool) agentapi.SurveyRequest {
	network := v.Goal.Cluster.Network
	req := agentapi.SurveyRequest{
		Folders: slices.Sorted(maps.Keys(room(h))), Modules: component.Modules(),
		Programs:   distro.Programs(),
		Files:      hostsOwnFiles(v, h, func(*desired.Change) bool { return true }),
		ResolvConf: kubeletconf.ResolvConf(*h.Node, h.Facts.System),
	}
	if network.CNI != networking.None || network.KubeProxy == "nftables" {
		req.Modules = append(req.Modules, "nf_tables")
	}
	links := fmt.Sprint(lists.Filter(h.Facts.OnLink, func(p netip.Prefix) bool { return p.Contains(h.Address.Like(p.Addr())) }))
	if _, known := routed[links]; !known {
		routed[links] = slices.ContainsFunc(v.Hosts, func(other *snapshot.Host) bool {
			return !other.Removed && other != h && !h.SharesSubnet(other.IP())
		})
	}
	if network.CNI != networking.None && (routed[links] || network.Tunnel == networking.Always) {
		req.Modules = append(req.Modules, "vxlan")
	}
	if h.Facts.Identity == nil && isNew(h) {
		req.Ports = component.NodePorts(v.Goal.Cluster)
	}
	if h.IsControlPlane() && isNew(h) {
		req.Ports = append(req.Ports, component.ControlPlanePorts(v.Goal.Cluster)...)
	}
	return req
}

// room is the least that an install needs in each folder.
func room(h *snapshot.Host) map[string]int64 {
	images := h.Paths.Of(layout.ContainerdData)
	needs := map[string]int64{layout.Store: 512 * mib, images: 512 * mib, h.Paths.Of(layout.KubeletData): 0}
	if h.IsControlPlane() {
		needs[images], needs[h.Paths.Of(layout.EtcdData)] = 1024*mib, 512*mib
	}
	if len(h.Facts.Imported) > 0 { // staged, or a worker so far
		needs[layout.Store], needs[images] = 0, 0
	}
	return needs
}

func cloned(h *surveyed) (problem, remedy string) {
	// One machine that is listed twice is refused as that.
	clones := lists.Without(h.namesakes, h.IsSameMachine)
	if len(clones) == 0 || h.Facts.System.MachineID == "" {
		return "", ""
	}
	return "has the machine ID of " + plan.BaseNames(snapshot.NamesOf(clones)) + ", as hosts do that were cloned from one image",
		"On all but one: rm -f /etc/machine-id /var/lib/dbus/machine-id, then systemd-machine-id-setup, and reboot"
}

func portsInUse(h *surveyed) (problem, remedy string) {
	var used []string
	for _, l := range h.Listeners {
		switch {
		case strings.HasPrefix(l.Program, layout.Opt+"/"): // a run that was cut short, or another's preflight
		case l.PID == 0:
			used = append(used, fmt.Sprint(l.Port))
		default:
			used = append(used, fmt.Sprintf("%d by %s (PID %d)", l.Port, l.Program, l.PID))
		}
	}
	if used == nil {
		return "", ""
	}
	return "has TCP ports in use that Kubernetes needs: " + strings.Join(used, ", "),
		"Stop what listens there, and keep it from starting at boot"
}

func fullDisk(h *surveyed) (problem, remedy string) {
	needs, folders := map[uint64]int64{}, map[uint64][]string{}
	for _, dir := range slices.Sorted(maps.Keys(h.Disks)) {
		device := h.Disks[dir].Device
		if folders[device] = append(folders[device], dir); isNew(h.Host) {
			needs[device] += room(h.Host)[dir]
		}
	}
	var short []string
	for device, dirs := range folders {
		disk := h.Disks[dirs[0]]
		if free, need := disk.Free, needs[device]+MustStayFree(h.Host, disk, dirs); free < need {
			short = append(short, fmt.Sprintf("%d MiB of the %d MiB that it needs for %s", free/mib, need/mib, strings.Join(dirs, ", ")))
		}
	}
	if short == nil {
		return "", ""
	}
	slices.Sort(short)
	return "has only " + strings.Join(short, ", and "), "Free some space there"
}

func littleMemory(h *surveyed) (problem, remedy string) {
	// What the kernel leaves of 512 MiB and of 2 GiB.
	least := int64(400)
	if h.IsControlPlane() {
		least = 1700
	}
	if h.Memory >= least*mib {
		return "", ""
	}
	return fmt.Sprintf("has %d MiB of memory, and a %s node needs %d MiB", h.Memory/mib, h.Role, least), "Give it more"
}

func unfitKernel(h *surveyed) (problem, remedy string) {
	var problems, remedies []string
	if len(h.MissingModules) > 0 {
		problems = append(problems, "lacks "+strings.Join(h.MissingModules, ", ")+" and cannot load it")
		remedies = append(remedies, "Install modprobe and this kernel's modules, or boot a kernel that has them")
	}
	kernel, err := version.ParseGeneric(h.Kernel)
	if err == nil && h.file.Network.KubeProxy == "nftables" && kernel.LessThan(version.MajorMinor(5, 13)) {
		problems = append(problems, "is older than the 5.13 that kube-proxy's nftables mode needs")
		remedies = append(remedies, "Boot a newer kernel, or set network.kubeProxy: iptables")
	}
	if problems == nil {
		return "", ""
	}
	return fmt.Sprintf("runs Linux %s, which %s", h.Kernel, strings.Join(problems, ", and ")), strings.Join(remedies, ". ")
}

func missingControllers(h *surveyed) (problem, remedy string) {
	enabled := func(name string) bool { return slices.Contains(h.Controllers, name) }
	missing := slices.DeleteFunc([]string{"cpu", "cpuset", "memory", "pids"}, enabled)
	if len(missing) == 0 {
		return "", ""
	}
	return "lacks cgroup controllers that the kubelet needs: " + strings.Join(missing, ", "),
		"Take cgroup_disable off the kernel's command line, or add cgroup_enable=" + missing[0] + ", and reboot"
}

// swaps says, before the install, what the kubelet's unit is going to do.
func swaps(h *surveyed) []plan.Refusal {
	if h.Installed(component.Kubelet) || len(h.Swap) == 0 || !kubeletconf.FailsOnSwap(*h.Node) {
		return nil
	}
	reason := h.Name + " has swap, which is turned off each time that the kubelet starts: " + strings.Join(h.Swap, ", ")
	return []plan.Refusal{plan.Refuse(plan.CodeUnfitHost, h.Name, reason, "To keep it: components.kubelet.config.failSwapOn: false")}
}

// loopingResolver applies where CoreDNS forwards to the servers that the kubelet gives it.
func loopingResolver(h *surveyed) (problem, remedy string) {
	file, dns := kubeletconf.ResolvConf(*h.Node, h.Facts.System), h.file.DNS
	if file == "" || !dns.Runs() || len(dns.Upstreams) > 0 || dns.Corefile != "" && !strings.Contains(dns.Corefile, "/etc/resolv.conf") {
		return "", ""
	}
	remedy = "List servers that pods can reach in dns.upstreams, or name a file with them in components.kubelet.config.resolvConf"
	if i := slices.IndexFunc(h.Nameservers, netip.Addr.IsLoopback); i >= 0 {
		return fmt.Sprintf("has the name server %s in %s, at which CoreDNS would ask itself", h.Nameservers[i], file), remedy
	}
	if len(h.Nameservers) == 0 {
		return "has no name server in " + file + ", without which CoreDNS does not start", remedy
	}
	return "", ""
}

func missingTools(h *surveyed) (problem, remedy string) {
	if len(h.MissingPrograms) == 0 {
		return "", ""
	}
	system := h.Facts.System
	return "lacks programs that it needs: " + strings.Join(h.MissingPrograms, ", "),
		distro.Of(system.OS, system.OSLike...).Remedy(h.MissingPrograms)
}

func otherNetworks(h *surveyed) (problem, remedy string) {
	if len(h.Networks) == 0 || h.file.Network.CNI == networking.None {
		return "", ""
	}
	return "has a CNI configuration that pods would get in place of the built-in network: " + strings.Join(h.Networks, ", "),
		"Delete it, or set network.cni: none"
}

// activeFirewall only ever warns: whether the ports are open is found out by trying them.
func activeFirewall(h *surveyed) []plan.Refusal {
	found := fmt.Sprintf("%s has a firewall (%s)", h.Name, h.Firewall)
	switch {
	case h.Firewall == "":
		return nil
	case h.file.Network.CNI == networking.None:
		return []plan.Refusal{plan.Refuse(plan.CodeUnfitHost, h.Name, found+", which Slipway does not configure with network.cni: none",
			"Let it accept and forward what comes from the other nodes, and from the pod range")}
	case isNew(h.Host):
		reason := found + ", which Slipway will open for the cluster's own traffic and for published Services"
		return []plan.Refusal{plan.Refuse(plan.CodeUnfitHost, h.Name, reason,
			"Open it yourself for clients of the API from outside the cluster")}
	}
	return nil
}

// MustStayFree is the space to leave on a disk that holds these folders, so that the kubelet evicts nothing.
func MustStayFree(h *snapshot.Host, disk state.Disk, folders []string) int64 {
	keep := int64(snapshot.DiskMargin)
	for usual, signal := range map[string]string{layout.KubeletData: kubeletconf.NodeFS, layout.ContainerdData: kubeletconf.ImageFS} {
		if slices.Contains(folders, usual) || slices.Contains(folders, h.Paths.Of(usual)) {
			keep = max(keep, kubeletconf.EvictsBelow(*h.Node, signal).On(disk))
		}
	}
	return keep
}

package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/spec"
	"github.com/slipway-k8s/slipway/internal/state"
)

// fitRuntimes holds each host's runtime and data folders against the file. Neither can change under a node.
func fitRuntimes(v *View) []Refusal {
	var refusals []Refusal
	for _, h := range v.managed {
		refusals = slices.Concat(refusals, unfitRuntime(v, h), unfitPaths(h))
	}
	return refusals
}

func reinstall(h *Host) string {
	return fmt.Sprintf("Set it back. To change it: slipway remove %s, and then slipway apply --rejoin %[1]s", h.Name)
}

func unfitRuntime(v *View, h *Host) []Refusal {
	has, asked := h.facts.System.Runtime, h.Runtime.Endpoint
	refuse := func(remedy, reason string, args ...any) []Refusal {
		return []Refusal{{CodeUnfitRuntime, h.Name, fmt.Sprintf(reason, args...), remedy}}
	}
	_, installed := h.facts.Processes[component.Containerd]
	kubelet := h.facts.Processes[component.Kubelet]
	adopted := h.facts.System.KubeletDropIns != nil
	switch {
	case installed && asked != has.Endpoint && (asked != "" || !adopted):
		return refuse(reinstall(h), "runtime.endpoint of %s cannot change (%s → %s)", h.Name, cmp.Or(has.Endpoint, "none"), cmp.Or(asked, "none"))
	case has.Problem != "":
		return refuse("Slipway leaves that runtime alone, so mend it on the host", "the runtime of %s at %s cannot be used: %s", h.Name, has.Endpoint, has.Problem)
	case has.OtherCNI && v.goal.Cluster.Network.CNI != spec.None:
		return refuse("In its configuration, set the CNI's bin_dir to "+layout.CNIBin+" and conf_dir to "+layout.CNIConfigDir+", and restart it",
			"the runtime of %s would not find the built-in pod network", h.Name)
	case has.Foreign() && len(h.Runtime.Registries)+len(h.Runtime.Patches)+len(h.Paths.Containerd) > 0:
		return refuse("Set runtime.endpoint: "+has.Endpoint+" on it, which makes it ignore them", "%s keeps the runtime that it had, so Slipway cannot give that registries, patches or a path", h.Name)
	case h.Components.Kubelet.Image != "" && !kubelet.Running && kubelet.Artifact.Version != "" && v.course.Settled.Kubernetes.Minor < v.goal.Cluster.Kubernetes.Minor &&
		(v.course.Hop == nil || v.awaits(state.NodeStage)):
		return refuse("Start it on the host, or set the version and the image back and apply", "the kubelet of %s is down, and its image in the file is newer than the control plane", h.Name)
	case has.TakesImages():
	case h.Components.Kubelet.Image != "":
		return refuse("Remove components.kubelet.image for it", "%s runs %s, and a kubelet in an image needs containerd", h.Name, has.Name)
	default:
		for _, s := range v.goal.Cluster.Services {
			if s.Image != "" && s.Takes(*h.Node) {
				return refuse("Leave it out of the service's nodes", "%s runs %s, and the image of the service %s needs containerd", h.Name, has.Name, s.Name)
			}
		}
	}
	return nil
}

func unfitPaths(h *Host) []Refusal {
	var refusals []Refusal
	if len(h.facts.Occupied) > 0 {
		refusals = append(refusals, Refusal{CodeUnfitHost, h.Name,
			fmt.Sprintf("%s already has something at %s, so paths cannot take effect", h.Name, strings.Join(h.facts.Occupied, ", ")),
			"Slipway moves and deletes no data. The usual folder must be absent, and the new one empty or absent"})
	}
	for _, usual := range []string{layout.EtcdData, layout.ContainerdData, layout.KubeletData} {
		now := h.facts.Files[usual].Link
		if now == "" && h.facts.Dirs[usual] {
			now = usual
		}
		// A worker has no say in where etcd's data lies.
		if want := h.Paths.Of(usual); now != "" && now != want && (usual != layout.EtcdData || h.isControlPlane()) {
			refusals = append(refusals, Refusal{CodeFixedSetting, h.Name,
				fmt.Sprintf("paths.%s of %s cannot change once it is installed (%s → %s)", strings.TrimPrefix(usual, "/var/lib/"), h.Name, now, want), reinstall(h)})
		}
	}
	return refusals
}

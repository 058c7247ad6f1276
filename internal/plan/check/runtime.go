package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// FitRuntimes compares each host's runtime and data folders with the file. Neither can change on an installed node.
func FitRuntimes(v *desired.View) []plan.Refusal {
	var refusals []plan.Refusal
	for _, h := range v.Managed {
		refusals = slices.Concat(refusals, unfitRuntime(v, h), unfitPaths(h))
	}
	return refusals
}

func reinstall(h *snapshot.Host) string {
	return fmt.Sprintf("Set it back. To change it: slipway remove %s, and then slipway apply --rejoin %[1]s", h.Name)
}

func unfitRuntime(v *desired.View, h *snapshot.Host) []plan.Refusal {
	has, asked := h.Facts.System.Runtime, h.Runtime.Endpoint
	refuse := func(remedy, reason string, args ...any) []plan.Refusal {
		return []plan.Refusal{plan.Refuse(plan.CodeUnfitRuntime, h.Name, fmt.Sprintf(reason, args...), remedy)}
	}
	kubelet := h.Facts.Processes[component.Kubelet]
	adopted := h.Facts.System.KubeletDropIns != nil
	imageIsDown := h.Components.Kubelet.Image != "" && !kubelet.Running && kubelet.Artifact.Version != ""
	raisesMinor := v.Upgrade.Settled.Kubernetes.Minor < v.Goal.Cluster.Kubernetes.Minor
	controlPlaneIsOlder := raisesMinor && (v.Upgrade.UpgradeStep == nil || v.Awaits(state.NodeStage))
	switch {
	case h.Installed(component.Containerd) && asked != has.Endpoint && (asked != "" || !adopted):
		return refuse(reinstall(h), "runtime.endpoint of %s cannot change (%s → %s)",
			h.Name, cmp.Or(has.Endpoint, "none"), cmp.Or(asked, "none"))
	case has.Problem != "":
		remedy := "Slipway leaves that runtime alone, so repair it on the host"
		return refuse(remedy, "the runtime of %s at %s cannot be used: %s", h.Name, has.Endpoint, has.Problem)
	case has.OtherCNI && v.Goal.Cluster.Network.CNI != networking.None:
		remedy := "In its configuration, set the CNI's bin_dir to " + layout.CNIBin +
			" and conf_dir to " + layout.CNIConfigDir + ", and restart it"
		return refuse(remedy, "the runtime of %s would not find the built-in pod network", h.Name)
	case has.Foreign() && len(h.Runtime.Registries)+len(h.Runtime.Patches)+len(h.Paths.Containerd) > 0:
		remedy := "Set runtime.endpoint: " + has.Endpoint + " on it, which makes it ignore them"
		return refuse(remedy, "%s keeps the runtime that it had, so Slipway cannot give that registries, patches or a path", h.Name)
	case imageIsDown && controlPlaneIsOlder:
		remedy := "Start it on the host, or set the version and the image back and apply"
		return refuse(remedy, "the kubelet of %s is down, and its image in the file is newer than the control plane", h.Name)
	case has.TakesImages():
	case h.Components.Kubelet.Image != "":
		return refuse("Remove components.kubelet.image for it", "%s runs %s, and a kubelet in an image needs containerd", h.Name, has.Name)
	default:
		for _, s := range v.Goal.Cluster.Services {
			if s.Image != "" && s.Takes(*h.Node) {
				remedy := "Leave it out of the service's nodes"
				return refuse(remedy, "%s runs %s, and the image of the service %s needs containerd", h.Name, has.Name, s.Name)
			}
		}
	}
	return nil
}

func unfitPaths(h *snapshot.Host) []plan.Refusal {
	var refusals []plan.Refusal
	if len(h.Facts.Occupied) > 0 {
		refusals = append(refusals, plan.Refuse(plan.CodeUnfitHost, h.Name,
			fmt.Sprintf("%s already has something at %s, so paths cannot take effect", h.Name, strings.Join(h.Facts.Occupied, ", ")),
			"Slipway moves and deletes no data. The usual folder must be absent, and the new one empty or absent"))
	}
	for _, usual := range []string{layout.EtcdData, layout.ContainerdData, layout.KubeletData} {
		now := h.Facts.Files[usual].Link
		if now == "" && h.Facts.Dirs[usual] {
			now = usual
		}
		// A worker has no say in where etcd's data lies.
		if want := h.Paths.Of(usual); now != "" && now != want && (usual != layout.EtcdData || h.IsControlPlane()) {
			key := strings.TrimPrefix(usual, "/var/lib/")
			refusals = append(refusals, plan.Refuse(plan.CodeFixedSetting, h.Name,
				fmt.Sprintf("paths.%s of %s cannot change once it is installed (%s → %s)", key, h.Name, now, want), reinstall(h)))
		}
	}
	return refusals
}

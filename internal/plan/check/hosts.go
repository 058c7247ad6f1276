package check

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// FitHosts refuses hosts that cannot become the nodes that the file describes.
func FitHosts(v *desired.View) []plan.Refusal {
	refusals, complete := UnfitHosts(v), map[string]bool{}
	for _, h := range v.Managed {
		if arch := h.Facts.System.Arch; !complete[arch] && !v.Scope.SkipsEdits {
			lack := lackOfArtifacts(v, h)
			refusals, complete[arch] = append(refusals, lack...), lack == nil
		}
	}
	return refusals
}

// UnfitHosts is FitHosts without the checks that depend on the bundles.
func UnfitHosts(v *desired.View) []plan.Refusal {
	refusals, named := ListedTwice(v.Managed), map[string]*snapshot.Host{}
	for _, h := range v.Managed {
		refuse := func(remedy, reason string, args ...any) {
			refusals = append(refusals, plan.Refuse(plan.CodeUnfitHost, h.Name, h.Name+" "+fmt.Sprintf(reason, args...), remedy))
		}
		system := h.Facts.System
		if !system.Systemd {
			refuse("Slipway runs containerd and the kubelet as systemd units", "does not run systemd")
		}
		for _, addr := range h.Address {
			if !slices.Contains(system.Addresses, addr) {
				refuse("Set address to one of the host's own, and ssh.host to the one that you reach it by",
					"does not have the address %s (it has %v)", addr, system.Addresses)
			}
		}
		if virtual := v.Goal.Cluster.API.Virtual(); virtual.IsValid() && !v.Scope.SkipsEdits {
			if slices.Contains(system.Addresses, virtual) {
				refuse("Give api.virtualIP an address that nothing has", "has %s as an address of its own", virtual)
			} else if h.IsControlPlane() && !h.SharesSubnet(virtual) {
				refuse("A virtual address moves only within one subnet. Put all control-plane nodes on it, or use api.endpoint",
					"is not on the subnet of api.virtualIP %s", virtual)
			}
		}
		switch {
		case h.Facts.Kubeadm != nil && !v.Policy.Adopts:
			remedy := "To take it over in place: slipway apply --adopt. slipway adopt writes the file for a whole cluster"
			refuse(remedy, "belongs to kubeadm: it has Kubernetes files that Slipway does not manage")
		case h.Facts.Kubeadm == nil && h.Facts.Identity == nil && len(h.Facts.Foreign) > 0:
			remedy := "Slipway does not replace another installation. Remove it from the host first, " +
				"or use its containerd: runtime.endpoint: " + layout.CRIEndpoint
			refuse(remedy,
				"has Kubernetes or containerd files that Slipway did not install: %s", strings.Join(h.Facts.Foreign, ", "))
		}
		if len(validation.IsDNS1123Subdomain(h.Name)) > 0 {
			refuse("Give the node a name in the file", "is not a valid name for a Node")
		}
		if node := v.Node(h); h.Facts.Identity == nil && node.Ready && node.Address.IsValid() && node.Address != h.IP() {
			remedy := "Give it another name, or remove that node first: slipway remove " + node.Address.String()
			refuse(remedy, "is the name of a running node at %s", node.Address)
		}
		if other := named[h.Name]; other != nil && !h.IsSameMachine(other) {
			refuse("Give each a name in the file", "is the name of both %s and %s", other.IP(), h.IP())
		}
		named[h.Name] = h
	}
	return refusals
}

// ListedTwice refuses each host that is the same machine as an earlier one.
func ListedTwice(hosts []*snapshot.Host) []plan.Refusal {
	var refusals []plan.Refusal
	machines := map[string][]*snapshot.Host{}
	for _, h := range hosts {
		seen := machines[h.Facts.System.MachineID]
		if twin := lists.Find(seen, h.IsSameMachine); twin != nil {
			refusals = append(refusals, plan.Refuse(plan.CodeUnfitHost, h.Name,
				fmt.Sprintf("%s at %s is the same machine as %s at %s", h.Name, h.IP(), twin.Name, twin.IP()),
				"Delete one of them from the file, or correct its ssh.host"))
		}
		machines[h.Facts.System.MachineID] = append(seen, h)
	}
	return refusals
}

func lackOfArtifacts(v *desired.View, h *snapshot.Host) []plan.Refusal {
	wanted, inForce := v.Goal.Applied.Artifacts, v.InForce()
	if missing := wanted.Missing(h.Facts.System.Arch); len(missing) > 0 {
		return []plan.Refusal{LacksArtifacts(h, v.Goal.Applied.Kubernetes, missing)}
	}
	if desired.SameSet(wanted, inForce) {
		return nil
	}
	if missing := inForce.Missing(h.Facts.System.Arch); len(missing) > 0 {
		return []plan.Refusal{LacksArtifacts(h, v.Upgrade.Settled.Kubernetes, missing)}
	}
	return nil
}

// LacksArtifacts refuses a host for whose architecture no bundle has some artifacts.
func LacksArtifacts(h *snapshot.Host, version release.Version, missing []string) plan.Refusal {
	return plan.Refuse(plan.CodeMissingArtifact, h.Name,
		fmt.Sprintf("%s needs %s for %s, and no bundle has %s", h.Name, version, h.Facts.System.Arch, strings.Join(missing, ", ")),
		"List a bundle for that architecture under bundles")
}

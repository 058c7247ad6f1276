package plan

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/release"
)

// fitHosts refuses hosts that cannot become the nodes that the file describes.
func fitHosts(v *View) []Refusal {
	refusals, complete := unfitHosts(v), map[string]bool{}
	for _, h := range v.managed {
		if arch := h.facts.System.Arch; !complete[arch] && !v.scope.SkipsEdits {
			lack := lackOfArtifacts(v, h)
			refusals, complete[arch] = append(refusals, lack...), lack == nil
		}
	}
	return refusals
}

// unfitHosts leaves out what depends on the bundles.
func unfitHosts(v *View) []Refusal {
	refusals, named := listedTwice(v.managed), map[string]*Host{}
	for _, h := range v.managed {
		refuse := func(remedy, reason string, args ...any) {
			refusals = append(refusals, Refusal{CodeUnfitHost, h.Name, h.Name + " " + fmt.Sprintf(reason, args...), remedy})
		}
		system := h.facts.System
		if !system.Systemd {
			refuse("Slipway runs containerd and the kubelet as systemd units", "does not run systemd")
		}
		for _, addr := range h.Address {
			if !slices.Contains(system.Addresses, addr) {
				refuse("Set address to one of the host's own, and ssh.host to the one that you reach it by",
					"does not have the address %s (it has %v)", addr, system.Addresses)
			}
		}
		if virtual := v.goal.Cluster.API.Virtual(); virtual.IsValid() && !v.scope.SkipsEdits {
			if slices.Contains(system.Addresses, virtual) {
				refuse("Give api.virtualIP an address that nothing has", "has %s as an address of its own", virtual)
			} else if h.isControlPlane() && !sharesSubnet(h, virtual) {
				refuse("A virtual address moves only within one subnet. Put all control-plane nodes on it, or use api.endpoint",
					"is not on the subnet of api.virtualIP %s", virtual)
			}
		}
		switch {
		case h.facts.Kubeadm != nil && !v.policy.Adopts:
			refuse("To take it over in place: slipway apply --adopt. slipway adopt writes the file for a whole cluster", "belongs to kubeadm: it has Kubernetes files that Slipway does not manage")
		case h.facts.Kubeadm == nil && h.facts.Identity == nil && len(h.facts.Foreign) > 0:
			refuse("Slipway does not replace another installation. Remove it from the host first, or use its containerd: runtime.endpoint: "+layout.CRIEndpoint,
				"has Kubernetes or containerd files that Slipway did not install: %s", strings.Join(h.facts.Foreign, ", "))
		}
		if len(validation.IsDNS1123Subdomain(h.Name)) > 0 {
			refuse("Give the node a name in the file", "is not a valid name for a Node")
		}
		if node := v.node(h); h.facts.Identity == nil && node.Ready && node.Address.IsValid() && node.Address != h.IP() {
			refuse("Give it another name, or remove that node first: slipway remove "+node.Address.String(), "is the name of a running node at %s", node.Address)
		}
		if other := named[h.Name]; other != nil && !isSameMachine(h, other) {
			refuse("Give each a name in the file", "is the name of both %s and %s", other.IP(), h.IP())
		}
		named[h.Name] = h
	}
	return refusals
}

func listedTwice(hosts []*Host) []Refusal {
	var refusals []Refusal
	machines := map[string][]*Host{}
	for _, h := range hosts {
		seen := machines[h.facts.System.MachineID]
		if i := slices.IndexFunc(seen, func(other *Host) bool { return isSameMachine(h, other) }); i >= 0 {
			refusals = append(refusals, Refusal{CodeUnfitHost, h.Name,
				fmt.Sprintf("%s at %s is the same machine as %s at %s", h.Name, h.IP(), seen[i].Name, seen[i].IP()),
				"Delete one of them from the file, or correct its ssh.host"})
		}
		machines[h.facts.System.MachineID] = append(seen, h)
	}
	return refusals
}

// isSameMachine goes by the addresses too, since clones share a machine ID.
func isSameMachine(h *Host, other *Host) bool {
	a, b := &h.facts.System, &other.facts.System
	return a.MachineID == b.MachineID && slices.Equal(a.Addresses, b.Addresses)
}

// sharesSubnet says that an address is on the link on which the host has its own.
func sharesSubnet(h *Host, addr netip.Addr) bool {
	return slices.ContainsFunc(h.facts.OnLink, func(p netip.Prefix) bool { return p.Contains(addr) && p.Contains(h.Address.Like(addr)) })
}

func lackOfArtifacts(v *View, h *Host) []Refusal {
	wanted, inForce := v.goal.Applied.Artifacts, v.inForce()
	if missing := wanted.Missing(h.facts.System.Arch); len(missing) > 0 {
		return []Refusal{lacksArtifacts(h, v.goal.Applied.Kubernetes, missing)}
	}
	if sameSet(wanted, inForce) {
		return nil
	}
	if missing := inForce.Missing(h.facts.System.Arch); len(missing) > 0 {
		return []Refusal{lacksArtifacts(h, v.course.Settled.Kubernetes, missing)}
	}
	return nil
}

func lacksArtifacts(h *Host, version release.Version, missing []string) Refusal {
	return Refusal{CodeMissingArtifact, h.Name,
		fmt.Sprintf("%s needs %s for %s, and no bundle has %s", h.Name, version, h.facts.System.Arch, strings.Join(missing, ", ")),
		"List a bundle for that architecture under bundles"}
}

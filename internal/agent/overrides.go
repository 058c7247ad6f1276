//go:build linux

package agent

import (
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/agent/inventory"
	"github.com/slipway-k8s/slipway/internal/agent/systemd"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// observeOverrides names the files, not written by Slipway, that affect Slipway's units and pods.
func observeOverrides(inv *inventory.Inventory, facts *state.Host) {
	isOurs := func(path string) bool { return inv.Entries[path].Kind != "" }
	units := units(inv)
	dropIns := slices.DeleteFunc(systemd.DropInsInForce(units, systemd.UnitFolders...), func(path string) bool {
		// Those that give an inherited kubelet its command are masked when it is replaced.
		isInherited := inv.Processes[release.Kubelet].Inherited && slices.Contains(inv.KubeletDropIns, filepath.Base(path))
		return isOurs(path) || isInherited
	})
	facts.Overrides, facts.DropIns = systemd.SortDropIns(dropIns)
	facts.Overrides = append(facts.Overrides, systemd.StrongerUnits(units, layout.Units, systemd.UnitFolders)...)
	facts.StrayManifests = strayManifests(layout.Manifests, isOurs)
}

// units names the services that Slipway has installed, without their suffix.
func units(inv *inventory.Inventory) []string {
	var units []string
	for name, p := range inv.Processes {
		if !p.Pod && !p.Probe.Only {
			units = append(units, name)
		}
	}
	// Some of Slipway's own run only at a boot, and are no processes.
	for path := range inv.Entries {
		name, isService := strings.CutSuffix(filepath.Base(path), ".service")
		isOwnUnit := filepath.Dir(path) == layout.Units && strings.HasPrefix(name, "slipway-")
		if isService && isOwnUnit {
			units = append(units, name)
		}
	}
	if !inv.UnderKubeadm() {
		units = append(units, release.Kubelet) // A package may have left a drop-in behind on a blank host.
	}
	return slices.Compact(slices.Sorted(slices.Values(units)))
}

// strayManifests finds the files that describe a pod of Slipway's and are not its manifest.
// The kubelet loads every file whose name does not start with a dot. Other pods are the user's business.
func strayManifests(folder string, isOurs func(path string) bool) []string {
	paths := hostfs.Glob(filepath.Join(folder, "[^.]*"))
	paths = slices.DeleteFunc(paths, func(path string) bool {
		isUsual := slices.Contains(release.StaticPods(), strings.TrimSuffix(filepath.Base(path), ".yaml")) && filepath.Ext(path) == ".yaml"
		return isUsual || isOurs(path)
	})
	return slices.DeleteFunc(paths, func(path string) bool {
		var pod struct {
			Metadata struct {
				Name, Namespace string
				Annotations     map[string]string
			}
		}
		_ = yaml.Unmarshal([]byte(hostfs.ReadLine(path)), &pod) // The kubelet runs nothing of a file that is no pod.
		meta := pod.Metadata
		isControlPlane := meta.Namespace == "kube-system" && slices.Contains(release.StaticPods(), meta.Name)
		return !isControlPlane && meta.Annotations[state.FingerprintAnnotation] == ""
	})
}

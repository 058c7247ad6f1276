package agent

import (
	"context"
	"io/fs"
	"os"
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

// askedRuntime describes the runtime at the endpoint that the cluster file names.
func (a *agent) askedRuntime(ctx context.Context, inv *inventory.Inventory, endpoint string) state.Runtime {
	_, installed := inv.Processes[release.Containerd]
	usesAnother := installed && endpoint != inv.Runtime.Endpoint
	if endpoint == "" || inv.UnderKubeadm() || usesAnother {
		return inv.Runtime
	}
	found := state.Runtime{Endpoint: endpoint}
	a.runtime.UseSocket(found.Socket())
	var err error
	if found.Name, _, err = a.runtime.Version(ctx); err == nil {
		err = a.runtime.Describe(ctx, &found)
	}
	switch {
	case installed && err != nil:
		return inv.Runtime // its health check says what is wrong
	case err != nil:
		found.Problem = err.Error()
	case installed && found.Cgroupfs != inv.Runtime.Cgroupfs:
		found.Problem = "its cgroup driver has changed under the node's pods"
	}
	return found
}

// foreign lists signs of an installation that is not Slipway's. A host that is to have a runtime may have containerd.
func foreign(inv *inventory.Inventory, hasRuntime bool) []string {
	signs := []string{
		layout.CACert, layout.KubeletKubeconfig, layout.Kubernetes + "/admin.conf",
		layout.Manifests + "/etcd.yaml", layout.Manifests + "/kube-apiserver.yaml",
		layout.KubeletConfig, inventory.MemberData,
	}
	if !hasRuntime {
		signs = append(signs, layout.CRISocket, layout.ContainerdData+"/io.containerd.metadata.v1.bolt")
	}
	for _, dir := range []string{layout.Units, "/usr/lib/systemd/system", "/lib/systemd/system"} {
		signs = append(signs, dir+"/kubelet.service")
		if !hasRuntime {
			signs = append(signs, dir+"/containerd.service")
		}
	}
	return slices.DeleteFunc(signs, func(path string) bool {
		_, ours := inv.Entries[path]
		parent := inv.Entries[inv.DataDir(filepath.Dir(path))]
		inOurs := parent.Kind == inventory.KindData && !slices.Contains(parent.Kept, filepath.Base(path))
		return ours || inOurs || !hostfs.Exists(path)
	})
}

// occupied lists what keeps usual data folders from becoming links to others.
func occupied(inv *inventory.Inventory, moved map[string]string) []string {
	var paths []string
	for usual, target := range moved {
		if link, _ := os.Readlink(usual); link != target && hostfs.Exists(usual) && inv.Entries[usual].Kind == "" {
			paths = append(paths, usual)
		}
		// All that is in it would count as the cluster's, and go with it.
		children, _ := os.ReadDir(target) // it need not exist
		holdsFiles := slices.ContainsFunc(children, func(child fs.DirEntry) bool { return child.Name() != "lost+found" })
		if inv.Entries[target].Kind != inventory.KindData && holdsFiles {
			paths = append(paths, target)
		}
	}
	slices.Sort(paths)
	return paths
}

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

package takeover

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/agent/inventory"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// Reconstruct returns as much of a lost inventory as the host's files show, and what they say of the host's
// identity. It changes nothing.
func (a *Adopter) Reconstruct(ctx context.Context) (*inventory.Inventory, *state.Remains) {
	found := &inventoryBuilder{Inventory: inventory.New(), installation: a.scan(ctx)}
	found.takeKubelet()
	if hostfs.Exists(layout.AccountKey) || hostfs.Exists(state.EtcdCA.CertPath()) {
		found.takeControlPlane()
		found.takeKeySet()
	}
	found.takeOwnProcesses()
	found.KubeletDropIns = maskedDropIns()
	if _, installed := found.Processes[release.Containerd]; !installed {
		found.Runtime = a.foreignRuntime(ctx, found.installation)
		found.takeProcess(state.Runner{Name: release.Containerd, Probe: state.Probe{CRI: true, Only: true}})
	}
	for name, p := range found.Processes {
		p.Inherited = false
		if name == release.Kubelet || name == release.Containerd {
			p.Artifact.Version = linkedVersion(name)
		}
		found.Processes[name] = p
	}
	for path, e := range found.Entries {
		e.Secret = e.Kind == inventory.KindFile // which of them hold a secret is not known
		found.Entries[path] = e
	}
	return found.Inventory, found.identify()
}

func (b *inventoryBuilder) takeKeySet() {
	paths := []string{
		layout.AccountKey, layout.AccountPublicKeys, layout.NextAccountKey, layout.EncryptionConfig,
		layout.RetiredCAs, layout.GenerationChain, layout.GenerationKeys,
	}
	for _, ca := range state.CAs() {
		paths = append(paths, ca.CertPath(), ca.KeyPath(), ca.Next().CertPath(), ca.Next().KeyPath(), ca.SignerPath())
	}
	for _, path := range paths {
		b.take(path, inventory.Entry{Kind: inventory.KindKey})
	}
}

// takeOwnProcesses finds Slipway's units and the user's static pods, also those that have left the cluster file.
func (b *inventoryBuilder) takeOwnProcesses() {
	for _, path := range hostfs.Glob(layout.Units + "/*.service") {
		if !strings.Contains(hostfs.ReadLine(path), "\nEnvironment="+state.FingerprintVariable+"=") {
			continue
		}
		unit := filepath.Base(path)
		b.take(path, inventory.Entry{Kind: inventory.KindFile})
		b.take(layout.Units+"/multi-user.target.wants/"+unit, inventory.Entry{Kind: inventory.KindFile})
		if name := strings.TrimSuffix(unit, ".service"); name != release.Kubelet {
			b.takeProcess(state.Runner{Name: name, Probe: state.Probe{CRI: name == release.Containerd}})
		}
	}
	for _, path := range hostfs.Glob(layout.Manifest(layout.OwnPodPrefix + "*")) {
		if strings.Contains(hostfs.ReadLine(path), state.OwnPodMark) {
			b.take(path, inventory.Entry{Kind: inventory.KindFile})
			b.takeProcess(state.Runner{Name: strings.TrimSuffix(filepath.Base(path), ".yaml"), Pod: true})
		}
	}
}

// maskedDropIns names the kubelet's drop-ins that an adoption has replaced with empty ones.
func maskedDropIns() []string {
	var names []string
	for _, path := range hostfs.Glob(layout.Units + "/kubelet.service.d/*") {
		if strings.HasPrefix(hostfs.ReadLine(path), "# Written by Slipway.") {
			names = append(names, filepath.Base(path))
		}
	}
	return names
}

// foreignRuntime describes the runtime that the kubelet uses, and makes it the agent's.
func (a *Adopter) foreignRuntime(ctx context.Context, s *installation) state.Runtime {
	var config struct {
		Driver string `json:"cgroupDriver"`
	}
	_ = json.Unmarshal(s.KubeletConfig, &config) // without one, the default holds
	found := state.Runtime{Endpoint: s.endpoint, Cgroupfs: config.Driver == "cgroupfs"}
	a.Runtime.UseSocket(found.Socket())
	var err error
	if found.Name, _, err = a.Runtime.Version(ctx); err != nil {
		found.Problem = err.Error()
	}
	return found
}

// linkedVersion reads a program's version from its folder in the store, which is NAME-VERSION-DIGEST.
func linkedVersion(name string) string {
	target, _ := os.Readlink(layout.Bin + "/" + name) // one that runs from an image has no link
	folder := strings.TrimPrefix(filepath.Base(filepath.Dir(target)), name+"-")
	return folder[:max(0, strings.LastIndex(folder, "-"))]
}

func (b *inventoryBuilder) identify() *state.Remains {
	client, _ := inventory.ReadCredential(layout.KubeletClientPEM, b.Entries[layout.KubeletClientPEM])
	id, _ := inventory.ShownIdentity(hostfs.ReadLine)
	return &state.Remains{
		Node: strings.TrimPrefix(client.CommonName, "system:node:"), KubeletConfig: b.KubeletConfig, KubeletFlags: b.KubeletFlags,
		ClusterID: id.ClusterID, Generation: id.Generation, Members: id.Joined,
	}
}

// RebuildInventory enters what the host should have, as far as it is there, in one write. It changes no other file.
func (a *Adopter) RebuildInventory(ctx context.Context, req agentapi.RebuildRequest) error {
	inv, _ := a.Reconstruct(ctx)
	if inv.Entries[layout.CACert].Written.Digest != req.CA {
		return errors.New(layout.CACert + " has changed since the host was observed")
	}
	return a.Store.Rebuild(inv, req)
}

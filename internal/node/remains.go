//go:build linux

package node

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/pki"
	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/wire"
)

// Reconstruct returns as much of the ledger as the host's files show, and what they say of its identity. It changes nothing.
func (a *adopter) Reconstruct(ctx context.Context) (*Inventory, *state.Remains) {
	found := &inventoryBuilder{Inventory: newInventory(), installation: a.scan(ctx)}
	found.takeKubelet()
	if exists(layout.AccountKey) || exists(state.EtcdCA.CertPath()) {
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
		if p.Inherited = false; name == release.Kubelet || name == release.Containerd {
			p.Artifact.Version = linkedVersion(name)
		}
		found.Processes[name] = p
	}
	for path, e := range found.Entries {
		e.Secret = e.Kind == kindFile // which of them hold a secret is not known
		found.Entries[path] = e
	}
	return found.Inventory, found.identify()
}

func glob(patterns ...string) []string {
	var all []string
	for _, pattern := range patterns {
		found, _ := filepath.Glob(pattern) // the patterns are well-formed
		all = append(all, found...)
	}
	return all
}

func (i *inventoryBuilder) takeKeySet() {
	paths := []string{
		layout.AccountKey, layout.AccountPublicKeys, layout.NextAccountKey, layout.EncryptionConfig,
		layout.RetiredCAs, layout.GenerationChain, layout.GenerationKeys,
	}
	for _, ca := range state.CAs() {
		paths = append(paths, ca.CertPath(), ca.KeyPath(), ca.Next().CertPath(), ca.Next().KeyPath(), ca.SignerPath())
	}
	for _, path := range paths {
		i.take(path, Entry{Kind: kindKey})
	}
}

// takeOwnProcesses finds Slipway's units and the user's static pods, also those that have left the cluster file.
func (i *inventoryBuilder) takeOwnProcesses() {
	for _, path := range glob(layout.Units + "/*.service") {
		if !strings.Contains(readLine(path), "\nEnvironment="+state.FingerprintVariable+"=") {
			continue
		}
		unit := filepath.Base(path)
		i.take(path, Entry{Kind: kindFile})
		i.take(layout.Units+"/multi-user.target.wants/"+unit, Entry{Kind: kindFile})
		if name := strings.TrimSuffix(unit, ".service"); name != release.Kubelet {
			i.takeProcess(state.Runner{Name: name, Probe: state.Probe{CRI: name == release.Containerd}})
		}
	}
	for _, path := range glob(layout.Manifest(layout.OwnPodPrefix + "*")) {
		if strings.Contains(readLine(path), state.OwnPodMark) {
			i.take(path, Entry{Kind: kindFile})
			i.takeProcess(state.Runner{Name: strings.TrimSuffix(filepath.Base(path), ".yaml"), Pod: true})
		}
	}
}

// maskedDropIns names the kubelet's drop-ins that an adoption has replaced with empty ones.
func maskedDropIns() []string {
	var names []string
	for _, path := range glob(layout.Units + "/kubelet.service.d/*") {
		if strings.HasPrefix(readLine(path), "# Written by Slipway.") {
			names = append(names, filepath.Base(path))
		}
	}
	return names
}

// foreignRuntime describes the runtime that the kubelet uses, and makes it the helper's.
func (a *adopter) foreignRuntime(ctx context.Context, s *installation) state.Runtime {
	var config struct {
		Driver string `json:"cgroupDriver"`
	}
	_ = json.Unmarshal(s.KubeletConfig, &config) // without one, the default holds
	found := state.Runtime{Endpoint: s.endpoint, Cgroupfs: config.Driver == "cgroupfs"}
	a.runtime.useSocket(found.Socket())
	var err error
	if found.Name, _, err = a.runtime.version(ctx); err != nil {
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

func (i *inventoryBuilder) identify() *state.Remains {
	client, _ := readCredential(layout.KubeletClientPEM, i.Entries[layout.KubeletClientPEM])
	id, _ := shownIdentity(readLine)
	return &state.Remains{
		Node: strings.TrimPrefix(client.CommonName, "system:node:"), KubeletConfig: i.KubeletConfig, KubeletFlags: i.KubeletFlags,
		ClusterID: id.ClusterID, Generation: id.Generation, Members: id.Joined,
	}
}

// shownIdentity is as much of a host's identity as its servers' certificates and etcd's manifest show. It is certain
// if it has the cluster's ID and a certificate could be read, since one that names no generation is of the first.
func shownIdentity(read func(path string) string) (id state.Identity, certain bool) {
	for _, path := range []string{layout.KubeletCert, layout.PKI + "/apiserver.crt"} {
		groups, readable := pki.GroupsOf([]byte(read(path)))
		if clusterID, generation := state.GenerationIn(groups); generation > id.Generation {
			id.ClusterID, id.Generation = clusterID, generation
		}
		certain = certain || readable
	}
	etcd := ownFlags(release.Etcd, read(layout.Manifest(release.Etcd)))
	id.ClusterID = cmp.Or(etcd.Last("initial-cluster-token"), id.ClusterID)
	id.Address = peerAddress(etcd.Last("initial-advertise-peer-urls"))
	for member := range strings.SplitSeq(etcd.Last("initial-cluster"), ",") {
		if name, peer, _ := strings.Cut(member, "="); peerAddress(peer).IsValid() {
			id.Joined = append(id.Joined, state.Member{Name: name, Address: peerAddress(peer)})
		}
	}
	id.ControlPlane = read(state.EtcdCA.CertPath()) != ""
	return id, certain && id.ClusterID != ""
}

// peerAddress returns the zero value for text that is no member's URL.
func peerAddress(url string) netip.Addr {
	address, _ := netip.ParseAddrPort(strings.TrimPrefix(url, "https://"))
	return address.Addr()
}

// RebuildInventory enters what the host should have, as far as it is there, in one write. It changes no other file.
func (a *adopter) RebuildInventory(ctx context.Context, req wire.RebuildRequest) error {
	l, _ := a.Reconstruct(ctx)
	if l.Entries[layout.CACert].Written.Digest != req.CA {
		return errors.New(layout.CACert + " has changed since the host was observed")
	}
	return a.store.rebuild(l, req)
}

// rebuild completes a reconstructed ledger with what the host should have, and stores it.
// It refuses unless the ledger and its copy are both lost.
func (d *Store) rebuild(l *Inventory, req wire.RebuildRequest) error {
	unlock, err := d.lock()
	if err != nil {
		return err
	}
	defer unlock()
	if _, err := d.Inventory(); !errors.Is(err, errLost) {
		return errors.Join(err, errors.New("this host has not lost its ledger"))
	}
	damaged, err := d.damagedInventories(l)
	for _, path := range damaged {
		err = errors.Join(err, d.SaveCopy(path))
	}
	if err := errors.Join(err, d.enter(l, req)); err != nil {
		return err
	}
	return d.writeInventory(l)
}

// namesBeside lists what in a folder matches none of the patterns.
func namesBeside(dir string, patterns []string) ([]string, error) {
	children, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var names []string
	for _, child := range children {
		matches := func(pattern string) bool {
			matched, _ := filepath.Match(pattern, child.Name()) // a malformed pattern matches nothing
			return matched
		}
		if !slices.ContainsFunc(patterns, matches) {
			names = append(names, child.Name())
		}
	}
	return names, err
}

func (d *Store) enter(l *Inventory, req wire.RebuildRequest) error {
	l.Identity, l.Sysctls, l.Images = &req.Identity, req.Sysctls, req.Images
	for _, dir := range req.Dirs {
		e := Entry{Kind: kindDir, Owner: dir.Owner}
		if dir.Data {
			kept, err := namesBeside(dir.Path, req.Made[dir.Path])
			if err != nil {
				return err
			}
			e.Kind, e.Kept = kindData, kept
		}
		l.Entries[dir.Path] = e
	}
	for _, want := range req.Files {
		present, err := loadFile(want.Path)
		if err != nil {
			return err
		}
		if present == nil {
			continue
		}
		// A hand edit cannot be told from what Slipway wrote for an earlier cluster file. Either may hold a secret.
		differs := describe(*present) != want.File
		if differs {
			if _, err := d.save(*present); err != nil {
				return err
			}
		}
		l.Entries[want.Path] = Entry{Kind: kindFile, Written: describe(*present), Secret: want.Secret || differs}
	}
	for _, cert := range req.Certificates {
		if cert.Form == state.Pair {
			// A file that cannot be read must not keep the host without a ledger.
			_ = l.addExisting(cert.Path, Entry{Kind: kindCert, Form: state.Pair, CA: cert.CA})
			_ = l.addExisting(keyPath(cert.Path), Entry{Kind: kindPart})
		}
	}
	for path, e := range l.Entries {
		if e.Kind == kindCert {
			e.Serial = req.CertificateSerial
			l.Entries[path] = e
		}
	}
	for _, r := range req.Runners {
		l.Processes[r.Name] = ProcessEntry{Runner: r}
	}
	d.findOriginals(l)
	return nil
}

// findOriginals gives each entry the last file that Slipway found at its path and replaced.
func (d *Store) findOriginals(l *Inventory) {
	for _, folder := range glob(filepath.Join(d.records, "saved", "*"+originalSuffix)) { // oldest first
		for path, e := range l.Entries {
			if saved := filepath.Join(folder, path); e.Kind != kindDir && e.Kind != kindData && exists(saved) {
				e.Original = saved
				l.Entries[path] = e
			}
		}
	}
}

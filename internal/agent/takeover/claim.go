package takeover

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/agent/inventory"
	"github.com/slipway-k8s/slipway/internal/agent/systemd"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/migrate/kubeadm"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/pki"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// Claim makes kubeadm's installation Slipway's, in one write of the inventory, and stops nothing. Before that it
// may rewrite key files into Slipway's form, which does not change the keys in them.
func (a *Adopter) Claim(ctx context.Context, req agentapi.ClaimRequest) error {
	s := a.scan(ctx)
	return a.Store.Update(func(inv *inventory.Inventory) error {
		if !inv.UnderKubeadm() {
			return errors.New("this host is not kubeadm's")
		}
		next, rewritten := a.inherit(ctx, s, inv)
		if len(s.Obstacles) > 0 {
			return errors.New(strings.Join(s.Obstacles, "\n"))
		}
		for _, f := range rewritten {
			if state.Digest(f.Content) != req.Identity.Digests[f.Path] {
				return fmt.Errorf("%s is not the one that the cluster has on record", f.Path)
			}
			if err := a.Store.SaveCopy(f.Path); err != nil {
				return err
			}
			if err := hostfs.PlaceFile(f); err != nil {
				return err
			}
		}
		// These files are about to count as Slipway's own, which are replaced without a copy, so one is saved now.
		manifests := lists.Map(slices.Collect(maps.Keys(s.Pods)), layout.Manifest)
		for _, path := range append(manifests, layout.KubeletConfig) {
			if err := a.Store.SaveCopy(path); err != nil {
				return err
			}
		}
		kubelet := next.Processes[release.Kubelet]
		kubelet.Artifact.Version, kubelet.Pinned = req.KubeletVersion, req.Pinned
		next.Identity, next.Processes[release.Kubelet] = &req.Identity, kubelet
		*inv = *next
		return nil
	}, nil)
}

// inventoryBuilder builds an inventory from the files that are on a host.
type inventoryBuilder struct {
	*inventory.Inventory
	*installation
	// rewritten are the keys whose files must change to fit a key set.
	rewritten []agentapi.File
}

// inherit returns the inventory that a claim would write. It adds to the survey's obstacles.
func (a *Adopter) inherit(ctx context.Context, s *installation, inv *inventory.Inventory) (*inventory.Inventory, []agentapi.File) {
	next := *inv
	next.Entries, next.Processes = maps.Clone(inv.Entries), maps.Clone(inv.Processes)
	b := &inventoryBuilder{Inventory: &next, installation: s}
	b.takeKubelet()
	b.takeReleased()
	if s.ControlPlane() {
		b.takeKeys()
		b.takeControlPlane()
	}
	name, version, err := a.Runtime.Version(ctx)
	if err != nil {
		s.obstacle("the container runtime at %s does not answer: %v", s.endpoint, err)
	}
	runner := state.Runner{Name: release.Containerd, Probe: state.Probe{CRI: true}}
	switch _, staged := inv.Processes[release.Containerd]; {
	case staged:
		return b.Inventory, b.rewritten
	case b.Entries[layout.Units+"/containerd.service"].Kind == inventory.KindFile:
		runner.Inherited, runner.Artifact.Version = true, version
		b.takeData(layout.ContainerdData, layout.ContainerdState, layout.CNIData)
		b.take(layout.ContainerdConfig, inventory.Entry{Kind: inventory.KindFile})
	default:
		runner.Probe.Only, b.Runtime = true, state.Runtime{Endpoint: s.endpoint, Name: name}
	}
	b.Processes[runner.Name] = inventory.ProcessEntry{Runner: runner}
	return b.Inventory, b.rewritten
}

// take enters a file as if Slipway had written it, if it is there.
func (b *inventoryBuilder) take(path string, e inventory.Entry) {
	if err := b.AddExisting(path, e); err != nil {
		b.obstacle("%v", err)
	}
}

func (b *inventoryBuilder) takeData(dirs ...string) {
	for _, dir := range lists.Filter(dirs, hostfs.Exists) {
		b.Entries[dir] = inventory.Entry{Kind: inventory.KindData}
	}
}

func (b *inventoryBuilder) takePair(path string, ca state.CA) {
	b.take(path, inventory.Entry{Kind: inventory.KindCert, Form: state.Pair, CA: ca})
	b.take(inventory.KeyPath(path), inventory.Entry{Kind: inventory.KindPart})
}

func (b *inventoryBuilder) takeProcess(r state.Runner) {
	r.Inherited = true
	b.Processes[r.Name] = inventory.ProcessEntry{Runner: r}
}

func localProbe(port int, path string) state.Probe {
	return state.Probe{URL: fmt.Sprintf("http://127.0.0.1:%d%s", port, path)}
}

func (b *inventoryBuilder) takeKubelet() {
	b.takeData(layout.KubeletData, layout.PodLogs, "/var/log/containers")
	b.take(layout.CACert, inventory.Entry{Kind: inventory.KindKey})
	b.take(layout.KubeletConfig, inventory.Entry{Kind: inventory.KindFile})
	b.take(layout.KubeletKubeconfig, inventory.Entry{Kind: inventory.KindFile, Secret: true}) // it may hold a key
	b.take(layout.KubeletClientPEM, inventory.Entry{Kind: inventory.KindCert, Form: state.Rotating, CA: state.ClusterCA})
	b.takePair(layout.KubeletCert, state.ClusterCA)
	b.takeProcess(state.Runner{Name: release.Kubelet, Probe: localProbe(layout.KubeletHealthPort, "/healthz")})
	// kubeadm's own drop-in is listed even if it is missing, since a package may install it at any time.
	b.KubeletDropIns = []string{"10-kubeadm.conf"}
	folders := []string{layout.Units, "/usr/local/lib/systemd/system", "/usr/lib/systemd/system", "/lib/systemd/system"}
	var hidden []string
	for _, folder := range folders {
		hidden = append(hidden, systemd.CommandDropIns([]string{release.Kubelet}, folder)...)
	}
	b.KubeletDropIns = append(b.KubeletDropIns, lists.Map(hidden, filepath.Base)...)
	b.UnitEdits = map[string][]string{}
	for _, folder := range folders {
		hidden = append(hidden, folder+"/kubelet.service", folder+"/kubelet.service.d/"+b.KubeletDropIns[0])
	}
	for _, path := range hidden {
		path, _ = filepath.EvalSymlinks(path) // /lib may be /usr/lib, and what is missing has no edits
		text := hostfs.ReadLine(path)
		isOurs := strings.Contains(text, state.FingerprintVariable+"=")
		if edits := kubeadm.UnusualDirectives(text); edits != nil && !isOurs {
			b.UnitEdits[path] = edits
		}
	}
	b.KubeletDropIns = slices.Compact(slices.Sorted(slices.Values(b.KubeletDropIns)))
}

// takeReleased finds what Slipway left when it released the host.
func (b *inventoryBuilder) takeReleased() {
	for _, path := range hostfs.Glob(layout.Bin+"/*", layout.CNIBin+"/*") {
		if target, _ := os.Readlink(path); strings.HasPrefix(target, layout.Store+"/") {
			b.take(path, inventory.Entry{Kind: inventory.KindFile})
		}
	}
	for _, name := range []string{release.Containerd, release.Kubelet, layout.PodNetworkUnit} {
		unit := name + ".service"
		if !strings.Contains(hostfs.ReadLine(layout.Units+"/"+unit), state.FingerprintVariable+"=") {
			continue
		}
		b.take(layout.Units+"/"+unit, inventory.Entry{Kind: inventory.KindFile})
		b.take(layout.Units+"/multi-user.target.wants/"+unit, inventory.Entry{Kind: inventory.KindFile})
		b.take(layout.Config+"/"+name+".env", inventory.Entry{Kind: inventory.KindFile, Secret: true})
		if name == layout.PodNetworkUnit {
			b.take(layout.Config+"/pod-network.json", inventory.Entry{Kind: inventory.KindFile})
			b.takeProcess(state.Runner{Name: name, Probe: localProbe(layout.PodNetworkHealthPort, "/healthz")})
		}
	}
}

func (b *inventoryBuilder) takeKeys() {
	read := func(path string) []byte {
		content, err := os.ReadFile(path)
		if errors.Is(err, os.ErrNotExist) {
			b.obstacle("%s is missing, and Slipway needs the keys of all three CAs and of service accounts", path)
		} else if err != nil {
			b.obstacle("%v", err)
		} else if target, _ := os.Readlink(path); target != "" {
			b.obstacle("%s is a link; put the file itself there", path)
		}
		b.take(path, inventory.Entry{Kind: inventory.KindKey})
		return content
	}
	read(layout.AccountKey)
	read(layout.AccountPublicKeys)
	for _, ca := range state.CAs() {
		cert, key := read(ca.CertPath()), read(ca.KeyPath())
		if cert == nil || key == nil {
			continue
		}
		if plain, err := pki.AdoptAuthority(cert, key); err != nil {
			b.obstacle("%s: %v", ca.CertPath(), err)
		} else {
			b.rewrite(ca.CertPath(), plain, 0o644)
		}
	}

	const flag = "encryption-provider-config"
	var config []byte
	var err error
	api := b.pods[release.APIServer]
	if api.Flags.Last(flag) != "" {
		config, err = os.ReadFile(api.OnHost(flag))
	}
	if err == nil {
		config, b.Encrypts, err = pki.AdoptEncryption(config)
	}
	if err != nil {
		b.obstacle("the encryption configuration %s cannot be taken over: %v", api.Flags.Last(flag), err)
		return
	}
	b.rewrite(layout.EncryptionConfig, config, 0o600)
}

func (b *inventoryBuilder) rewrite(path string, content []byte, mode uint32) {
	f := agentapi.File{Path: path, Mode: mode, Content: content}
	b.Entries[path] = inventory.Entry{Kind: inventory.KindKey, Written: hostfs.Describe(f)}
	if present, _ := hostfs.LoadFile(path); present == nil || !bytes.Equal(present.Content, content) {
		b.rewritten = append(b.rewritten, f)
	}
}

func (b *inventoryBuilder) takeControlPlane() {
	b.takeData(layout.EtcdData)
	for ca, names := range map[state.CA][]string{
		state.ClusterCA:    {"apiserver", "apiserver-kubelet-client", "controller-manager", "scheduler"},
		state.EtcdCA:       {"apiserver-etcd-client", "etcd/server", "etcd/peer", "etcd/healthcheck-client"},
		state.FrontProxyCA: {"front-proxy-client"},
	} {
		for _, name := range names {
			b.takePair(layout.PKI+"/"+name+".crt", ca)
		}
	}
	for _, name := range []string{"admin", "controller-manager", "scheduler"} {
		b.take(layout.Kubernetes+"/"+name+".conf", inventory.Entry{Kind: inventory.KindCert, Form: state.Kubeconfig, CA: state.ClusterCA})
	}
	// This file is removed when the host leaves the control plane.
	b.take(layout.Kubernetes+"/super-admin.conf", inventory.Entry{Kind: inventory.KindPart})
	for name, pod := range b.pods {
		server := func(flag string, port int, path string) string {
			addr, err := netip.ParseAddr(pod.Flags.Last(flag))
			if err != nil || addr.IsUnspecified() {
				addr = netip.AddrFrom4([4]byte{127, 0, 0, 1})
			}
			return "https://" + netip.AddrPortFrom(addr, uint16(port)).String() + path
		}
		metrics, _, _ := strings.Cut(pod.Flags.Last("listen-metrics-urls"), ",")
		probe := map[string]state.Probe{
			release.Etcd:              {URL: cmp.Or(metrics, localProbe(layout.EtcdMetricsPort, "").URL) + "/health"},
			release.APIServer:         {URL: server("advertise-address", layout.APIServerPort, "/readyz")},
			release.ControllerManager: {URL: server("bind-address", layout.ControllerManagerPort, "/healthz"), SelfSigned: true},
			release.Scheduler:         {URL: server("bind-address", layout.SchedulerPort, "/healthz"), SelfSigned: true},
		}[name]
		b.take(layout.Manifest(name), inventory.Entry{Kind: inventory.KindFile, Secret: len(pod.Env) > 0})
		b.takeProcess(state.Runner{Name: name, Pod: true, Probe: probe, Artifact: release.Artifact{Version: pod.Version()}})
	}
}

//go:build linux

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

	"github.com/slipway-k8s/slipway/internal/kubeadm"
	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/node/hostfs"
	"github.com/slipway-k8s/slipway/internal/node/inventory"
	"github.com/slipway-k8s/slipway/internal/node/systemd"
	"github.com/slipway-k8s/slipway/internal/pki"
	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/wire"
)

// Claim makes kubeadm's installation Slipway's in one write of the ledger, and stops
// nothing. The keys that it rewrites before that mean what they meant.
func (a *Adopter) Claim(ctx context.Context, req wire.ClaimRequest) error {
	s := a.scan(ctx)
	return a.store.Update(func(l *inventory.Inventory) error {
		if !l.UnderKubeadm() {
			return errors.New("this host is not kubeadm's")
		}
		next, rewritten := a.inherit(ctx, s, l)
		if len(s.Obstacles) > 0 {
			return errors.New(strings.Join(s.Obstacles, "\n"))
		}
		for _, f := range rewritten {
			if state.Digest(f.Content) != req.Identity.Digests[f.Path] {
				return fmt.Errorf("%s is not the one that the cluster has on record", f.Path)
			}
			if err := a.store.SaveCopy(f.Path); err != nil {
				return err
			}
			if err := hostfs.PlaceFile(f); err != nil {
				return err
			}
		}
		// These are about to pass for Slipway's own, of which no copy is kept.
		for _, path := range append(manifestsOf(s), layout.KubeletConfig) {
			if err := a.store.SaveCopy(path); err != nil {
				return err
			}
		}
		kubelet := next.Processes[release.Kubelet]
		kubelet.Artifact.Version, kubelet.Pinned = req.KubeletVersion, req.Pinned
		next.Identity, next.Processes[release.Kubelet] = &req.Identity, kubelet
		*l = *next
		return nil
	}, nil)
}

func manifestsOf(s *installation) (paths []string) {
	for name := range s.Pods {
		paths = append(paths, layout.Manifest(name))
	}
	return paths
}

// inventoryBuilder builds the ledger of a host that is claimed.
type inventoryBuilder struct {
	*inventory.Inventory
	*installation
	// rewritten are the keys whose files must change to fit a key set.
	rewritten []wire.File
}

// inherit returns the ledger that a claim would write. It adds to the survey's obstacles.
func (a *Adopter) inherit(ctx context.Context, s *installation, l *inventory.Inventory) (*inventory.Inventory, []wire.File) {
	next := *l
	next.Entries, next.Processes = maps.Clone(l.Entries), maps.Clone(l.Processes)
	i := &inventoryBuilder{Inventory: &next, installation: s}
	i.takeKubelet()
	i.takeReleased()
	if s.ControlPlane() {
		i.takeKeys()
		i.takeControlPlane()
	}
	name, version, err := a.runtime.Version(ctx)
	if err != nil {
		s.obstacle("the container runtime at %s does not answer: %v", s.endpoint, err)
	}
	runner := state.Runner{Name: release.Containerd, Probe: state.Probe{CRI: true}}
	switch _, staged := l.Processes[release.Containerd]; {
	case staged:
		return i.Inventory, i.rewritten
	case i.Entries[layout.Units+"/containerd.service"].Kind == inventory.KindFile:
		runner.Inherited, runner.Artifact.Version = true, version
		i.takeData(layout.ContainerdData, layout.ContainerdState, layout.CNIData)
		i.take(layout.ContainerdConfig, inventory.Entry{Kind: inventory.KindFile})
	default:
		runner.Probe.Only, i.Runtime = true, state.Runtime{Endpoint: s.endpoint, Name: name}
	}
	i.Processes[runner.Name] = inventory.ProcessEntry{Runner: runner}
	return i.Inventory, i.rewritten
}

// take enters a file as if Slipway had written it, if it is there.
func (i *inventoryBuilder) take(path string, e inventory.Entry) {
	if err := i.AddExisting(path, e); err != nil {
		i.obstacle("%v", err)
	}
}

func (i *inventoryBuilder) takeData(dirs ...string) {
	for _, dir := range slices.DeleteFunc(dirs, func(dir string) bool { return !hostfs.Exists(dir) }) {
		i.Entries[dir] = inventory.Entry{Kind: inventory.KindData}
	}
}

func (i *inventoryBuilder) takePair(path string, ca state.CA) {
	i.take(path, inventory.Entry{Kind: inventory.KindCert, Form: state.Pair, CA: ca})
	i.take(inventory.KeyPath(path), inventory.Entry{Kind: inventory.KindPart})
}

func (i *inventoryBuilder) takeProcess(r state.Runner) {
	r.Inherited = true
	i.Processes[r.Name] = inventory.ProcessEntry{Runner: r}
}

func localProbe(port int, path string) state.Probe {
	return state.Probe{URL: fmt.Sprintf("http://127.0.0.1:%d%s", port, path)}
}

func (i *inventoryBuilder) takeKubelet() {
	i.takeData(layout.KubeletData, layout.PodLogs, "/var/log/containers")
	i.take(layout.CACert, inventory.Entry{Kind: inventory.KindKey})
	i.take(layout.KubeletConfig, inventory.Entry{Kind: inventory.KindFile})
	i.take(layout.KubeletKubeconfig, inventory.Entry{Kind: inventory.KindFile, Secret: true}) // it may hold a key
	i.take(layout.KubeletClientPEM, inventory.Entry{Kind: inventory.KindCert, Form: state.Rotating, CA: state.ClusterCA})
	i.takePair(layout.KubeletCert, state.ClusterCA)
	i.takeProcess(state.Runner{Name: release.Kubelet, Probe: localProbe(layout.KubeletHealthPort, "/healthz")})
	// A package may bring the first at any time.
	i.KubeletDropIns = []string{"10-kubeadm.conf"}
	folders := []string{layout.Units, "/usr/local/lib/systemd/system", "/usr/lib/systemd/system", "/lib/systemd/system"}
	var hidden []string
	for _, folder := range folders {
		hidden = append(hidden, systemd.CommandDropIns([]string{release.Kubelet}, folder)...)
	}
	for _, path := range hidden {
		i.KubeletDropIns = append(i.KubeletDropIns, filepath.Base(path))
	}
	i.UnitEdits = map[string][]string{}
	for _, folder := range folders {
		hidden = append(hidden, folder+"/kubelet.service", folder+"/kubelet.service.d/"+i.KubeletDropIns[0])
	}
	for _, path := range hidden {
		path, _ = filepath.EvalSymlinks(path) // /lib may be /usr/lib, and what is missing has no edits
		if text := hostfs.ReadLine(path); !strings.Contains(text, state.FingerprintVariable+"=") && kubeadm.UnusualDirectives(text) != nil {
			i.UnitEdits[path] = kubeadm.UnusualDirectives(text)
		}
	}
	i.KubeletDropIns = slices.Compact(slices.Sorted(slices.Values(i.KubeletDropIns)))
}

// takeReleased finds what Slipway left when it released the host.
func (i *inventoryBuilder) takeReleased() {
	for _, path := range hostfs.Glob(layout.Bin+"/*", layout.CNIBin+"/*") {
		if target, _ := os.Readlink(path); strings.HasPrefix(target, layout.Store+"/") {
			i.take(path, inventory.Entry{Kind: inventory.KindFile})
		}
	}
	for _, name := range []string{release.Containerd, release.Kubelet, layout.PodNetworkUnit} {
		unit := name + ".service"
		if !strings.Contains(hostfs.ReadLine(layout.Units+"/"+unit), state.FingerprintVariable+"=") {
			continue
		}
		i.take(layout.Units+"/"+unit, inventory.Entry{Kind: inventory.KindFile})
		i.take(layout.Units+"/multi-user.target.wants/"+unit, inventory.Entry{Kind: inventory.KindFile})
		i.take(layout.Config+"/"+name+".env", inventory.Entry{Kind: inventory.KindFile, Secret: true})
		if name == layout.PodNetworkUnit {
			i.take(layout.Config+"/pod-network.json", inventory.Entry{Kind: inventory.KindFile})
			i.takeProcess(state.Runner{Name: name, Probe: localProbe(layout.PodNetworkHealthPort, "/healthz")})
		}
	}
}

func (i *inventoryBuilder) takeKeys() {
	read := func(path string) []byte {
		content, err := os.ReadFile(path)
		if errors.Is(err, os.ErrNotExist) {
			i.obstacle("%s is missing, and Slipway needs the keys of all three CAs and of service accounts", path)
		} else if err != nil {
			i.obstacle("%v", err)
		} else if target, _ := os.Readlink(path); target != "" {
			i.obstacle("%s is a link; put the file itself there", path)
		}
		i.take(path, inventory.Entry{Kind: inventory.KindKey})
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
			i.obstacle("%s: %v", ca.CertPath(), err)
		} else {
			i.rewrite(ca.CertPath(), plain, 0o644)
		}
	}

	const flag = "encryption-provider-config"
	var config []byte
	var err error
	api := i.pods[release.APIServer]
	if api.Flags.Last(flag) != "" {
		config, err = os.ReadFile(api.OnHost(flag))
	}
	if err == nil {
		config, i.Encrypts, err = pki.AdoptEncryption(config)
	}
	if err != nil {
		i.obstacle("the encryption configuration %s cannot be taken over: %v", api.Flags.Last(flag), err)
		return
	}
	i.rewrite(layout.EncryptionConfig, config, 0o600)
}

func (i *inventoryBuilder) rewrite(path string, content []byte, mode uint32) {
	f := wire.File{Path: path, Mode: mode, Content: content}
	i.Entries[path] = inventory.Entry{Kind: inventory.KindKey, Written: hostfs.Describe(f)}
	if present, _ := hostfs.LoadFile(path); present == nil || !bytes.Equal(present.Content, content) {
		i.rewritten = append(i.rewritten, f)
	}
}

func (i *inventoryBuilder) takeControlPlane() {
	i.takeData(layout.EtcdData)
	for ca, names := range map[state.CA][]string{
		state.ClusterCA:    {"apiserver", "apiserver-kubelet-client", "controller-manager", "scheduler"},
		state.EtcdCA:       {"apiserver-etcd-client", "etcd/server", "etcd/peer", "etcd/healthcheck-client"},
		state.FrontProxyCA: {"front-proxy-client"},
	} {
		for _, name := range names {
			i.takePair(layout.PKI+"/"+name+".crt", ca)
		}
	}
	for _, name := range []string{"admin", "controller-manager", "scheduler"} {
		i.take(layout.Kubernetes+"/"+name+".conf", inventory.Entry{Kind: inventory.KindCert, Form: state.Kubeconfig, CA: state.ClusterCA})
	}
	i.take(layout.Kubernetes+"/super-admin.conf", inventory.Entry{Kind: inventory.KindPart}) // to go when the host leaves the control plane
	for name, pod := range i.pods {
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
		i.take(layout.Manifest(name), inventory.Entry{Kind: inventory.KindFile, Secret: len(pod.Env) > 0})
		i.takeProcess(state.Runner{Name: name, Pod: true, Probe: probe, Artifact: release.Artifact{Version: pod.Version()}})
	}
}

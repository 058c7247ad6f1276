//go:build e2e

package rig

import (
	"crypto/rand"
	"embed"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"text/template"

	"github.com/klauspost/compress/zstd"
	corev1 "k8s.io/api/core/v1"
	clientcmd "k8s.io/client-go/tools/clientcmd/api/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/artifact/bundle"
	"github.com/slipway-k8s/slipway/internal/model/daemon"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

// OwnSocket is that of the containerd on hosts that are prepared for kubeadm.
const OwnSocket = "/run/theirs/containerd.sock"

const ownBin = "/usr/local/bin/"

//go:embed kubeadm
var kubeadmFiles embed.FS

func (r *Rig) render(name string, data any) string {
	r.Helper()
	var text strings.Builder
	r.NoError(template.Must(template.ParseFS(kubeadmFiles, "kubeadm/"+name)).Execute(&text, data))
	return text.String()
}

// Install copies a program of this machine to the host's PATH.
func (h Host) Install(program string) {
	h.rig.Helper()
	local, err := os.Open(program)
	h.rig.NoError(err)
	defer local.Close()
	h.Run("rm", "-f", ownBin+filepath.Base(program))
	h.put(ownBin+filepath.Base(program), local)
	h.Run("chmod", "755", ownBin+filepath.Base(program))
}

// ctr is the command line that reaches the kubelet's images.
func (h Host) ctr(args ...string) []string {
	if h.Exists(ownBin + "ctr") {
		return append([]string{ownBin + "ctr", "--address", OwnSocket, "-n", "k8s.io"}, args...)
	}
	if h.Exists(DebianSocket) {
		return append([]string{"/opt/slipway/bin/ctr", "--address", DebianSocket, "-n", "k8s.io"}, args...)
	}
	return append([]string{"/opt/slipway/bin/ctr", "-n", "k8s.io"}, args...)
}

// Images lists the references that the host's runtime has, a line each.
func (h Host) Images() string {
	h.rig.Helper()
	return h.Run(h.ctr("images", "list", "--quiet")...)
}

// SwapImage makes a name lead to another of the host's images.
func (h Host) SwapImage(name, other string) {
	h.rig.Helper()
	h.Run(h.ctr("images", "tag", "--force", other, name)...)
}

func (r *Rig) openBundle(version string) *bundle.Bundle {
	r.Helper()
	b, err := bundle.Open(Bundle(version))
	r.NoError(err)
	r.Cleanup(func() { _ = b.Close() })
	return b
}

// GiveKubeadm puts a version of kubeadm on the host, and the images that it asks for.
func (h Host) GiveKubeadm(version string) {
	r := h.rig
	r.Helper()
	h.Install(filepath.Join(Binaries(version), "kubeadm"))
	b := r.openBundle(version)
	for _, a := range b.Artifacts {
		ofControlPlane := !slices.Contains([]string{release.Pause, release.KubeProxy, release.CoreDNS}, a.Name)
		if a.Kind == release.Image && (!ofControlPlane || slices.Contains(r.ControlPlanes(), r.Host(h.Name))) {
			blob, err := b.Blob(a)
			r.NoError(err)
			h.Feed(blob, h.ctr("images", "import", "--local", "-")...).OK()
		}
	}
}

// PrepareForKubeadm gives a blank host what a distribution's packages would.
func (h Host) PrepareForKubeadm(version string) {
	r := h.rig
	r.Helper()
	b := r.openBundle(version)
	for _, a := range b.Artifacts {
		path := ownBin + a.Name
		if slices.Contains(release.CNIPlugins(), a.Name) {
			path = "/opt/cni/bin/" + a.Name
		}
		if a.Kind != release.Binary || a.Name == release.Kubectl {
			continue
		}
		blob, err := b.Blob(a)
		r.NoError(err)
		plain, err := zstd.NewReader(blob)
		r.NoError(err)
		h.put(path, plain)
		plain.Close()
		h.Run("chmod", "755", path)
	}
	pause, _ := b.Artifacts.Find(release.Pause, runtime.GOARCH)
	const units = "/usr/lib/systemd/system/"
	for path, name := range map[string]string{
		"/etc/containerd/config.toml": "containerd.toml", units + "containerd.service": "containerd.service",
		units + "kubelet.service": "kubelet.service", units + "kubelet.service.d/10-kubeadm.conf": "10-kubeadm.conf",
	} {
		h.Write(path, r.render(name, struct{ Socket, Pause string }{OwnSocket, pause.Ref()}))
	}
	h.Write("/etc/default/kubelet", "KUBELET_EXTRA_ARGS=--node-ip="+h.Address+"\n")
	h.Run("mkdir", "-p", "/etc/cni/net.d", "/etc/kubernetes/manifests")
	h.Run("sysctl", "net.ipv4.ip_forward=1", "net.bridge.bridge-nf-call-iptables=1")
	h.Run("systemctl", "enable", "containerd", "kubelet")
	h.Run("systemctl", "start", "containerd")
	h.GiveKubeadm(version)
}

// JoinWithKubeadm has a prepared host join with a new token from a control-plane host.
func (h Host) JoinWithKubeadm(from Host, flags ...string) {
	h.rig.Helper()
	join := strings.Fields(from.Run("kubeadm", "token", "create", "--print-join-command"))
	h.Run(slices.Concat(join, []string{"--cri-socket=unix://" + OwnSocket, "--skip-phases=preflight"}, flags)...)
}

// StartBalancer makes the host an outside balancer for the lab's control plane, on port 6443.
func (h Host) StartBalancer(ca string) {
	h.rig.Helper()
	config := daemon.BalancerConfig{Format: daemon.Format, Listen: h.Address + ":6443", Health: "127.0.0.1:7446", CAFile: Scratch + "/ca.crt"}
	for _, backend := range h.rig.ControlPlanes() {
		config.Backends = append(config.Backends, backend.Address+":6443")
	}
	text, err := json.Marshal(config)
	h.rig.NoError(err)
	h.Write(config.CAFile, ca)
	h.Write(Scratch+"/balancer.json", string(text))
	h.Install(filepath.Join(filepath.Dir(programs.slipway), "slipway-node"))
	h.Run("systemd-run", "--unit=outside-balancer", ownBin+"slipway-node", "balancer", Scratch+"/balancer.json")
}

// BuildWithKubeadm makes a cluster of the lab's hosts behind a balancer, with Secrets
// encrypted by aescbc and a pod network of static routes.
func (r *Rig) BuildWithKubeadm(version string, balancer Host) Kube {
	r.Helper()
	first, hosts, b, parts := r.ControlPlanes()[0], slices.Concat(r.ControlPlanes(), r.Workers()), r.openBundle(version), r.LabFile().Components
	kubelet, err := yaml.Marshal(parts.Kubelet.Config)
	r.NoError(err)
	proxy, err := yaml.JSONToYAML(parts.KubeProxy.Config)
	r.NoError(err)
	keys := make([]byte, 64)
	_, _ = rand.Read(keys) // it never fails
	settings := struct {
		Host                                                                                           Host
		Kubernetes, Endpoint, Socket, CoreDNS, Etcd, Kubelet, KubeProxy, CertificateKey, EncryptionKey string
	}{
		first, version, balancer.Address + ":6443", OwnSocket, b.Artifacts.Version(release.CoreDNS), b.Artifacts.Version(release.Etcd),
		string(kubelet), string(proxy), hex.EncodeToString(keys[:32]), base64.StdEncoding.EncodeToString(keys[32:]),
	}
	for _, h := range hosts {
		h.PrepareForKubeadm(version)
	}
	for _, h := range r.ControlPlanes() {
		h.Write("/etc/kubernetes/enc/keys.yaml", r.render("keys.yaml", settings))
	}
	const config = Scratch + "/init.yaml"
	first.Write(config, r.render("init.yaml", settings))
	first.Run("kubeadm", "init", "phase", "certs", "ca", "--config="+config)
	balancer.StartBalancer(first.Read("/etc/kubernetes/pki/ca.crt"))
	first.Run("kubeadm", "init", "--config="+config, "--upload-certs")
	for _, h := range r.ControlPlanes()[1:] {
		h.JoinWithKubeadm(first, "--control-plane", "--certificate-key="+settings.CertificateKey, "--apiserver-advertise-address="+h.Address)
	}
	for _, h := range r.Workers() {
		h.JoinWithKubeadm(first)
	}
	kube := first.Admin()
	for _, owner := range hosts {
		var node corev1.Node
		r.Eventually("the pod range of "+owner.Name, func() (err error) {
			if node, err = TryGet[corev1.Node](kube, "node", owner.Name); err == nil && node.Spec.PodCIDR == "" {
				err = errors.New("it has none")
			}
			return err
		})
		owner.AddPodNetwork(node.Spec.PodCIDR)
		for _, h := range slices.DeleteFunc(slices.Clone(hosts), func(h Host) bool { return h == owner }) {
			h.Run("ip", "route", "replace", node.Spec.PodCIDR, "via", owner.Address)
		}
	}
	kube.Run("rollout", "status", "--namespace=kube-system", "deployment/coredns", "--timeout="+kube.rig.pace.patience.String())
	return kube
}

// AddPodNetwork gives the host's pods a bridge that is not Slipway's.
func (h Host) AddPodNetwork(podRange string) {
	h.rig.Helper()
	h.Write("/etc/cni/net.d/10-theirs.conflist", h.rig.render("bridge.conflist", podRange))
}

// Admin is kubectl with a copy of the host's admin.conf as it is now, through the lab's port.
func (h Host) Admin() Kube {
	r := h.rig
	r.Helper()
	var config clientcmd.Config
	r.NoError(yaml.Unmarshal([]byte(h.Read("/etc/kubernetes/admin.conf")), &config))
	cluster := &config.Clusters[0].Cluster
	cluster.Server, cluster.TLSServerName = r.LabFile().API.ExternalURL, "kubernetes"
	text, err := yaml.Marshal(config)
	r.NoError(err)
	path := filepath.Join(r.newFolder("kube"), "config")
	r.NoError(os.WriteFile(path, text, 0o600))
	return Kube{config: path, rig: r}
}

// In returns the same user for a later case.
func (k Kube) In(r *Rig) Kube {
	k.rig = r
	return k
}

// Adopt runs adopt through a host with the lab's login and bundles.
func (r *Rig) Adopt(h Host, args ...string) Result {
	r.Helper()
	f := r.LabFile()
	login := f.Node(h).SSH
	flags := []string{
		"adopt", fmt.Sprintf("--host=%s@%s:%d", f.SSH.User, login.Host, login.Port),
		"--ssh-identity=" + f.SSH.IdentityFile, "--ssh-known-hosts=" + f.SSH.KnownHostsFile,
	}
	for _, path := range f.Bundles {
		flags = append(flags, "--bundle="+path)
	}
	return r.Slipway(append(flags, args...)...)
}

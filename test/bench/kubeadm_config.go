//go:build bench

package main

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/netip"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/artifact/bundle"
	"github.com/slipway-k8s/slipway/internal/lab"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

// Where the script puts things on a host.
const (
	kubeadmBin       = "/usr/local/bin"
	kubeadmConfig    = "/etc/kubeadm/config.yaml"
	kubeadmDiscovery = "/etc/kubeadm/discovery.conf"
	kubeadmPatches   = "/etc/kubeadm/patches"
	kubeadmSysctls   = "/etc/sysctl.d/90-kubernetes.conf"
	kubeadmNFTables  = "/etc/kubeadm/masquerade.nft"
)

// kubeadmSettings fill in the templates. They give kubeadm the versions and the
// configuration that Slipway has.
type kubeadmSettings struct {
	Kubernetes, PodCIDR     string
	Etcd, CoreDNS, Pause    release.Artifact
	Endpoint                netip.AddrPort
	Token, CertificateKey   string
	DiscoveryFile, PatchDir string
	// Kubelet and KubeProxy are the lab's own settings, as YAML.
	Kubelet, KubeProxy               string
	RestrictOOMScore, DisableHugeTLB bool
	// APIServerFlag is the zero value in a new cluster.
	APIServerFlag serverFlag
}

func newKubeadmSettings(ctx context.Context, r *rig, b *bundle.Bundle) (kubeadmSettings, error) {
	first := r.lab.Hosts[0]
	s := kubeadmSettings{
		Kubernetes: b.Kubernetes.String(), PodCIDR: "10.244.0.0/16",
		Endpoint: netip.AddrPortFrom(first.Address, layout.APIServerPort),
		Token:    randomHex(3) + "." + randomHex(8), CertificateKey: randomHex(32),
		DiscoveryFile: kubeadmDiscovery, PatchDir: kubeadmPatches,
	}
	if missing := b.Artifacts.Missing(runtime.GOARCH); len(missing) > 0 {
		return s, fmt.Errorf("%s lacks %s", b.Path, strings.Join(missing, ", "))
	}
	s.Etcd, s.CoreDNS, s.Pause = artifact(b, release.Etcd), artifact(b, release.CoreDNS), artifact(b, release.Pause)
	kubelet, err := yaml.JSONToYAML(r.cluster.Components.Kubelet.Config)
	if err != nil {
		return s, err
	}
	kubeProxy, err := yaml.JSONToYAML(r.cluster.Components.KubeProxy.Config)
	if err != nil {
		return s, err
	}
	s.Kubelet, s.KubeProxy = string(kubelet), string(kubeProxy)
	return s, s.fitContainerd(ctx, r, first)
}

// fitContainerd turns off what the hosts cannot do, by the facts that Slipway goes by.
func (s *kubeadmSettings) fitContainerd(ctx context.Context, r *rig, h lab.Host) error {
	status, err := r.exec(ctx, h, nil, "cat", "/proc/1/status")
	if err != nil {
		return err
	}
	capabilities, err := strconv.ParseUint(procField(status, "CapBnd"), 16, 64)
	if err != nil {
		return err
	}
	s.RestrictOOMScore = capabilities&(1<<unix.CAP_SYS_RESOURCE) == 0
	// On cgroup v1 a controller is a folder; on v2, a word in a file.
	controllers, err := r.exec(ctx, h, nil, "ls", "/sys/fs/cgroup")
	if strings.Contains(controllers, "cgroup.controllers") {
		controllers, err = r.exec(ctx, h, nil, "cat", "/sys/fs/cgroup/cgroup.controllers")
	}
	s.DisableHugeTLB = !strings.Contains(controllers, "hugetlb")
	return err
}

func randomHex(bytes int) string {
	random := make([]byte, bytes)
	_, _ = rand.Read(random) // it never fails
	return hex.EncodeToString(random)
}

// hostFiles is a tar archive with all of a host's configuration.
func (s kubeadmSettings) hostFiles(h lab.Host) (*bytes.Buffer, error) {
	type placement struct{ path, template string }
	placements := []placement{
		{layout.ContainerdConfig, "containerd.toml"},
		{layout.Units + "/containerd.service", "containerd.service"},
		{layout.Units + "/kubelet.service", "kubelet.service"},
		{kubeadmSysctls, "sysctl.conf"},
		{kubeadmNFTables, "masquerade.nft"},
	}
	if h.Address == s.Endpoint.Addr() {
		placements = append(placements, placement{kubeadmConfig, "init.yaml"}, placement{kubeadmPatches + "/corednsdeployment.yaml", "coredns-patch.yaml"})
	} else {
		placements = append(placements, placement{kubeadmConfig, "join.yaml"})
	}
	data := struct {
		kubeadmSettings
		Host         lab.Host
		ControlPlane bool
	}{s, h, isControlPlane(h)}

	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	// containerd and the kubelet watch the last two, if they exist when they start.
	for _, dir := range []string{layout.CNIBin, layout.CNIConfigDir, layout.Manifests} {
		if err := archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: dir[1:], Mode: 0o755}); err != nil {
			return nil, err
		}
	}
	for _, p := range placements {
		content, err := render(p.template, data)
		if err != nil {
			return nil, err
		}
		header := &tar.Header{Name: p.path[1:], Mode: 0o644, Size: int64(len(content))}
		if p.path == kubeadmConfig {
			header.Mode = 0o600
		}
		if err := archive.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := archive.Write(content); err != nil {
			return nil, err
		}
	}
	return &packed, archive.Close()
}

// discovery is the kubeconfig with which a host finds and trusts the cluster.
func (s kubeadmSettings) discovery(ca []byte) ([]byte, error) {
	return render("discovery.conf", struct {
		kubeadmSettings
		CA string
	}{s, base64.StdEncoding.EncodeToString(ca)})
}

package bundle

import (
	"slices"

	"github.com/slipway-k8s/slipway/internal/model/release"
)

// image lays out an artifact with the paths and the user of upstream's
// official image, so that one pod spec runs on either. It has no default command
// where upstream's is a wrapper, or differs between releases.
func (s *Source) image(a release.Artifact) Image {
	img := Image{Ref: a.Ref(), Arch: a.Arch}
	var libraries, programs []File
	add := func(name, dir string) string {
		p := s.programs[name]
		libraries = slices.Concat(libraries, p.runtime)
		// A program with this capability does not start in a pod that drops it.
		bindsLowPorts := name == release.CoreDNS || name == release.APIServer
		programs = append(programs, File{Path: dir + name, Source: p.file, BindsLowPorts: bindsLowPorts})
		return dir + name
	}

	const bin = "/usr/local/bin/"
	switch a.Name {
	case release.Pause:
		img.Entrypoint, img.User = []string{add(a.Name, "/")}, "65535:65535"
	case release.CoreDNS:
		img.Entrypoint, img.User = []string{add(a.Name, "/")}, "nonroot:nonroot"
	case release.Etcd:
		add(a.Name, bin)
		add(etcdctl, bin)
	case release.KubeProxy:
		add(a.Name, bin)
		add(nft, "/usr/sbin/")
		libraries = slices.Concat(libraries, s.iptables, s.ipvs)
	default:
		add(a.Name, bin)
	}
	img.Layers = [][]File{libraries, programs}
	return img
}

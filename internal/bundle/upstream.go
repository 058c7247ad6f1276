package bundle

import (
	"slices"

	"github.com/slipway-k8s/slipway/internal/release"
)

// image lays out an artifact with the paths and the user of upstream's
// official image, so that one pod spec runs on either.
func (s *Source) image(a release.Artifact) Image {
	img := Image{Ref: a.Ref(), Arch: a.Arch}
	var libraries, programs []File
	add := func(name, dir string) string {
		p := s.programs[name]
		libraries = slices.Concat(libraries, p.runtime)
		// CoreDNS serves port 53 without being root.
		programs = append(programs, File{Path: dir + name, Source: p.file, BindsLowPorts: name == release.CoreDNS})
		return dir + name
	}

	const bin = "/usr/local/bin/"
	switch a.Name {
	case release.Pause:
		img.Entrypoint, img.User = []string{add(a.Name, "/")}, "65535:65535"
	case release.CoreDNS:
		img.Entrypoint, img.User = []string{add(a.Name, "/")}, "65532:65532"
	case release.Etcd:
		img.Cmd = []string{add(a.Name, bin)}
		add(etcdctl, bin)
	case release.KubeProxy:
		img.Cmd = []string{add(a.Name, bin)}
		add(nft, "/usr/sbin/")
	default:
		img.Cmd = []string{add(a.Name, bin)}
	}
	img.Layers = [][]File{libraries, programs}
	return img
}

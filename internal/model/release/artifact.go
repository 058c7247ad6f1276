package release

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
)

// Kind tells a program that runs on the host from a container image.
type Kind string

// The kinds of artifact.
const (
	Binary Kind = "binary"
	Image  Kind = "image"
	// Chart is an add-on's. It stays on the workstation.
	Chart Kind = "chart"
)

// Names of binaries.
const (
	Kubelet        = "kubelet"
	Kubectl        = "kubectl"
	Containerd     = "containerd"
	ContainerdShim = "containerd-shim-runc-v2"
	Ctr            = "ctr"
	Runc           = "runc"
)

// Names of images.
const (
	APIServer         = "kube-apiserver"
	ControllerManager = "kube-controller-manager"
	Scheduler         = "kube-scheduler"
	KubeProxy         = "kube-proxy"
	Etcd              = "etcd"
	CoreDNS           = "coredns"
	Pause             = "pause"
)

// StaticPods are the control plane's, each after those that it needs.
func StaticPods() []string { return []string{Etcd, APIServer, ControllerManager, Scheduler} }

// CNIPlugins are the binaries that the built-in pod network needs.
func CNIPlugins() []string { return []string{"bridge", "host-local", "loopback", "portmap"} }

// Binaries lists every binary of a complete release.
func Binaries() []string {
	return append([]string{Kubelet, Kubectl, Containerd, ContainerdShim, Ctr, Runc}, CNIPlugins()...)
}

// Images lists every image of a complete release.
func Images() []string {
	return []string{APIServer, ControllerManager, Scheduler, KubeProxy, Etcd, CoreDNS, Pause}
}

// Artifact describes one binary or image for one architecture.
type Artifact struct {
	Kind Kind   `json:"kind"`
	Name string `json:"name"`
	// Version has no leading v.
	Version string `json:"version"`
	// Arch is a GOARCH value.
	Arch string `json:"arch"`
	// Digest is the hex SHA-256 of a binary's plain bytes, or of an image's
	// config, which is the ID that a container runtime reports for it.
	Digest string `json:"digest"`
	// Size is the length of a binary's plain bytes, and zero for an image.
	Size int64 `json:"size,omitempty"`
	// Blob is what travels: a zstd stream for a binary, an OCI archive for an image.
	// For an image in a registry it has the digest there, and the size of the layers.
	Blob Blob `json:"blob"`
	// Reference is the full name of a chart, or of an image that is no part of a release.
	Reference string `json:"reference,omitempty"`
}

// Item names what an artifact is, whatever its bytes.
func (a Artifact) Item() string {
	switch {
	case a.Kind == Chart:
		return "chart " + a.Reference
	case a.Reference != "":
		return "image " + a.Reference + " for " + a.Arch
	}
	return string(a.Kind) + " " + a.Name + " " + a.Version + " for " + a.Arch
}

// SameContent says whether both are the same to a host, however they are packed.
func (a Artifact) SameContent(b Artifact) bool {
	b.Blob = a.Blob
	return a == b
}

// NamedImage returns a blank artifact for an image that is no part of a release.
func NamedImage(fullName, arch string) Artifact {
	name := path.Base(fullName)
	if i := strings.IndexAny(name, ":@"); i >= 0 {
		name = name[:i]
	}
	return Artifact{Kind: Image, Name: name, Arch: arch, Reference: fullName}
}

// Blob identifies stored bytes.
type Blob struct {
	// Digest is their hex SHA-256.
	Digest string `json:"digest"`
	Size   int64  `json:"size"`
}

// ImageRepository is where upstream publishes its images.
const ImageRepository = "registry.k8s.io"

// Ref is the name under which upstream publishes the image.
func (a Artifact) Ref() string {
	if a.Reference != "" {
		return a.Reference
	}
	version := strings.TrimPrefix(a.Version, "v")
	switch a.Name {
	case Etcd:
		return ImageRepository + "/etcd:" + version + "-0"
	case Pause:
		return ImageRepository + "/pause:" + version
	case CoreDNS:
		return ImageRepository + "/coredns/coredns:v" + version
	default:
		return ImageRepository + "/" + a.Name + ":v" + version
	}
}

// IsPart says whether an image's name is that of some version of a part of a release.
func IsPart(image string) bool {
	return slices.ContainsFunc(Images(), func(name string) bool {
		repository, _, _ := strings.Cut(Artifact{Name: name}.Ref(), ":")
		return strings.HasPrefix(image, repository+":")
	})
}

// Set is the artifacts of one Kubernetes version.
type Set []Artifact

// Find returns the artifact of that name for an architecture.
func (s Set) Find(name, arch string) (Artifact, bool) {
	for _, a := range s {
		if a.Name == name && a.Arch == arch {
			return a, true
		}
	}
	return Artifact{}, false
}

// Missing names what a complete release for arch has and s lacks.
func (s Set) Missing(arch string) []string {
	var missing []string
	for _, name := range append(Binaries(), Images()...) {
		if _, ok := s.Find(name, arch); !ok {
			missing = append(missing, name)
		}
	}
	return missing
}

// Version returns that of the named artifact, or "".
func (s Set) Version(name string) string {
	return lists.Find(s, func(a Artifact) bool { return a.Name == name }).Version
}

// Only returns the artifacts with one of the names.
func (s Set) Only(names ...string) Set {
	var found Set
	for _, a := range s {
		if slices.Contains(names, a.Name) {
			found = append(found, a)
		}
	}
	return found
}

// With returns a sorted copy in which the others replace their namesakes.
func (s Set) With(others Set) Set {
	set := append(lists.Without(s, func(a Artifact) bool { return others.Version(a.Name) != "" }), others...)
	slices.SortFunc(set, func(a, b Artifact) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Arch, b.Arch)) })
	return set
}

// filledFrom appends the others, except those that the set has a namesake of for their architecture.
func (s Set) filledFrom(others Set) Set {
	for _, a := range others {
		if _, have := s.Find(a.Name, a.Arch); !have {
			s = append(s, a)
		}
	}
	return s
}

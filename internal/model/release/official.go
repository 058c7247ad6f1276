package release

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// The versions here are the newest patch releases. A cluster keeps those that it has
// until its own version changes, so any may be raised.
const (
	defaultContainerd = "2.3.9"
	defaultRunc       = "1.4.5"
	defaultCNIPlugins = "1.9.1"
)

// newestEtcd has the newest patch release of each minor of etcd.
var newestEtcd = map[int]string{5: "3.5.37", 6: "3.6.18", 7: "3.7.5"}

// companions are what comes with a Kubernetes minor.
type companions struct {
	// patch is the minor's newest release, which an upgrade passes through on its way to a later minor.
	patch     int
	etcdMinor int
	// coreDNS and pause are kubeadm's, since upstream's registry is known to have those.
	coreDNS, pause string
}

var defaults = map[int]companions{
	33: {13, 5, "1.12.0", "3.10"},
	34: {13, 6, "1.12.1", "3.10.1"},
	35: {12, 6, "1.13.1", "3.10.1"},
	36: {8, 6, "1.14.2", "3.10.2"},
	37: {4, 7, "1.14.6", "3.10.2"},
}

// Newest returns the latest Kubernetes release that Slipway knows of.
func Newest() Version { return NewestOf(NewestMinor()) }

// NewestOf returns the latest release of a supported minor.
func NewestOf(minor int) Version { return Version{1, minor, defaults[minor].patch} }

func containerdPrograms() []string { return []string{Containerd, ContainerdShim, Ctr} }

// Default returns the version of an artifact that comes with a supported Kubernetes.
func (v Version) Default(name string) string {
	switch with := defaults[v.Minor]; {
	case name == Etcd:
		return newestEtcd[with.etcdMinor]
	case name == CoreDNS:
		return with.coreDNS
	case name == Pause:
		return with.pause
	case name == Runc:
		return defaultRunc
	case slices.Contains(containerdPrograms(), name):
		return defaultContainerd
	case slices.Contains(CNIPlugins(), name):
		return defaultCNIPlugins
	}
	return strings.TrimPrefix(v.String(), "v")
}

// Sites are where upstream publishes, or mirrors with the same layout. An empty one is upstream's own.
type Sites struct{ Kubernetes, GitHub, Images string }

// File is a download of upstream's.
type File struct {
	URL string
	// Checksums is the URL of the file that has its SHA-256.
	Checksums string
	// Members are the programs to take from a gzipped tar archive. Without any, the file is the program.
	Members []string
}

// Etcdctl comes with etcd, and is no artifact of its own.
const Etcdctl = "etcdctl"

// File returns the download that has a program. Any name that is not another project's is taken for Kubernetes'.
func (s Sites) File(name, version, arch string) File {
	github := func(project string) string {
		return fmt.Sprintf("%s/%s/releases/download/v%s/", cmp.Or(s.GitHub, "https://github.com"), project, version)
	}
	switch {
	case slices.Contains(containerdPrograms(), name):
		url := github("containerd/containerd") + fmt.Sprintf("containerd-static-%s-linux-%s.tar.gz", version, arch)
		return File{url, url + ".sha256sum", containerdPrograms()}
	case slices.Contains(CNIPlugins(), name):
		url := github("containernetworking/plugins") + fmt.Sprintf("cni-plugins-linux-%s-v%s.tgz", arch, version)
		return File{url, url + ".sha256", CNIPlugins()}
	case name == Runc:
		folder := github("opencontainers/runc")
		return File{URL: folder + "runc." + arch, Checksums: folder + "runc.sha256sum"}
	case name == Etcd || name == Etcdctl:
		folder := github("etcd-io/etcd")
		return File{folder + fmt.Sprintf("etcd-v%s-linux-%s.tar.gz", version, arch), folder + "SHA256SUMS", []string{Etcd, Etcdctl}}
	}
	url := fmt.Sprintf("%s/release/v%s/bin/linux/%s/%s", cmp.Or(s.Kubernetes, "https://dl.k8s.io"), version, arch, name)
	return File{URL: url, Checksums: url + ".sha256"}
}

// Image returns the references under which an image may be found, the likeliest first.
func (s Sites) Image(a Artifact) []string {
	if s.Images == "" || a.Reference != "" {
		return []string{a.Ref()}
	}
	ref := s.Images + strings.TrimPrefix(a.Ref(), ImageRepository)
	if a.Name == CoreDNS { // a mirror that was filled for kubeadm has it one level up
		return []string{ref, s.Images + "/coredns:v" + a.Version}
	}
	return []string{ref}
}

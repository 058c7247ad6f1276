package resolvetest

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Sum is the hex SHA-256.
func Sum(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

// Tar returns an archive of the files, by their names. Writing to memory cannot fail.
func Tar(files map[string][]byte) []byte {
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		_ = archive.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(files[name]))})
		_, _ = archive.Write(files[name])
	}
	_ = archive.Close()
	return out.Bytes()
}

// Gzip compresses, with little effort.
func Gzip(plain []byte) []byte {
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, gzip.HuffmanOnly) // the level is valid
	_, _ = w.Write(plain)
	_ = w.Close()
	return out.Bytes()
}

// Release is the versions of what is published together.
type Release struct{ Kubernetes, Etcd, CoreDNS, Pause, Containerd, Runc, CNI string }

// The releases that come with two versions of Kubernetes by default.
var (
	V133 = Release{"1.33.4", "3.5.37", "1.12.0", "3.10", "2.3.9", "1.4.5", "1.9.1"}
	V134 = Release{"1.34.3", "3.6.18", "1.12.1", "3.10.1", "2.3.9", "1.4.5", "1.9.1"}
)

// Image is a config and plain layers.
type Image struct {
	Config []byte
	Layers [][]byte
}

// Builds returns the programs and images for an architecture.
type Builds interface {
	Program(name, arch string) []byte
	Image(name, arch string) Image
}

// Fake builds are a few bytes, which differ by this label, the name and the architecture.
type Fake string

// Program implements Builds.
func (f Fake) Program(name, arch string) []byte {
	return bytes.Repeat(fmt.Appendf(nil, "%s %s for %s\n", name, f, arch), 40)
}

// Image implements Builds.
func (f Fake) Image(name, arch string) Image {
	layer := Tar(map[string][]byte{name: f.Program(name, arch)})
	return Image{fmt.Appendf(nil, `{"os":"linux","architecture":%q,"rootfs":{"type":"layers","diff_ids":["sha256:%s"]}}`, arch, Sum(layer)), [][]byte{layer}}
}

// Arches are those that everything is published for. A client that takes the first gets the wrong one.
var Arches = []string{"arm64", "amd64"}

// Publish lays a release out as upstream does. The images are under the repository k8s.
func (s *Site) Publish(r Release, builds Builds) {
	var runcSums string
	for _, arch := range Arches {
		for _, name := range []string{"kubelet", "kubectl"} {
			file, program := "/k8s/release/v"+r.Kubernetes+"/bin/linux/"+arch+"/"+name, builds.Program(name, arch)
			s.Put(file, program)
			s.Put(file+".sha256", []byte(Sum(program)))
		}
		file := github("containerd/containerd", r.Containerd) + "containerd-static-" + r.Containerd + "-linux-" + arch + ".tar.gz"
		s.Put(file+".sha256sum", s.putArchive(file, builds, arch, "bin/containerd", "bin/containerd-shim-runc-v2", "bin/ctr"))
		file = github("containernetworking/plugins", r.CNI) + "cni-plugins-linux-" + arch + "-v" + r.CNI + ".tgz"
		s.Put(file+".sha256", s.putArchive(file, builds, arch, "./bridge", "./host-local", "./loopback", "./portmap"))
		s.Put(github("opencontainers/runc", r.Runc)+"runc."+arch, builds.Program("runc", arch))
		runcSums += Sum(builds.Program("runc", arch)) + "  runc." + arch + "\n"
	}
	s.Put(github("opencontainers/runc", r.Runc)+"runc.sha256sum",
		[]byte("-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA512\n\n"+runcSums+"-----BEGIN PGP SIGNATURE-----\n\nAAAA\n-----END PGP SIGNATURE-----\n"))
	tags := map[string]string{"etcd": r.Etcd + "-0", "coredns/coredns": "v" + r.CoreDNS, "pause": r.Pause}
	for _, name := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy"} {
		tags[name] = "v" + r.Kubernetes
	}
	for repository, tag := range tags {
		s.PublishImage("k8s/"+repository, tag, builds, Arches...)
	}
}

// PublishEtcd lays out etcd's own release, for which there is then no image.
func (s *Site) PublishEtcd(version string, builds Builds) {
	var sums []byte
	for _, arch := range Arches {
		name := "etcd-v" + version + "-linux-" + arch
		sums = append(sums, s.putArchive(github("etcd-io/etcd", version)+name+".tar.gz", builds, arch, name+"/etcd", name+"/etcdctl")...)
	}
	s.Put(github("etcd-io/etcd", version)+"SHA256SUMS", sums)
}

func github(project, version string) string {
	return "/github/" + project + "/releases/download/v" + version + "/"
}

// putArchive returns the archive's line of sha256sum. One that is there already stays.
func (s *Site) putArchive(file string, builds Builds, arch string, members ...string) []byte {
	if s.Get(file) == nil {
		files := map[string][]byte{"LICENSE": []byte("text")}
		for _, member := range members {
			files[member] = builds.Program(path.Base(member), arch)
		}
		s.Put(file, Gzip(Tar(files)))
	}
	return []byte(Sum(s.Get(file)) + "  " + path.Base(file) + "\n")
}

// PublishImage puts an index of the architectures under a tag, in Docker's media types
// as upstream has them. It returns the index's digest.
func (s *Site) PublishImage(repository, tag string, builds Builds, arches ...string) string {
	index := v1.IndexManifest{SchemaVersion: 2, MediaType: types.DockerManifestList}
	for _, arch := range arches {
		image := builds.Image(path.Base(repository), arch)
		manifest := v1.Manifest{SchemaVersion: 2, MediaType: types.DockerManifestSchema2, Config: s.putBlob(repository, types.DockerConfigJSON, image.Config)}
		for _, layer := range image.Layers {
			manifest.Layers = append(manifest.Layers, s.putBlob(repository, types.DockerLayer, Gzip(layer)))
		}
		entry := putManifest(s, repository, "", manifest.MediaType, manifest)
		entry.Platform = &v1.Platform{OS: "linux", Architecture: arch}
		index.Manifests = append(index.Manifests, entry)
	}
	return putManifest(s, repository, tag, index.MediaType, index).Digest.String()
}

// Layer returns the path of an image's last layer.
func Layer(repository string, image Image) string {
	return "/v2/" + repository + "/blobs/sha256:" + Sum(Gzip(image.Layers[len(image.Layers)-1]))
}

// PublishChart puts a chart in the chart repository /charts, alone, and in the registry under charts.
func (s *Site) PublishChart(name, version string, archive []byte) {
	file := name + "-" + version + ".tgz"
	s.Put("/charts/packages/"+file, archive)
	s.Put("/charts/index.yaml", fmt.Appendf(nil, "apiVersion: v1\nentries:\n  %s:\n  - {version: 0.0.1, urls: [old.tgz]}\n  - {version: %s, digest: %q, urls: [packages/%s]}\n",
		name, version, Sum(archive), file))
	repository := "charts/" + name
	putManifest(s, repository, strings.ReplaceAll(version, "+", "_"), types.OCIManifestSchema1, v1.Manifest{
		SchemaVersion: 2, Config: s.putBlob(repository, "application/vnd.cncf.helm.config.v1+json", []byte("{}")),
		Layers: []v1.Descriptor{s.putBlob(repository, "application/vnd.cncf.helm.chart.content.v1.tar+gzip", archive)},
	})
}

func describe(mediaType types.MediaType, content []byte) v1.Descriptor {
	return v1.Descriptor{MediaType: mediaType, Size: int64(len(content)), Digest: v1.Hash{Algorithm: "sha256", Hex: Sum(content)}}
}

func (s *Site) putBlob(repository string, mediaType types.MediaType, content []byte) v1.Descriptor {
	d := describe(mediaType, content)
	s.Put("/v2/"+repository+"/blobs/"+d.Digest.String(), content)
	return d
}

func putManifest[T v1.Manifest | v1.IndexManifest](s *Site, repository, tag string, mediaType types.MediaType, document T) v1.Descriptor {
	content, _ := json.Marshal(document) // these types always encode
	d := describe(mediaType, content)
	for _, identifier := range []string{tag, d.Digest.String()} {
		s.put("/v2/"+repository+"/manifests/"+identifier, resource{content, string(mediaType)})
	}
	return d
}

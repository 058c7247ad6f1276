//go:build e2e

package rig

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"runtime"

	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/klauspost/compress/zstd"

	"github.com/slipway-k8s/slipway/internal/artifact/bundle"
	"github.com/slipway-k8s/slipway/internal/lab"
	"github.com/slipway-k8s/slipway/test/fakes/resolvetest"
)

// Artifacts is the key artifacts.
type Artifacts struct {
	Mirrors         Mirrors      `json:"mirrors,omitzero"`
	ImageRepository string       `json:"imageRepository,omitzero"`
	Credentials     []Credential `json:"credentials,omitzero"`
	CACert          string       `json:"caCert,omitzero"`
	Delivery        string       `json:"delivery,omitzero"`
	LockFile        string       `json:"lockFile,omitzero"`
}

// Mirrors is the key artifacts.mirrors.
type Mirrors struct {
	Kubernetes string `json:"kubernetes,omitzero"`
	GitHub     string `json:"github,omitzero"`
}

// Credential is an entry of artifacts.credentials.
type Credential struct {
	Name     string `json:"name"`
	Username string `json:"username"`
	Password Value  `json:"password"`
}

// HTTPProxy is the key httpProxy.
type HTTPProxy struct {
	URL      string `json:"url"`
	Username string `json:"username,omitzero"`
	Password Value  `json:"password,omitzero"`
}

// OldEtcd is a release that needs a step on its way to the next minor.
const OldEtcd = "3.5.24"

// StartUpstream serves Previous and Kubernetes as upstream would, made of the lab's
// programs, and has the cluster file take them from there in place of bundles.
// Previous's own etcd has no image there, and OldEtcd has one.
func (r *Rig) StartUpstream() *resolvetest.Site {
	r.Helper()
	site := resolvetest.Start(r.T)
	previous := resolvetest.V133
	previous.Etcd = OldEtcd
	site.Publish(previous, r.Builds(Previous))
	site.Publish(resolvetest.V134, r.Builds(Kubernetes))
	site.PublishEtcd(resolvetest.V133.Etcd, r.Builds(Previous))
	r.WriteFile("upstream-ca.pem", site.CA)
	r.WriteFile("upstream-password", resolvetest.Password)
	r.Edit(func(f *File) {
		f.Bundles, f.Artifacts = nil, Artifacts{
			Mirrors: Mirrors{site.URL + "/k8s", site.URL + "/github"}, ImageRepository: site.Host + "/k8s", CACert: "upstream-ca.pem",
			Credentials: []Credential{{site.Host, resolvetest.User, Value{File: "upstream-password"}}},
		}
	})
	return site
}

// WithEmptyCache returns a rig whose Slipway has downloaded nothing.
func (r *Rig) WithEmptyCache() *Rig { return r.WithEnv("SLIPWAY_CACHE=" + r.newFolder("cache")) }

// Forward lets the host reach a port of this machine's loopback at the same address, through its sshd.
func (r *Rig) Forward(h Host, address string) {
	r.Helper()
	forward := r.command(r.Context(), "ssh", "-F", r.lab.Path(lab.SSHConfigFile), "-N", "-R", address+":"+address, h.Name)
	r.NoError(forward.Start())
	r.Cleanup(func() { _ = forward.Wait() }) // the end of the test's context kills it
	r.Eventually(h.Name+" to reach "+address, func() error {
		return h.Try("sh", "-c", `ss --no-header --listening --tcp src "$1" | grep -q .`, "-", address).Err()
	})
}

// AgentSize is that of the program which is uploaded to each host.
func (r *Rig) AgentSize() int64 {
	r.Helper()
	info, err := os.Stat(filepath.Join(filepath.Dir(programs.slipway), "slipway-node"))
	r.NoError(err)
	return info.Size()
}

// ImageLabels lists the runtime's images with their labels, a line each.
func (h Host) ImageLabels() string {
	h.rig.Helper()
	return h.Run(h.ctr("images", "list")...)
}

// labBuilds are real for this machine's architecture, and a few bytes for any other.
type labBuilds struct {
	rig     *Rig
	version string
}

// Builds returns the lab's programs and images of a version. Any other image is the workload's.
func (r *Rig) Builds(version string) resolvetest.Builds { return labBuilds{r, version} }

func (b labBuilds) Program(name, arch string) []byte {
	if arch != runtime.GOARCH {
		return resolvetest.Fake(b.version).Program(name, arch)
	}
	program, err := os.ReadFile(filepath.Join(Binaries(b.version), name))
	b.rig.NoError(err)
	return program
}

func (b labBuilds) Image(name, arch string) (image resolvetest.Image) {
	if arch != runtime.GOARCH {
		return resolvetest.Fake(b.version).Image(name, arch)
	}
	workload, err := os.ReadFile(programs.workload)
	b.rig.NoError(err)
	archive, source := io.NewSectionReader(bytes.NewReader(workload), 0, int64(len(workload))), b.rig.openBundle(b.version)
	a, isPart := source.Artifacts.Find(name, arch)
	if isPart {
		archive, err = source.Blob(a)
		b.rig.NoError(err)
	}
	layout, err := bundle.ReadLayout(archive)
	b.rig.NoError(err)
	for i, d := range layout.Blobs {
		blob, err := layout.Open(d)
		b.rig.NoError(err)
		if i == 0 {
			image.Config, err = io.ReadAll(blob)
		} else {
			var layer []byte
			layer, err = decompress(blob, d.MediaType)
			image.Layers = append(image.Layers, layer)
		}
		b.rig.NoError(err)
	}
	if !isPart { // each name gets an ID of its own
		image.Config = append([]byte(`{"author":"`+name+`",`), image.Config[1:]...)
	}
	return image
}

func decompress(blob io.Reader, mediaType types.MediaType) ([]byte, error) {
	if mediaType != types.OCILayerZStd { // the lab has upstream's own images
		plain, err := gzip.NewReader(blob)
		if err != nil {
			return nil, err
		}
		return io.ReadAll(plain)
	}
	plain, err := zstd.NewReader(blob)
	if err != nil {
		return nil, err
	}
	defer plain.Close()
	return io.ReadAll(plain)
}

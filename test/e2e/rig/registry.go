//go:build e2e

package rig

import (
	"archive/tar"
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"regexp"
	goruntime "runtime"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-k8s/slipway/internal/artifact/bundle"
	"github.com/slipway-k8s/slipway/internal/lab"
)

// RegistryHost is the name under which hosts reach a registry.
const RegistryHost = "mirror.test:5000"

// registry serves images by their repository's last name, whatever the tag.
type registry struct {
	user, password string
	blobs          map[string][]byte
	manifests      map[string]v1.Descriptor
}

// StartRegistry serves the images workload and kubelet over TLS, to one user, until the test ends. The
// hosts reach it through a port that their sshd forwards. It returns the PEM of the registry's CA.
func (r *Rig) StartRegistry(user, password string, hosts ...Host) string {
	r.Helper()
	images := &registry{user, password, map[string][]byte{}, map[string]v1.Descriptor{}}
	workload, err := os.ReadFile(programs.workload)
	r.NoError(err)
	images.add(r, "workload", workload)
	images.add(r, "kubelet", r.kubeletImage())

	name, port, _ := strings.Cut(RegistryHost, ":")
	ca := r.issue(caTemplate("registry"), nil)
	leaf := r.issue(&x509.Certificate{DNSNames: []string{name}}, &ca)
	server := httptest.NewUnstartedServer(images)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{leaf.cert.Raw}, PrivateKey: leaf.key}}}
	server.StartTLS()
	r.Cleanup(server.Close)
	for _, h := range hosts {
		h.Write("/etc/hosts", h.Read("/etc/hosts")+"127.0.0.1 "+name+"\n")
		forward := r.command(r.Context(), "ssh", "-F", r.lab.Path(lab.SSHConfigFile), "-N", "-R", "127.0.0.1:"+port+":"+server.Listener.Addr().String(), h.Name)
		r.NoError(forward.Start())
		r.Cleanup(func() { _ = forward.Wait() }) // the end of the test's context kills it
		r.Eventually(h.Name+" to reach the registry", func() error { return h.Try("curl", "--insecure", "https://"+RegistryHost+"/v2/").Err() })
	}
	return ca.certPEM
}

var sharedObject = regexp.MustCompile(`/\S+\.so\S*`)

// kubeletImage has the kubelet, and this machine's mount and umount.
func (r *Rig) kubeletImage() []byte {
	r.Helper()
	var files []bundle.File
	for _, program := range []string{filepath.Join(Binaries(Kubernetes), "kubelet"), "/usr/bin/mount", "/usr/bin/umount"} {
		files = append(files, bundle.File{Path: "/usr/bin/" + filepath.Base(program), Source: program})
		for _, library := range sharedObject.FindAllString(r.Local("ldd", program).Stdout, -1) {
			files = append(files, bundle.File{Path: library, Source: library})
		}
	}
	var archive bytes.Buffer
	_, err := bundle.Image{Ref: "kubelet", Arch: goruntime.GOARCH, Layers: [][]bundle.File{files}}.WriteArchive(r.ctx, &archive, r.newFolder("image"))
	r.NoError(err)
	return archive.Bytes()
}

func (g *registry) add(r *Rig, name string, layout []byte) {
	r.Helper()
	for archive := tar.NewReader(bytes.NewReader(layout)); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return
		}
		r.NoError(err)
		content, err := io.ReadAll(archive)
		r.NoError(err)
		if g.blobs["sha256:"+path.Base(header.Name)] = content; header.Name == "index.json" {
			g.manifests[name] = Decode[v1.IndexManifest](r, string(content)).Manifests[0]
		}
	}
}

// apiPath has the places of the API: at the root, in a project, and behind a prefix.
var apiPath = regexp.MustCompile(`^(/v2|/v2/project|/prefix/v2)/([^/]+/(manifests|blobs)/[^/]+)?$`)

// admits takes the login itself at the root. Elsewhere it takes only the token that the login buys, as public registries do.
func (g *registry) admits(w http.ResponseWriter, req *http.Request) bool {
	const token = "t0ken"
	user, password, _ := req.BasicAuth()
	loggedIn, challenge := user == g.user && password == g.password, `Basic realm="test"`
	if strings.Contains(req.URL.Path, "/project/") || strings.HasPrefix(req.URL.Path, "/prefix/") {
		loggedIn, challenge = req.Header.Get("Authorization") == "Bearer "+token, `Bearer realm="https://`+RegistryHost+`/token",service="test"`
	}
	switch {
	case req.URL.Path != "/token" && !apiPath.MatchString(req.URL.Path):
		http.NotFound(w, req)
	case !loggedIn:
		w.Header().Set("WWW-Authenticate", challenge)
		http.Error(w, "who are you?", http.StatusUnauthorized)
	case req.URL.Path == "/token":
		fmt.Fprintf(w, `{"token": %q, "access_token": %[1]q}`, token)
	default:
		return true
	}
	return false
}

func (g *registry) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	if !g.admits(w, req) {
		return
	}
	folder, digest := path.Split(req.URL.Path)
	if manifest, known := g.manifests[path.Base(strings.TrimSuffix(folder, "/manifests/"))]; known {
		digest = manifest.Digest.String()
		w.Header().Set("Content-Type", string(manifest.MediaType))
	}
	if g.blobs[digest] == nil {
		http.NotFound(w, req)
		return
	}
	w.Header().Set("Docker-Content-Digest", digest)
	http.ServeContent(w, req, "", time.Time{}, bytes.NewReader(g.blobs[digest]))
}

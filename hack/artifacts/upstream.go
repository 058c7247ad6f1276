package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lab"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

const (
	// upstreamModule requires other people's software. One module serves it all, so
	// that Kubernetes' libraries are compiled once.
	upstreamModule = "hack/tools/upstream-tests"
	// unoptimised cuts the time that they take to compile. The programs mostly wait when they run.
	unoptimised = "k8s.io/...=-N -l -dwarf=false"
	// suiteImages starts the names under which the suite asks for its images.
	suiteImages = release.ImageRepository + "/e2e-test-images/"
)

// upstreamTool builds programs of that module, each named after its package's folder.
func upstreamTool(name string, packages ...string) goTool {
	tool := goTool{name: name, dir: upstreamModule, packages: map[string]string{}, together: true, gcflags: unoptimised}
	for _, pkg := range packages {
		tool.packages[filepath.Base(pkg)] = pkg
	}
	return tool
}

// moduleFolder returns where the source of a module that upstreamModule requires is.
func moduleFolder(ctx context.Context, module string) (string, error) {
	dir, err := command{dir: upstreamModule, args: []string{"go", "list", "-m", "-f", "{{.Dir}}", module}}.output(ctx)
	return strings.TrimSpace(dir), err
}

// gatherUpstreamTests builds Kubernetes' end-to-end tests, the runner that spreads them
// over several processes, and the images that their pods run.
func gatherUpstreamTests(ctx context.Context, c *cache) error {
	suite := goTool{
		name: "e2e.test", dir: upstreamModule, tests: true, gcflags: unoptimised,
		packages: map[string]string{"e2e.test": "k8s.io/kubernetes/test/e2e"},
	}
	inImages := upstreamTool("suite-programs", "k8s.io/kubernetes/test/images/agnhost", "k8s.io/kubernetes/test/images/nonewprivs", "k8s.io/sample-apiserver")
	programs, err := toolParts([]goTool{suite, upstreamTool("ginkgo", "github.com/onsi/ginkgo/v2/ginkgo"), inImages, etcdTool("3.6")})
	if err != nil {
		return err
	}
	return c.installImages(ctx, "upstream-tests.tar", programs, suiteStandIns)
}

// imageSources is what stand-ins are made of.
type imageSources struct {
	// programs and debian are folders, and work is one for files that are needed only meanwhile.
	programs, debian, work string
}

// installImages builds the programs, and then an archive of the images that list describes.
func (c *cache) installImages(ctx context.Context, archive string, programs []part, list func(context.Context, imageSources) ([]standIn, error)) error {
	recipes, err := sourceDigest("hack/artifacts")
	if err != nil {
		return err
	}
	debian, err := lab.Prepare(ctx, os.Stderr, "bash-static", "bind9-dnsutils", "busybox-static", "netcat-openbsd", "nginx-light")
	if err != nil {
		return err
	}
	inputs := []string{recipes, debian}
	for _, p := range programs {
		if err := c.install(ctx, p, "tools"); err != nil {
			return err
		}
		inputs = append(inputs, p.id())
	}
	return c.install(ctx, part{
		name: "images-" + archive, inputs: inputs, files: []string{archive},
		make: func(ctx context.Context, dir, work string) error {
			standIns, err := list(ctx, imageSources{programs: filepath.Join(c.dir, "tools"), debian: debian, work: work})
			if err != nil {
				return err
			}
			return writeStandIns(filepath.Join(dir, archive), standIns)
		},
	}, "images")
}

func (s imageSources) program(name string) item { return program(filepath.Join(s.programs, name)) }

// applets are the links by which busybox's commands are found in a folder.
func (s imageSources) applets(ctx context.Context, dir string) (contents, error) {
	names, err := command{args: []string{filepath.Join(s.debian, "bin/busybox"), "--list"}}.output(ctx)
	links := contents{}
	for _, name := range strings.Fields(names) {
		links[dir+"/"+name] = linkTo("/bin/busybox")
	}
	return links, err
}

// busybox is a whole image's only layer.
func (s imageSources) busybox(ctx context.Context) (layer, error) {
	files, err := s.applets(ctx, "/bin")
	maps.Copy(files, contents{
		"/bin/busybox": program(filepath.Join(s.debian, "bin/busybox")),
		"/etc/passwd":  written("root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/:/bin/false\n"),
		"/etc/group":   written("root:x:0:\nnogroup:x:65534:\n"),
		"/root":        folder(0o700),
		"/tmp":         folder(0o1777),
		"/var":         folder(0o755),
		// Debian's busybox drops variables with names such as data-1, which upstream's passes on. So the search path
		// leads to bash. /bin/sh stays busybox's, since a test compares its words for a read-only file system.
		"/usr/local/bin/sh": program(filepath.Join(s.debian, "bin/bash-static")),
	})
	return files.layer(), err
}

// toolbox has a shell and the network's tools, as the suite's larger images do.
func (s imageSources) toolbox(ctx context.Context) ([]layer, error) {
	archive := filepath.Join(s.work, "debian.tar")
	pack := []string{"tar", "--create", "--numeric-owner", "--file", archive, "--directory", s.debian}
	for _, unused := range []string{"dev/*", "usr/lib/systemd", "var/cache/apt", "var/lib/apt"} {
		pack = append(pack, "--exclude=./"+unused)
	}
	if err := (command{args: append(pack, ".")}).run(ctx); err != nil {
		return nil, err
	}
	links, err := s.applets(ctx, appletFolder)
	// The tests' scripts use more than dash knows.
	links["/usr/bin/sh"] = linkTo("bash")
	return []layer{tarLayer(archive), links.layer()}, err
}

// webServer serves one page from a folder, on port 80.
func webServer(root string) layer {
	return contents{
		root + "/index.html": written("<html><body><h1>It works!</h1></body></html>\n"),
		"/etc/nginx/nginx.conf": written(fmt.Sprintf(
			"daemon off; user root; error_log stderr; events {} http { access_log /dev/stdout; server { listen 80; listen [::]:80; root %s; } }\n", root)),
	}.layer()
}

// suiteStandIns has the images of the tests of conformance and of NetworkPolicy. Their
// names and tags are those of test/utils/image/manifest.go in k8s.io/kubernetes.
func suiteStandIns(ctx context.Context, s imageSources) ([]standIn, error) {
	kubernetes, err := moduleFolder(ctx, "k8s.io/kubernetes")
	if err != nil {
		return nil, err
	}
	busybox, err := s.busybox(ctx)
	if err != nil {
		return nil, err
	}
	toolbox, err := s.toolbox(ctx)
	if err != nil {
		return nil, err
	}
	upstreams := func(file string) item { return copied(filepath.Join(kubernetes, "test/images", file)) }
	on := func(base []layer, top ...layer) []layer { return slices.Concat(base, top) }
	agnhost := on(toolbox, contents{
		"/agnhost": s.program("agnhost"), "/agnhost-2": linkTo("agnhost"), "/uploads": folder(0o755),
		"/localhost.crt": upstreams("agnhost/porter/localhost.crt"), "/localhost.key": upstreams("agnhost/porter/localhost.key"),
	}.layer())
	setuid := s.program("nonewprivs")
	setuid.mode |= 0o6000
	nginx, httpd := on(toolbox, webServer("/usr/share/nginx/html")), on(toolbox, webServer("/usr/local/apache2/htdocs"))

	standIns := []standIn{
		{ref: suiteImages + "agnhost:2.56", layers: agnhost, entrypoint: []string{"/agnhost"}, cmd: []string{"pause"}},
		{ref: suiteImages + "busybox:1.37.0-1", layers: []layer{busybox}, cmd: []string{"sh"}},
		{ref: suiteImages + "jessie-dnsutils:1.7", layers: toolbox, cmd: []string{"bash"}},
		{ref: suiteImages + "nginx:1.14-4", layers: nginx, cmd: []string{"nginx"}},
		{ref: suiteImages + "nginx:1.15-4", layers: nginx, cmd: []string{"nginx"}},
		{ref: suiteImages + "httpd:2.4.38-4", layers: httpd, cmd: []string{"nginx"}},
		{ref: suiteImages + "httpd:2.4.39-4", layers: httpd, cmd: []string{"nginx"}},
		{ref: suiteImages + "nonewprivs:1.3", layers: []layer{busybox, contents{"/usr/local/bin/nnp": setuid}.layer()}, cmd: []string{"nnp"}},
		{
			ref: suiteImages + "sample-apiserver:1.29.2", entrypoint: []string{"/sample-apiserver"},
			layers: []layer{busybox, contents{"/sample-apiserver": s.program("sample-apiserver")}.layer()},
		},
		{ref: release.ImageRepository + "/etcd:3.6.4-0", layers: []layer{busybox, contents{"/usr/local/bin/etcd": s.program(release.Etcd)}.layer()}},
	}
	for _, animal := range []string{"kitten", "nautilus"} {
		standIns = append(standIns, standIn{
			ref: suiteImages + animal + ":1.7", entrypoint: []string{"/agnhost"}, cmd: []string{"test-webserver"},
			layers: on(agnhost, contents{"/data.json": upstreams(animal + "/html/data.json")}.layer()),
		})
	}
	return standIns, nil
}

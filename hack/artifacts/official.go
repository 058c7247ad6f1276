package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/slipway-k8s/slipway/internal/artifact/bundle"
	"github.com/slipway-k8s/slipway/internal/artifact/download"
	"github.com/slipway-k8s/slipway/internal/artifact/resolve"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/event"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

// official supplies upstream's own binaries and images, through the code with which
// Slipway gets them for a cluster file without bundles. Its zero value uses upstream's sites.
type official struct {
	from   clusterfile.Artifacts
	access agentapi.Access
}

// officialVersions pins CoreDNS to the version that the lab builds, so that tests meet the same either way.
func officialVersions() (clusterfile.Versions, error) {
	version, err := requiredVersion("hack/tools/coredns/go.mod", "github.com/coredns/coredns")
	return clusterfile.Versions{CoreDNS: strings.TrimPrefix(version, "v")}, err
}

// programs downloads all that upstream publishes as a program. CoreDNS and pause are built, for the tests that pack their own.
func (o official) programs(v release.Version, with companions) ([]part, error) {
	kubernetes, cni := v.Default(release.Kubelet), v.Default(release.CNIPlugins()[0])
	built, err := toolParts(imageTools(with))
	return append([]part{
		o.part("kubernetes-"+kubernetes, kubernetes, kubernetesBinaries...),
		o.part("cni-plugins", cni, release.CNIPlugins()...),
		o.part("containerd", v.Default(release.Containerd), release.Containerd, release.ContainerdShim, release.Ctr),
		o.part("runc", v.Default(release.Runc), release.Runc),
		o.part("etcd-"+with.etcd, v.Default(release.Etcd), release.Etcd, release.Etcdctl),
	}, built...), err
}

func (o official) part(name, version string, programs ...string) part {
	sites := release.Sites{Kubernetes: o.from.Mirrors.Kubernetes, GitHub: o.from.Mirrors.GitHub}
	return part{
		name: name, inputs: []string{sites.File(programs[0], version, runtime.GOARCH).URL}, files: programs,
		make: func(ctx context.Context, dir, work string) error {
			client := download.New(o.access)
			defer client.Close()
			for _, program := range programs {
				if err := saveProgram(ctx, client, sites.File(program, version, runtime.GOARCH), filepath.Join(dir, program), work); err != nil {
					return err
				}
			}
			return nil
		},
	}
}

// saveProgram leaves the download in work, for the other programs of an archive.
func saveProgram(ctx context.Context, client *download.Client, from release.File, path, work string) error {
	checksum, err := client.Checksum(ctx, from.URL, from.Checksums, download.Watcher{})
	if err != nil {
		return err
	}
	file, err := client.File(ctx, from.URL, checksum, work, download.Watcher{})
	if err != nil {
		return err
	}
	defer file.Close()
	if from.Members == nil {
		return saveExecutable(path, file)
	}
	return download.Unpack(file, []string{filepath.Base(path)}, func(_ string, program io.Reader) error { return saveExecutable(path, program) })
}

// pack leaves the folder of binaries aside: the bundle has upstream's images.
func (o official) pack(ctx context.Context, v release.Version, _, _, path string) error {
	versions, err := officialVersions()
	if err != nil {
		return err
	}
	s, err := resolve.OpenToPack(&clusterfile.Cluster{Kubernetes: v, Versions: versions, Artifacts: o.from, Nodes: []clusterfile.Node{{}}}, func(e event.Event) {
		if e.Kind == event.Started || e.Kind == event.Waiting {
			fmt.Fprintln(os.Stderr, "  "+e.Message)
		}
	})
	if err != nil {
		return err
	}
	defer s.Close()
	contents, _, err := s.Gather(ctx, resolve.Order{Arches: []string{runtime.GOARCH}})
	if err != nil {
		return err
	}
	return s.Write(ctx, path, bundle.Contents{Kubernetes: v, Artifacts: contents.Artifacts}) // not whole: tests bring images of their own
}

// linter is built from source, which Go checks against its checksum database.
func (official) linter() part {
	install := []string{"go", "install", "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v" + linterVersion}
	return part{
		name: linter, inputs: append([]string{runtime.Version()}, install...), files: []string{linter},
		make: func(ctx context.Context, dir, _ string) error {
			return command{env: []string{"GOBIN=" + dir}, args: install}.run(ctx)
		},
	}
}

func saveExecutable(name string, content io.Reader) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

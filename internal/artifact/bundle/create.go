package bundle

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-k8s/slipway/internal/model/release"
)

// FileName is what the bundle of a version is usually called: k8s-1.34.3.
func FileName(v release.Version) string {
	return fmt.Sprintf("k8s-%d.%d.%d", v.Major, v.Minor, v.Patch)
}

// workers has a ceiling so that memory does not grow with the number of cores.
func workers() int { return min(runtime.GOMAXPROCS(0), 4) }

// Create packs the source into a bundle at path, which appears whole or not at
// all, and returns what it holds. Equal binaries give equal bytes.
func Create(ctx context.Context, source *Source, path string) (release.Set, error) {
	if err := CheckTarget(path); err != nil {
		return nil, err
	}
	// Scratch files go beside the bundle: the temporary folder may be in memory.
	dir := filepath.Dir(path)
	artifacts := source.artifacts()
	spools := make([]*spool, len(artifacts))
	defer func() {
		for _, s := range spools {
			if s != nil {
				s.close()
			}
		}
	}()
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(workers())
	for i := range artifacts {
		group.Go(func() (err error) {
			if spools[i], err = source.pack(groupCtx, &artifacts[i], dir); err != nil {
				return fmt.Errorf("create bundle %s: pack %s: %w", path, artifacts[i].Name, err)
			}
			artifacts[i].Blob = spools[i].blob
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	contents := Contents{Kubernetes: source.Kubernetes, Artifacts: artifacts}
	return artifacts, Write(ctx, path, contents, func(a release.Artifact) (io.ReadCloser, error) {
		return io.NopCloser(spools[slices.Index(artifacts, a)].reader()), nil
	})
}

// artifacts lists a complete release, without digests or sizes.
func (s *Source) artifacts() release.Set {
	var set release.Set
	add := func(kind release.Kind, names []string) {
		for _, name := range names {
			set = append(set, release.Artifact{Kind: kind, Name: name, Version: s.programs[name].version, Arch: s.Arch})
		}
	}
	add(release.Binary, release.Binaries())
	add(release.Image, release.Images())
	return set
}

// pack makes the artifact's blob, and fills in its Digest and Size.
func (s *Source) pack(ctx context.Context, a *release.Artifact, scratchDir string) (*spool, error) {
	if a.Kind == release.Image {
		return newSpool(scratchDir, func(w io.Writer) (err error) {
			a.Digest, err = s.image(*a).WriteArchive(ctx, w, scratchDir)
			return err
		})
	}
	file, err := os.Open(s.programs[a.Name].file)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return newSpool(scratchDir, func(w io.Writer) error {
		plain, err := PackBinary(ctx, w, file)
		a.Digest, a.Size = plain.Digest, plain.Size
		return err
	})
}

// PackBinary writes a program's blob, and identifies its plain bytes.
func PackBinary(ctx context.Context, w io.Writer, program io.Reader) (release.Blob, error) {
	return compress(w, func(w io.Writer) error {
		_, err := io.Copy(w, contextReader{ctx, program})
		return err
	})
}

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

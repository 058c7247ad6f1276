package bundle

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"

	"github.com/google/renameio/v2"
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
	artifacts, err := create(ctx, source, path)
	if err != nil {
		return nil, fmt.Errorf("create bundle %s: %w", path, err)
	}
	return artifacts, nil
}

func pendingFile(path string) (*renameio.PendingFile, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil, errors.New("it is a folder: name the file to write")
	} else if err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("it exists and is not a regular file")
	}
	dir := filepath.Dir(path)
	out, err := renameio.NewPendingFile(path, renameio.WithTempDir(dir), renameio.WithPermissions(0o644))
	if err != nil {
		return nil, fmt.Errorf("write to folder %s: %w", dir, withoutPath(err))
	}
	return out, nil
}

func create(ctx context.Context, source *Source, path string) (release.Set, error) {
	out, err := pendingFile(path)
	if err != nil {
		return nil, err
	}
	// Scratch files go beside the bundle: the temporary folder may be in memory.
	dir := filepath.Dir(path)
	defer out.Cleanup() //nolint:errcheck // it matters only after an error, which is the one to report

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
				return fmt.Errorf("pack %s: %w", artifacts[i].Name, err)
			}
			artifacts[i].Blob = spools[i].blob
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}

	entries, err := Contents{Kubernetes: source.Kubernetes, Artifacts: artifacts}.head()
	if err != nil {
		return nil, err
	}
	for _, s := range spools {
		entries = append(entries, s.entry())
	}
	if err := writeTar(ctx, out, entries); err != nil {
		return nil, err
	}
	return artifacts, out.CloseAtomicallyReplace()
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

package resolve

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"go.yaml.in/yaml/v3"

	"github.com/slipway-k8s/slipway/internal/artifact/cache"
	"github.com/slipway-k8s/slipway/internal/artifact/download"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

// The media types of a chart in a registry.
const (
	chartConfigType = "application/vnd.cncf.helm.config.v1+json"
	chartLayerType  = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
)

const (
	maxChartSize = 64 << 20
	maxIndexSize = 128 << 20
)

// chartTag is a version as a registry has it, since a tag cannot hold a plus.
func chartTag(version string) string { return strings.ReplaceAll(version, "+", "_") }

// Chart returns the archive of a chart from a repository: from a bundle, the cache, or that repository.
func (s *Resolver) Chart(ctx context.Context, chart clusterfile.Chart) ([]byte, error) {
	a, err := s.findChart(ctx, chart)
	if err != nil {
		return nil, err
	}
	blob, err := s.open(a)
	if err != nil {
		return nil, err
	}
	defer blob.Close()
	return io.ReadAll(io.LimitReader(blob, maxChartSize))
}

// findChart returns a chart whose blob is at hand, and intact.
func (s *Resolver) findChart(ctx context.Context, chart clusterfile.Chart) (release.Artifact, error) {
	want := release.Artifact{Kind: release.Chart, Name: chart.Name, Version: chart.Version, Reference: chart.String()}
	if b, a := s.bundled(func(a release.Artifact) bool { return a.Item() == want.Item() }); b != nil {
		if err := b.Verify(ctx, a); err != nil {
			return a, err
		}
		return a, s.lock.admit(a)
	}
	want.Digest = s.lock.digest(want)
	entry, err := s.upstream.chart(ctx, chart, want)
	if err != nil && len(s.bundles) > 0 && !isMismatch(err) {
		return want, fmt.Errorf("no bundle has the chart %s, and it cannot be downloaded: %w", chart, err)
	}
	if err != nil {
		return want, s.lock.explain(err)
	}
	return entry.Artifact, s.lock.admit(entry.Artifact)
}

func (u *upstream) chart(ctx context.Context, chart clusterfile.Chart, want release.Artifact) (cache.Entry, error) {
	if err := u.open(); err != nil {
		return cache.Entry{}, err
	}
	defer u.exclude(want.Item())()
	if entry, found := u.findIntact(ctx, want); found {
		return entry, nil
	}
	entry := cache.Entry{Source: chart.String(), Artifact: want}
	if err := u.report(want.Item(), func(w download.Watcher) error {
		archive, err := u.downloadChart(ctx, chart, w)
		if err != nil {
			return fmt.Errorf("%s: %w", want.Item(), err)
		}
		entry.Stored, err = u.cache.Store(func(out io.Writer) error { _, err := out.Write(archive); return err })
		return err
	}); err != nil {
		return entry, err
	}
	entry.Checksum, entry.Artifact.Digest, entry.Artifact.Blob = entry.Stored.Digest, entry.Stored.Digest, entry.Stored
	if !fits(entry, want) {
		return entry, mismatch{want, chart.Repository, entry.Stored.Digest}
	}
	return entry, u.cache.Put(entry)
}

func (u *upstream) downloadChart(ctx context.Context, chart clusterfile.Chart, w download.Watcher) ([]byte, error) {
	if registry, ok := strings.CutPrefix(chart.Repository, "oci://"); ok {
		return u.pullChart(ctx, registry+"/"+chart.Name+":"+chartTag(chart.Version), w)
	}
	base, err := url.Parse(chart.Repository + "/index.yaml")
	if err != nil {
		return nil, err
	}
	text, err := u.client.Read(ctx, base.String(), maxIndexSize, w)
	if err != nil {
		return nil, err
	}
	type listing struct {
		Version, Digest string
		URLs            []string
	}
	var index struct{ Entries map[string][]listing }
	if err := yaml.Unmarshal(text, &index); err != nil || index.Entries == nil {
		return nil, fmt.Errorf("%s is not the index of a chart repository", base)
	}
	versions := index.Entries[chart.Name]
	i := slices.IndexFunc(versions, func(l listing) bool {
		return strings.TrimPrefix(l.Version, "v") == strings.TrimPrefix(chart.Version, "v") && len(l.URLs) > 0
	})
	if len(versions) == 0 {
		return nil, errors.New("the repository has no chart of that name")
	} else if i < 0 {
		return nil, fmt.Errorf("the repository lacks that version; the first that it lists is %s", versions[0].Version)
	}
	location, err := base.Parse(versions[i].URLs[0])
	switch digest := strings.TrimPrefix(versions[i].Digest, "sha256:"); {
	case err != nil:
		return nil, err
	case location.Scheme == "oci":
		return u.pullChart(ctx, location.Host+location.Path, w)
	case digest == "": // which Helm allows
		return u.client.Read(ctx, location.String(), maxChartSize, w)
	default:
		return consume(u.client.File(ctx, location.String(), digest, u.cache.Partial(), w))
	}
}

func (u *upstream) pullChart(ctx context.Context, reference string, w download.Watcher) ([]byte, error) {
	ref, err := u.client.Reference(reference)
	if err != nil {
		return nil, err
	}
	document, err := u.client.Manifest(ctx, ref, w)
	if err != nil {
		return nil, err
	}
	manifest, err := v1.ParseManifest(bytes.NewReader(document.Raw))
	if err != nil {
		return nil, err
	}
	for _, layer := range manifest.Layers {
		if layer.MediaType == chartLayerType {
			return consume(u.client.Layer(ctx, ref.Context(), layer.Digest, u.cache.Partial(), w))
		}
	}
	return nil, errors.New("what the registry has under that name is not a chart")
}

// consume reads and removes a chart that has been downloaded.
func consume(file *os.File, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	defer file.Close()
	defer os.Remove(file.Name())
	data, err := io.ReadAll(io.LimitReader(file, maxChartSize+1))
	if len(data) > maxChartSize {
		return nil, fmt.Errorf("it is larger than %d MiB", maxChartSize>>20)
	}
	return data, err
}

package resolve

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/slipway-k8s/slipway/internal/artifact/bundle"
	"github.com/slipway-k8s/slipway/internal/artifact/download"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

// Pushed is an image or chart in a registry.
type Pushed struct {
	Name string `json:"name"`
	As   string `json:"as"`
}

// held is an artifact and the bundle that has it.
type held struct {
	release.Artifact
	in *bundle.Bundle
}

// Push copies the bundles' images and charts to [http://]HOST[:PORT][/PATH]. Each image keeps
// its path below its own registry, and charts go under charts/. The cluster gives the
// logins, CAs and proxy. Blobs that the registry has are not sent.
func Push(ctx context.Context, c *clusterfile.Cluster, bundles []*bundle.Bundle, registry string, done func(Pushed)) error {
	prefix, _, _ := clusterfile.SplitRepository(registry)
	targets, sources, err := destinations(bundles, prefix)
	if err != nil {
		return err
	}
	client := newClient(accessOf(c, registry))
	defer client.Close()
	for _, target := range targets {
		if err := pushOne(ctx, client, target, sources[target]); err != nil {
			return fmt.Errorf("push %s: %w", target, err)
		}
		done(Pushed{sources[target][0].Ref(), target})
	}
	return nil
}

// destinations lists the names in the registry, and for each what goes there: one artifact for each architecture.
func destinations(bundles []*bundle.Bundle, prefix string) (targets []string, sources map[string][]held, err error) {
	sources = map[string][]held{}
	for _, b := range bundles {
		for _, a := range slices.DeleteFunc(b.All(), func(a release.Artifact) bool { return a.Kind == release.Binary }) {
			_, path, _ := strings.Cut(a.Ref(), "/")
			if a.Kind == release.Chart {
				path = "charts/" + a.Name + ":" + chartTag(a.Version)
			}
			target := prefix + "/" + path
			switch others := sources[target]; {
			case others == nil:
				targets = append(targets, target)
			case others[0].Ref() != a.Ref():
				return nil, nil, fmt.Errorf("%s and %s would both become %s", others[0].Ref(), a.Ref(), target)
			case slices.ContainsFunc(others, func(h held) bool { return h.Arch == a.Arch }):
				continue
			}
			sources[target] = append(sources[target], held{a, b})
		}
	}
	return targets, sources, nil
}

func pushOne(ctx context.Context, client *download.Client, target string, sources []held) error {
	ref, err := client.Reference(target)
	if err != nil {
		return err
	}
	auth, err := client.Authenticator(ctx, ref.Context())
	if err != nil {
		return err
	}
	retry := remote.WithRetryStatusCodes(
		http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusInternalServerError,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout,
	)
	pusher, err := remote.NewPusher(remote.WithAuth(auth), remote.WithTransport(client.Transport()), retry)
	if err != nil {
		return err
	}
	if sources[0].Kind == release.Chart {
		return pushChart(ctx, pusher, ref, sources[0])
	}
	index := v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex}
	var named document
	for _, image := range sources {
		var manifest v1.Descriptor
		if manifest, named, err = pushImage(ctx, pusher, ref.Context(), image); err != nil {
			return err
		}
		manifest.Platform, manifest.Annotations = &v1.Platform{OS: "linux", Architecture: image.Arch}, nil
		index.Manifests = append(index.Manifests, manifest)
	}
	_, byDigest := ref.(name.Digest)
	if !byDigest && len(sources) > 1 {
		named.mediaType = index.MediaType
		if named.raw, err = json.Marshal(index); err != nil {
			return err
		}
	}
	if err = pusher.Put(ctx, ref, named); err != nil && byDigest && named.mediaType.IsIndex() {
		return fmt.Errorf("%w\n  Its digest is that of an index, which a registry may take only with all its platforms. "+
			"Name the image by its tag", err)
	}
	return err
}

// pushImage stores one architecture by its digest, and also returns the document that its name leads to.
func pushImage(ctx context.Context, pusher *remote.Pusher, repository name.Repository, image held) (v1.Descriptor, document, error) {
	l, err := image.in.Layout(image.Artifact)
	if err != nil {
		return v1.Descriptor{}, document{}, err
	}
	for _, d := range l.Blobs {
		if err := (blob{d, func() (io.Reader, error) { return l.Open(d) }}).upload(ctx, pusher, repository); err != nil {
			return d, document{}, err
		}
	}
	raw, err := l.Document(l.Manifest)
	if err == nil {
		err = pusher.Put(ctx, repository.Digest(l.Manifest.Digest.String()), document{l.Manifest.MediaType, raw})
	}
	if err == nil {
		raw, err = l.Document(l.Named)
	}
	return l.Manifest, document{l.Named.MediaType, raw}, err
}

func pushChart(ctx context.Context, pusher *remote.Pusher, ref name.Reference, chart held) error {
	config, _ := json.Marshal(map[string]string{"name": chart.Name, "version": chart.Version}) // text always encodes
	parts := []blob{
		{
			download.Document{MediaType: chartConfigType, Raw: config}.Descriptor(),
			func() (io.Reader, error) { return bytes.NewReader(config), nil },
		},
		{
			v1.Descriptor{MediaType: chartLayerType, Size: chart.Blob.Size, Digest: v1.Hash{Algorithm: "sha256", Hex: chart.Blob.Digest}},
			func() (io.Reader, error) { return chart.in.Blob(chart.Artifact) },
		},
	}
	for _, part := range parts {
		if err := part.upload(ctx, pusher, ref.Context()); err != nil {
			return err
		}
	}
	raw, err := json.Marshal(v1.Manifest{
		SchemaVersion: 2, MediaType: types.OCIManifestSchema1, Config: parts[0].is, Layers: []v1.Descriptor{parts[1].is},
	})
	if err != nil {
		return err
	}
	return pusher.Put(ctx, ref, document{types.OCIManifestSchema1, raw})
}

// document is a manifest or an index, for the registry library.
type document struct {
	mediaType types.MediaType
	raw       []byte
}

func (d document) RawManifest() ([]byte, error)        { return d.raw, nil }
func (d document) MediaType() (types.MediaType, error) { return d.mediaType, nil }

// blob is a layer or a config, for the registry library.
type blob struct {
	is   v1.Descriptor
	open func() (io.Reader, error)
}

func (b blob) Digest() (v1.Hash, error)            { return b.is.Digest, nil }
func (b blob) Size() (int64, error)                { return b.is.Size, nil }
func (b blob) MediaType() (types.MediaType, error) { return b.is.MediaType, nil }

func (b blob) Compressed() (io.ReadCloser, error) {
	content, err := b.open()
	return io.NopCloser(content), err
}

func (b blob) upload(ctx context.Context, pusher *remote.Pusher, repository name.Repository) error {
	layer, err := partial.CompressedToLayer(b)
	if err != nil {
		return err
	}
	return pusher.Upload(ctx, repository, layer)
}

package bundle

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/slipway-k8s/slipway/internal/artifact/download"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

// Format is the number of the newest layout. Format 1 holds one release and nothing else.
const Format = 2

// The entries of a bundle, in order. Every format starts with manifestEntry
// and keeps its "format" field, so that any reader can tell a newer bundle
// from a damaged one.
const (
	manifestEntry = "slipway-bundle.json"
	checksumEntry = manifestEntry + ".sha256"
	blobPrefix    = "blobs/sha256/"
)

const maxManifestSize = 4 << 20

type manifest struct {
	Format int `json:"format"`
	Contents
}

// checksumLine is the content of checksumEntry, as sha256sum prints it.
func checksumLine(manifestJSON []byte) []byte {
	return fmt.Appendf(nil, "%x  %s\n", sha256.Sum256(manifestJSON), manifestEntry)
}

// checkFormat reads nothing but the format number: the other fields may mean
// something else in a later format.
func checkFormat(manifestJSON []byte) error {
	var head struct {
		Format int `json:"format"`
	}
	if err := json.Unmarshal(manifestJSON, &head); err != nil {
		return fmt.Errorf("its manifest is damaged: %w", err)
	}
	switch {
	case head.Format < 1:
		return errors.New("its manifest has no format number")
	case head.Format > Format:
		return fmt.Errorf("it has format %d and this Slipway reads up to format %d: use a newer Slipway", head.Format, Format)
	}
	return nil
}

func parseManifest(manifestJSON []byte) (manifest, error) {
	var m manifest
	if err := json.Unmarshal(manifestJSON, &m); err != nil {
		return manifest{}, err
	}
	for _, r := range append([]release.Release{{Kubernetes: m.Kubernetes, Artifacts: m.Artifacts}}, m.Others...) {
		if r.Kubernetes == (release.Version{}) {
			return manifest{}, errors.New("it names no Kubernetes version")
		}
		for i, a := range r.Artifacts {
			if err := checkArtifact(a); err != nil {
				return manifest{}, fmt.Errorf("artifact %q: %w", a.Name, err)
			}
			if _, twice := r.Artifacts[:i].Find(a.Name, a.Arch); twice {
				return manifest{}, fmt.Errorf("artifact %q is listed twice for %s", a.Name, a.Arch)
			}
		}
	}
	for _, a := range m.Extras {
		if err := checkExtra(a); err != nil {
			return manifest{}, fmt.Errorf("extra %q: %w", a.Reference, err)
		}
	}
	return m, nil
}

var wordPattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$`)

// checkArtifact admits only values that are safe as one element of a path,
// which is what they become on a host.
func checkArtifact(a release.Artifact) error {
	if a.Kind != release.Binary && a.Kind != release.Image {
		return fmt.Errorf("unknown kind %q", a.Kind)
	}
	for _, word := range []string{a.Name, a.Version, a.Arch} {
		if !wordPattern.MatchString(word) {
			return fmt.Errorf("%q is not a valid name, version or architecture", word)
		}
	}
	if a.Reference != "" {
		return errors.New("a part of a release has no reference")
	}
	return checkDigests(a)
}

func checkExtra(a release.Artifact) error {
	_, err := name.ParseReference(a.Reference, name.StrictValidation)
	isChart := a.Kind == release.Chart && a.Reference != "" && a.Digest == a.Blob.Digest
	switch {
	case a.Kind == release.Image && (err != nil || !wordPattern.MatchString(a.Arch)):
		return errors.New("it is not an image's full name, with an architecture")
	case a.Kind != release.Image && !isChart:
		return errors.New("it is neither an image nor a chart")
	}
	return checkDigests(a)
}

func checkDigests(a release.Artifact) error {
	for _, digest := range []string{a.Digest, a.Blob.Digest} {
		if !download.IsDigest(digest) {
			return fmt.Errorf("%q is not a SHA-256 digest", digest)
		}
	}
	return nil
}

package resolve

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"sync"

	"github.com/google/renameio/v2"

	"github.com/slipway-k8s/slipway/internal/artifact/download"
	"github.com/slipway-k8s/slipway/internal/lib/userfile"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/plan"
)

const lockFormat = 1

// lockFile pins each item to the content that it had when it was first seen.
type lockFile struct {
	// path is empty if the cluster file names none.
	path string
	mu   sync.Mutex
	lockContent
}

type lockContent struct {
	Format int `json:"format"`
	// Digests has, by item, the SHA-256 of a binary, of a chart, or of an image's config.
	Digests map[string]string `json:"digests"`
}

func readLock(path string) (*lockFile, error) {
	l := &lockFile{path: path}
	data, err := userfile.ReadText(path, userfile.Config)
	if errors.Is(err, fs.ErrNotExist) {
		return l, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &l.lockContent)
	}
	switch {
	case l.Format > lockFormat:
		err = fmt.Errorf("it has format %d and this Slipway reads format %d: use a newer Slipway", l.Format, lockFormat)
	case err == nil && l.Format < 1:
		err = errors.New("it has no format number, so it is not Slipway's")
	case err == nil:
		for _, item := range slices.Sorted(maps.Keys(l.Digests)) {
			if !download.IsDigest(l.Digests[item]) {
				err = fmt.Errorf("%s has no SHA-256 in hex", item)
			}
		}
	}
	if err != nil {
		return nil, fmt.Errorf("lock file %s: %w", path, err)
	}
	return l, nil
}

func (l *lockFile) digest(a release.Artifact) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.Digests[a.Item()]
}

func (l *lockFile) refusal(item, got, want string) plan.Refusal {
	return plan.Refusal{
		Code:   plan.CodeDigestMismatch,
		Reason: fmt.Sprintf("%s has the digest %s, and the lock file has %s", item, got, want),
		Remedy: "Find out why it has changed. To accept it, delete its line from " + l.path,
	}
}

// explain turns the mismatch with a digest that came from the lock file into a refusal.
func (l *lockFile) explain(err error) error {
	if m, ok := errors.AsType[mismatch](err); ok {
		return l.refusal(m.want.Item()+" at "+m.source, m.got, m.want.Digest).Err()
	}
	return err
}

// admit refuses artifacts that differ from their record, and otherwise records the
// new ones. Of several for one item, the first counts.
func (l *lockFile) admit(artifacts ...release.Artifact) error {
	if l.path == "" {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	now, err := readLock(l.path) // another resolver may have added to it
	if err != nil {
		return err
	}
	l.Digests = now.Digests
	var refusals []plan.Refusal
	digests := map[string]string{}
	for _, a := range artifacts {
		if digests[a.Item()] != "" {
			continue
		}
		digests[a.Item()] = a.Digest
		if want := l.Digests[a.Item()]; want != "" && want != a.Digest {
			refusals = append(refusals, l.refusal(a.Item(), a.Digest, want))
		}
	}
	if maps.Copy(digests, l.Digests); len(refusals) > 0 || len(digests) == len(l.Digests) {
		return plan.Refused(refusals)
	}
	text, err := json.MarshalIndent(lockContent{lockFormat, digests}, "", "  ")
	if err == nil {
		err = renameio.WriteFile(l.path, append(text, '\n'), 0o644)
	}
	if err != nil {
		return fmt.Errorf("write the lock file %s: %w", l.path, err)
	}
	l.Digests = digests
	return nil
}

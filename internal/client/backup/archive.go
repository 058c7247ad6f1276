// Package backup writes, finds and checks a cluster's encrypted archives, in
// folders and S3 buckets. docs/backups.md states their format.
//
// A snapshot is verified on its host, before it is encrypted, so taking a backup
// needs no private key.
package backup

import (
	"archive/tar"
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"filippo.io/age"

	"github.com/slipway-k8s/slipway/internal/model/state"
)

// format is the version of the archives and receipts that this Slipway writes,
// and the newest that it reads.
const format = 1

// The entries of an archive, in order. A key's name is its path on a host, below keysFolder.
const (
	manifestEntry = "manifest.json"
	keysFolder    = "keys"
	databaseEntry = "etcd.db"
)

// maxSmallEntry bounds those that are read into memory.
const maxSmallEntry = 64 << 20

// Manifest says what an archive holds.
type Manifest struct {
	Format int       `json:"format"`
	Taken  time.Time `json:"taken"`
	// Identity is that of the host that the backup was taken on.
	Identity state.Identity `json:"identity"`
	// Applied has its Spec.
	Applied    *state.Applied    `json:"applied"`
	Membership *state.Membership `json:"roster"`
	Upgrade    *state.Upgrade    `json:"course"`
	// Snapshot describes the database.
	Snapshot state.Database `json:"snapshot"`
	// History is the cluster's, oldest run first, with the run that took the backup.
	History []state.Run `json:"history,omitempty"`
}

// Kubernetes is the version that the cluster had settled on, or "".
func (m Manifest) Kubernetes() string {
	switch {
	case m.Upgrade != nil:
		return m.Upgrade.Settled.Kubernetes.String()
	case m.Applied != nil:
		return m.Applied.Kubernetes.String()
	}
	return ""
}

// checkKeys expects exactly the key set.
func (m Manifest) checkKeys(keys map[string][]byte) error {
	for _, path := range slices.Sorted(maps.Keys(m.Identity.Digests)) {
		if content, ok := keys[path]; !ok {
			return fmt.Errorf("%s is missing from the key set", path)
		} else if state.Digest(content) != m.Identity.Digests[path] {
			return fmt.Errorf("%s is not the one that the cluster recorded", path)
		}
	}
	if len(keys) > len(m.Identity.Digests) {
		return errors.New("the key set has files that the cluster did not record")
	}
	return nil
}

// writeArchive ends the encrypted stream only once the database has matched its
// digest, so what a failure leaves can never be opened.
func writeArchive(ctx context.Context, w io.Writer, recipients []age.Recipient, c Content) error {
	manifest, err := json.Marshal(c.Manifest) // not indented, which would change the spec's bytes
	if err != nil {
		return err
	}
	encrypted, err := age.Encrypt(w, recipients...)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(encrypted)
	add := func(name string, size int64, content io.Reader) error {
		if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: size, ModTime: c.Taken}); err != nil {
			return err
		}
		n, err := transfer(ctx, archive, content)
		if err == nil && n != size {
			return fmt.Errorf("%s ended after %d of its %d bytes", name, n, size)
		}
		return err
	}
	if err := add(manifestEntry, int64(len(manifest)), bytes.NewReader(manifest)); err != nil {
		return err
	}
	for _, path := range slices.Sorted(maps.Keys(c.Keys)) {
		if err := add(keysFolder+path, int64(len(c.Keys[path])), bytes.NewReader(c.Keys[path])); err != nil {
			return err
		}
	}
	hash := sha256.New()
	if err := add(databaseEntry, c.Snapshot.Size, io.TeeReader(c.Database, hash)); err != nil {
		return err
	}
	if hex.EncodeToString(hash.Sum(nil)) != c.Snapshot.Digest {
		return errors.New("the snapshot changed on its way from the host")
	}
	if err := archive.Close(); err != nil {
		return err
	}
	return encrypted.Close()
}

const ageIntro = "age-encryption.org/"

// readArchive reads to the end of r, and copies the database to the writer.
func readArchive(ctx context.Context, r io.Reader, identities []age.Identity, database io.Writer) (Manifest, map[string][]byte, error) {
	plain, err := decrypt(r, identities)
	if err != nil {
		return Manifest{}, nil, err
	}
	archive := tar.NewReader(plain)
	m, err := readManifest(archive)
	if err != nil {
		return m, nil, err
	}
	keys := map[string][]byte{}
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return m, nil, err
		}
		path, isKey := strings.CutPrefix(header.Name, keysFolder)
		switch {
		case header.Name == databaseEntry:
			_, err = transfer(ctx, database, archive)
		case isKey && m.Identity.Digests[path] != "":
			keys[path], err = io.ReadAll(io.LimitReader(archive, maxSmallEntry))
		default:
			err = fmt.Errorf("it holds %q, which its manifest does not list", header.Name)
		}
		if err != nil {
			return m, nil, err
		}
	}
	// Only age's last chunk proves that nothing was cut off or added.
	if _, err := transfer(ctx, io.Discard, plain); err != nil {
		return m, nil, err
	}
	return m, keys, m.checkKeys(keys)
}

func readManifest(archive *tar.Reader) (Manifest, error) {
	var m Manifest
	header, err := archive.Next()
	if errors.Is(err, errDamaged) || errors.Is(err, errUnreadable) {
		return m, err
	} else if err != nil || header.Name != manifestEntry {
		return m, errors.New("it decrypts, but is not a backup of Slipway's")
	}
	data, err := io.ReadAll(io.LimitReader(archive, maxSmallEntry))
	if err != nil {
		return m, err
	}
	return m, decodeVersioned(data, "its manifest", &m)
}

// decodeVersioned reads the format first, since all else may have changed with it.
func decodeVersioned(data []byte, what string, into any) error {
	var version struct {
		Format int `json:"format"`
	}
	err := json.Unmarshal(data, &version)
	switch {
	case err != nil:
	case version.Format > format:
		return fmt.Errorf("%s has format %d and this Slipway reads up to %d: use a newer Slipway", what, version.Format, format)
	case version.Format < 1:
		err = errors.New("it names no format")
	default:
		err = json.Unmarshal(data, into)
	}
	if err != nil {
		return fmt.Errorf("%s is not one of Slipway's: %w", what, err)
	}
	return nil
}

var (
	errDamaged    = errors.New("it is truncated or altered")
	errUnreadable = errors.New("it cannot be read")
)

func decrypt(r io.Reader, identities []age.Identity) (io.Reader, error) {
	stored := bufio.NewReader(blaming{r, errUnreadable})
	intro, err := stored.Peek(len(ageIntro))
	switch {
	case errors.Is(err, errUnreadable):
		return nil, err
	case len(intro) == 0:
		return nil, fmt.Errorf("%w: the file is empty", errDamaged)
	case !strings.HasPrefix(ageIntro, string(intro)):
		return nil, errors.New("it is not a backup, or its start was altered: it does not begin as a binary age file does")
	}
	plain, err := age.Decrypt(stored, identities...)
	if _, wrongKey := errors.AsType[*age.NoIdentityMatchError](err); wrongKey {
		return nil, errors.New("none of the identities can decrypt it: it was encrypted to another key, or its header was altered")
	} else if errors.Is(err, errUnreadable) {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("%w: %w", errDamaged, err)
	}
	return blaming{plain, errDamaged}, nil
}

// blaming marks a reader's errors, so that a failing disk or network is not
// taken for a damaged archive.
type blaming struct {
	r     io.Reader
	cause error
}

func (b blaming) Read(p []byte) (int, error) {
	n, err := b.r.Read(p)
	if err == nil || err == io.EOF || errors.Is(err, errUnreadable) {
		return n, err
	}
	return n, fmt.Errorf("%w: %w", b.cause, err)
}

// transfer is a copy that ends with its context.
func transfer(ctx context.Context, w io.Writer, r io.Reader) (total int64, err error) {
	for err == nil && ctx.Err() == nil {
		var n int64
		n, err = io.CopyN(w, r, 4<<20)
		total += n
	}
	if err == io.EOF { //nolint:errorlint // one that wraps it is a failure, such as a lost connection
		return total, nil
	} else if ctx.Err() != nil {
		return total, context.Cause(ctx)
	}
	return total, err
}

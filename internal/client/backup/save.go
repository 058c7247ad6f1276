package backup

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"filippo.io/age"
)

// Content is what goes into an archive. The database must have been verified.
type Content struct {
	Manifest
	// Keys is the key set, by path on a host.
	Keys     map[string][]byte
	Database io.Reader
}

// Prepare fails if a backup could not be saved there, before one is taken.
func (p Place) Prepare(ctx context.Context) error {
	if err := p.store.prepare(ctx); err != nil {
		return p.unwritable(err)
	}
	if !p.Single() {
		return nil
	}
	for _, name := range []string{p.name, p.name + receiptSuffix} {
		if _, err := p.store.stat(ctx, name); !errors.Is(err, fs.ErrNotExist) {
			return Place{p.store, name}.unwritable(cmp.Or(err, fs.ErrExist))
		}
	}
	return nil
}

func (p Place) unwritable(err error) error {
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and a backup overwrites nothing: choose another name, or give a folder", p)
	}
	return fmt.Errorf("write %s: %w", p, err)
}

// Save writes an archive and then its receipt, to a place that has been prepared.
// It needs the cluster's lock, since it clears away what other runs left unfinished.
func Save(ctx context.Context, p Place, recipients []age.Recipient, c Content) (Entry, error) {
	if err := c.checkKeys(c.Keys); err != nil {
		return Entry{}, err
	}
	c.Format = format
	r := Receipt{
		Format: format, Cluster: c.Identity.Cluster, ClusterID: c.Identity.ClusterID, Taken: c.Taken.UTC(),
		Kubernetes: c.Kubernetes(), Revision: c.Snapshot.Revision, Secrets: c.Snapshot.Secrets,
	}
	if p.Single() {
		p.store.sweep(ctx, p.name+".")
	} else {
		p.store.sweep(ctx, r.namePrefix())
		p.name = r.name()
	}
	hash := sha256.New()
	stored, err := p.store.create(ctx, p.name, func(w io.Writer) error { return writeArchive(ctx, io.MultiWriter(w, hash), recipients, c) })
	if err != nil {
		return Entry{}, p.unwritable(err)
	}
	r.Size, r.Digest, r.ETag = stored.size, hex.EncodeToString(hash.Sum(nil)), stored.tag
	if _, err := p.store.create(ctx, p.name+receiptSuffix, func(w io.Writer) error {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(r)
	}); err != nil {
		return Entry{}, fmt.Errorf("%s is complete, but does not count without its receipt: %w", p, err)
	}
	return Entry{Location: p.String(), Name: p.name, State: Good, Receipt: r, tag: stored.tag}, nil
}

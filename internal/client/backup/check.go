package backup

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"golang.org/x/sync/errgroup"
)

// ListChecked is List for people: an archive is Good only if its bytes are those that its receipt names.
// One that cannot be read is Unverified, and does not keep the others from being listed.
func ListChecked(ctx context.Context, p Place) ([]Entry, error) {
	entries, err := List(ctx, p)
	if err != nil {
		return nil, err
	}
	var group errgroup.Group
	group.SetLimit(maxReads)
	for i, e := range entries {
		if e.State != Good {
			continue
		}
		group.Go(func() error {
			checked, err := recheck(ctx, p.store, e)
			if err != nil {
				checked.State, checked.Problem = Unverified, err.Error()
			}
			entries[i] = checked
			return ctx.Err()
		})
	}
	return entries, group.Wait()
}

// recheck reads an archive whole, unless the store vouches that it is unchanged.
func recheck(ctx context.Context, s store, e Entry) (Entry, error) {
	if e.tag != "" && e.tag == e.ETag {
		return e, nil
	}
	hash := sha256.New()
	file, err := s.open(ctx, e.Name)
	if err == nil {
		defer file.Close()
		_, err = transfer(ctx, hash, file)
	}
	if err != nil {
		return e, fmt.Errorf("read %s: %w", e.Location, err)
	}
	if hex.EncodeToString(hash.Sum(nil)) != e.Digest {
		e.State, e.Problem = Damaged, "it was altered: it does not match the digest in its receipt"
	}
	return e, nil
}

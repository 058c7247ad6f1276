package backup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/state"
)

// Retention is what Retain did.
type Retention struct {
	Removed []Entry
	// Damaged are the backups that failed their check, or are dated in the future. They were neither counted nor removed.
	Damaged []Entry
}

// Retain keeps the backup that was just saved and the newest others, keep in all,
// and removes older ones. It looks only at those of the same cluster that have
// a receipt and the name that Save gave them. Each that it keeps is checked
// against its receipt before any is removed.
func Retain(ctx context.Context, p Place, saved Entry, keep int) (Retention, error) {
	var done Retention
	entries, err := List(ctx, p)
	if err != nil {
		return done, err
	}
	at := slices.IndexFunc(entries, func(e Entry) bool { return e.Name == saved.Name })
	if at < 0 {
		return done, fmt.Errorf("%s is not listed, so nothing was removed", saved.Location)
	}
	// It is the newest whatever any clock said.
	entries = append(slices.Delete(slices.Clone(entries), at, at+1), entries[at])
	entries = slices.DeleteFunc(entries, func(e Entry) bool {
		return e.Name != saved.Name && (e.ClusterID != saved.ClusterID || e.Name != e.name())
	})
	keep = max(keep, 1)
	if len(entries) <= keep {
		return done, nil
	}
	for _, e := range slices.Backward(entries) {
		if keep > 0 && e.State == Good {
			if e, err = recheck(ctx, p.store, e); err != nil {
				return done, err
			}
		}
		switch {
		case e.State != Good && e.Name == saved.Name:
			return done, fmt.Errorf("%s does not read back, so nothing was removed: %s", e.Location, e.Problem)
		case e.State != Good:
			done.Damaged = append(done.Damaged, e)
		case isPostdated(e, saved, time.Now()):
			e.Problem = "it is dated in the future"
			done.Damaged = append(done.Damaged, e)
		case keep > 0:
			keep--
		default:
			// A receipt that a kill leaves behind is never listed.
			for _, name := range []string{e.Name, e.Name + receiptSuffix} {
				if err := p.store.remove(ctx, name); err != nil && !errors.Is(err, fs.ErrNotExist) {
					return done, fmt.Errorf("remove %s: %w", p.store.locate(name), err)
				}
			}
			e.State = Removed
			done.Removed = append(done.Removed, e)
		}
	}
	return done, nil
}

// isPostdated says that a backup is dated in the future by both the clock that dated the new one and this machine's.
// Its real age is unknown, so it may neither displace another nor be removed as old.
func isPostdated(e, saved Entry, now time.Time) bool {
	return state.InFuture(e.Taken, saved.Taken) && state.InFuture(e.Taken, now)
}

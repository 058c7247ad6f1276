package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"filippo.io/age"

	"github.com/slipway-k8s/slipway/internal/client/etcd"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// Verified is a backup that has passed every check.
type Verified struct {
	Manifest
	// Location names the archive itself, also if a folder was asked for.
	Location string
	// Keys is the key set, by path on a host.
	Keys map[string][]byte
	// Database is the snapshot with its checksum, in a temporary file that has no
	// name. Its offset is 0.
	Database *os.File
}

// Close frees the database's space.
func (v *Verified) Close() error { return v.Database.Close() }

// Open reads an archive to its end, and proves that every digest matches, that the snapshot is intact and that each of its
// Secrets decrypts. Of a folder or prefix it takes the newest backup of the named cluster. If the name is empty, the
// backups there must all be of one cluster.
func (p Place) Open(ctx context.Context, identities []age.Identity, cluster string) (*Verified, error) {
	if !p.Single() {
		entries, err := List(ctx, p)
		if err != nil {
			return nil, err
		}
		if p.name, err = newest(p, entries, cluster, time.Now()); err != nil {
			return nil, err
		}
	}
	file, err := p.store.open(ctx, p.name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s does not exist", p)
	} else if err != nil {
		return nil, fmt.Errorf("read %s: %w", p, err)
	}
	defer file.Close()
	v := &Verified{Location: p.String()}
	if v.Database, err = os.CreateTemp("", "slipway-backup-"); err != nil {
		return nil, err
	}
	if err = os.Remove(v.Database.Name()); err == nil {
		err = v.fill(ctx, file, identities)
	}
	if err != nil {
		v.Close()
		return nil, fmt.Errorf("%s: %w", p, err)
	}
	return v, nil
}

func (v *Verified) fill(ctx context.Context, archive io.Reader, identities []age.Identity) (err error) {
	v.Manifest, v.Keys, err = readArchive(ctx, archive, identities, io.NewOffsetWriter(v.Database, 0))
	if failed, ok := errors.AsType[*fs.PathError](err); ok && failed.Path == v.Database.Name() {
		return fmt.Errorf("its database cannot be unpacked in %s: %w; set TMPDIR to a folder with room", os.TempDir(), failed.Err)
	} else if err != nil {
		return err
	}
	found, err := etcd.VerifySnapshot(ctx, v.Database, v.Keys[layout.EncryptionConfig])
	if err == nil && found != v.Snapshot {
		return errors.New("its snapshot is not the one that its manifest describes")
	}
	return err
}

// newest never falls back on an older backup: that loses data, so it is for the
// operator to choose.
func newest(p Place, entries []Entry, cluster string, now time.Time) (string, error) {
	var clusters []string
	var candidates []Entry
	for _, e := range entries {
		if e.State != Unverified && (cluster == "" || e.Cluster == cluster) {
			candidates, clusters = append(candidates, e), append(clusters, e.Cluster)
		}
	}
	slices.Sort(clusters)
	clusters = slices.Compact(clusters)
	switch {
	case len(entries) == 0:
		return "", fmt.Errorf("%s holds no backup", p)
	case len(candidates) == 0 && cluster != "":
		return "", fmt.Errorf("%s holds no verified backup of cluster %q: name a file from slipway backup list", p, cluster)
	case len(candidates) == 0:
		return "", fmt.Errorf("%s holds no verified backup: name a file from slipway backup list", p)
	case len(clusters) > 1:
		return "", fmt.Errorf("%s holds backups of the clusters %s: name a file from slipway backup list", p, strings.Join(clusters, ", "))
	}
	last := candidates[len(candidates)-1]
	for _, e := range slices.Backward(entries) {
		if e.badReceipt && mayFollow(e, last) {
			return "", fmt.Errorf("%s may be the newest backup, but %s\n  Name it to use it without its receipt, or name the older %s",
				e.Location, e.Problem, last.Location)
		}
	}
	// Revisions cannot settle the order either, since a restore changes them.
	if len(candidates) > 1 && state.InFuture(last.Taken, now) {
		return "", fmt.Errorf("%s is dated in the future, so it may not be the newest backup: name a file from slipway backup list",
			last.Location)
	}
	if last.State == Damaged {
		return "", fmt.Errorf("%s, the newest backup: %s\n  To use an older one, name it from slipway backup list",
			last.Location, last.Problem)
	}
	return last.Name, nil
}

// mayFollow says that an archive whose receipt cannot be read may be a later backup of the same cluster.
// Of one that the operator has named, only the file's time is known.
func mayFollow(e, known Entry) bool {
	if cluster, taken, ok := parseName(e.Name); ok {
		return cluster == known.Cluster && taken.After(known.Taken)
	}
	return e.Taken.After(known.Taken)
}

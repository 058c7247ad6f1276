// Package restore turns a copy of etcd's database into the data folder of a new
// cluster. It links much of etcd's server, so only the agent imports it.
package restore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
	"go.etcd.io/etcd/etcdutl/v3/snapshot"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/slipway-k8s/slipway/internal/client/etcd"
)

// Options describe the new cluster's only member.
type Options struct {
	Name, PeerURL string
	// Token must be new, since the cluster's ID is made from it.
	Token string
	// Raw says that the database is a stopped member's own snap/db, which has no
	// checksum. What that member had only in its log is not in it.
	Raw bool
	Now time.Time
}

// Data makes dataDir/member, which must not exist. That appears whole or not at
// all, and the database is only read.
func Data(database, dataDir string, o Options) error {
	if o.Name == "" || o.PeerURL == "" || o.Token == "" || o.Now.IsZero() {
		return errors.New("a restore needs the member's name and address, a token and the time")
	}
	member := filepath.Join(dataDir, "member")
	if _, err := os.Lstat(member); err == nil {
		return fmt.Errorf("%s exists: set it aside first", member)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	revisions, err := etcd.ReadRevisions(context.Background(), database)
	if err != nil {
		return err
	}
	aside := filepath.Join(dataDir, ".restoring")
	if err := errors.Join(os.RemoveAll(aside), os.MkdirAll(aside, 0o700)); err != nil {
		return err
	}
	defer os.RemoveAll(aside)
	if err := build(snapshot.RestoreConfig{
		SnapshotPath: database, SkipHashCheck: o.Raw, OutputDataDir: aside,
		Name: o.Name, PeerURLs: []string{o.PeerURL}, InitialCluster: o.Name + "=" + o.PeerURL, InitialClusterToken: o.Token,
		MarkCompacted: true, RevisionBump: uint64(nextRevision(revisions.Current, o.Now) - revisions.Newest),
	}); err != nil {
		return fmt.Errorf("restore %s: %w", database, err)
	}
	made := filepath.Join(aside, "member")
	if err := errors.Join(syncFolder(filepath.Join(made, "snap")), syncFolder(made)); err != nil {
		return err
	}
	if err := os.Rename(made, member); err != nil {
		return err
	}
	return syncFolder(dataDir)
}

const (
	leastBump      = 1_000_000_000
	perMillisecond = 10
)

var epoch = time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC)

// nextRevision must be above all that clients have seen, or their watches miss
// changes. A fixed bump would give a second restore of one backup the revisions
// of the first, so it also follows a clock that runs faster than a cluster writes.
func nextRevision(current int64, now time.Time) int64 {
	return max(current+leastBump, perMillisecond*now.Sub(epoch).Milliseconds())
}

func build(config snapshot.RestoreConfig) (err error) {
	// etcd's storage reports failures, such as a full disk, by ending the process.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	log := zap.New(zapcore.NewCore(zapcore.NewConsoleEncoder(zap.NewDevelopmentEncoderConfig()), os.Stderr, zap.ErrorLevel),
		zap.WithFatalHook(zapcore.WriteThenPanic))
	if err := snapshot.NewV3(log).Restore(config); err != nil {
		return err
	}
	return dropAlarms(filepath.Join(config.OutputDataDir, "member", "snap", "db"))
}

// dropAlarms removes those of the old members, which would stop all writes in a
// cluster that no longer has them.
func dropAlarms(path string) error {
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{NoFreelistSync: true, FreelistType: bbolt.FreelistMapType})
	if err != nil {
		return err
	}
	return errors.Join(db.Update(func(tx *bbolt.Tx) error {
		if err := tx.DeleteBucket([]byte("alarm")); err != nil && !errors.Is(err, bolterrors.ErrBucketNotFound) {
			return err
		}
		_, err := tx.CreateBucket([]byte("alarm"))
		return err
	}), db.Close())
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

package etcd

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"

	"go.etcd.io/bbolt"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
)

// Snapshot writes the member's database, followed by its SHA-256, as etcdutl
// restores it. The member must have all that a quorum has committed.
func (c *Client) Snapshot(ctx context.Context, w io.Writer) error {
	if _, err := pb.NewKVClient(c.conn).Range(ctx, &pb.RangeRequest{Key: []byte("/"), CountOnly: true}); err != nil {
		return explain("catch up with the leader", err)
	}
	stream, err := pb.NewMaintenanceClient(c.conn).Snapshot(ctx, &pb.SnapshotRequest{})
	for err == nil {
		var part *pb.SnapshotResponse
		if part, err = stream.Recv(); err == nil {
			if _, err := w.Write(part.Blob); err != nil {
				return err
			}
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return explain("snapshot", err)
}

// StorageVersion is the minor that the member's data is in, such as "3.6.0". It
// follows once all members run that minor, and is "" before 3.6.
func (c *Client) StorageVersion(ctx context.Context) (string, error) {
	self, err := pb.NewMaintenanceClient(c.conn).Status(ctx, &pb.StatusRequest{})
	return self.GetStorageVersion(), explain("status", err)
}

// VerifySnapshot checks a snapshot's checksum and every page of its database, and
// that it holds keys.
func VerifySnapshot(path string) error {
	if err := checkTrailer(path); err != nil {
		return err
	}
	db, err := bbolt.Open(path, 0o400, &bbolt.Options{ReadOnly: true, PreLoadFreelist: true})
	if err != nil {
		return fmt.Errorf("the snapshot does not open: %w", err)
	}
	defer func() { _ = db.Close() }() // it was only read
	return db.View(func(tx *bbolt.Tx) error {
		var damage error
		for err := range tx.Check() {
			if damage == nil {
				damage = fmt.Errorf("the snapshot is damaged: %w", err)
			}
		}
		if keys := tx.Bucket([]byte("key")); damage == nil && (keys == nil || keys.Stats().KeyN == 0) {
			return errors.New("the snapshot holds no keys")
		}
		return damage
	})
}

func checkTrailer(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	hash := sha256.New()
	if _, err := io.CopyN(hash, file, max(0, info.Size()-sha256.Size)); err != nil {
		return err
	}
	trailer, err := io.ReadAll(file)
	if err == nil && !bytes.Equal(trailer, hash.Sum(nil)) {
		return errors.New("the snapshot does not match its checksum")
	}
	return err
}

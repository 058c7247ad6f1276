package etcd

import (
	"context"
	"errors"
	"io"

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

package etcd

import (
	"bytes"
	"context"
	"errors"
	"io"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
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

// A page of the largest values that etcd takes by default fits in maxPage.
const (
	pageSize = 50
	maxPage  = 96 << 20
)

// FirstWithout reads one page of a folder's keys, and returns the first whose value
// does not start with want. next is where the page after begins, or "" at the end.
func (c *Client) FirstWithout(ctx context.Context, folder, from string, want []byte) (key, next string, err error) {
	end := []byte(folder)
	end[len(end)-1]++
	request := &pb.RangeRequest{Key: []byte(from), RangeEnd: end, Limit: pageSize}
	page, err := pb.NewKVClient(c.conn).Range(ctx, request, grpc.MaxCallRecvMsgSize(maxPage))
	if err != nil {
		return "", "", explain("read "+folder, err)
	}
	for _, kv := range page.Kvs {
		if !bytes.HasPrefix(kv.Value, want) {
			return string(kv.Key), "", nil
		}
		if page.More {
			next = string(kv.Key) + "\x00"
		}
	}
	return "", next, nil
}

// Revision is the cluster's current one.
func (c *Client) Revision(ctx context.Context) (int64, error) {
	answer, err := pb.NewKVClient(c.conn).Range(ctx, &pb.RangeRequest{Key: []byte("/"), CountOnly: true})
	return answer.GetHeader().GetRevision(), explain("read the revision", err)
}

// OwnRevision is the newest that the member has applied. It needs no quorum.
func (c *Client) OwnRevision(ctx context.Context) (int64, error) {
	self, err := pb.NewMaintenanceClient(c.conn).Status(ctx, &pb.StatusRequest{})
	return self.GetHeader().GetRevision(), explain("status", err)
}

package etcd

import (
	"bytes"
	"context"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
)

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

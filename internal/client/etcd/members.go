package etcd

import (
	"context"
	"errors"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
)

// These change the membership. Each fails for reasons that pass by themselves,
// such as a leader change or voters that connected less than five seconds ago, so
// callers observe and ask again.

// AddLearner adds a member without a vote.
func (c *Client) AddLearner(ctx context.Context, peerURL string) error {
	_, err := pb.NewClusterClient(c.conn).MemberAdd(ctx, &pb.MemberAddRequest{PeerURLs: []string{peerURL}, IsLearner: true})
	return explain("add a learner", err)
}

// Promote gives a learner its vote. etcd refuses until it has caught up.
func (c *Client) Promote(ctx context.Context, id uint64) error {
	_, err := pb.NewClusterClient(c.conn).MemberPromote(ctx, &pb.MemberPromoteRequest{ID: id})
	return explain("promote the learner", err)
}

// Remove takes a member out.
func (c *Client) Remove(ctx context.Context, id uint64) error {
	_, err := pb.NewClusterClient(c.conn).MemberRemove(ctx, &pb.MemberRemoveRequest{ID: id})
	return explain("remove the member", err)
}

// Move changes the address at which the others look for a member.
func (c *Client) Move(ctx context.Context, id uint64, peerURL string) error {
	_, err := pb.NewClusterClient(c.conn).MemberUpdate(ctx, &pb.MemberUpdateRequest{ID: id, PeerURLs: []string{peerURL}})
	return explain("change the member's address", err)
}

// HandOver makes another member the leader. Only the leader can be asked.
func (c *Client) HandOver(ctx context.Context, to uint64) error {
	_, err := pb.NewMaintenanceClient(c.conn).MoveLeader(ctx, &pb.MoveLeaderRequest{TargetID: to})
	return explain("move the leader", err)
}

// ErrNoMember says that a member to change is not there.
var ErrNoMember = errors.New("etcd has no such member")

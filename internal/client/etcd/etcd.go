// Package etcd talks to one etcd member.
package etcd

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"

	"github.com/slipway-k8s/slipway/internal/model/state"
)

// Client uses etcd's gRPC API directly. etcd's own client would retry and
// balance, and every call here is meant for one member, once. A change of
// membership that timed out may have taken effect, so observe before asking again.
type Client struct {
	conn       *grpc.ClientConn
	web        *http.Transport
	metricsURL string
}

const reconnect = 200 * time.Millisecond

// New returns a client that connects on first use.
func New(address string, config *tls.Config, dial func(ctx context.Context, network, address string) (net.Conn, error)) (*Client, error) {
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(credentials.NewTLS(config)),
		// A member that restarts is back within seconds, and is then needed at once.
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: reconnect, Multiplier: 1, MaxDelay: reconnect},
			MinConnectTimeout: 10 * time.Second,
		}),
		grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) { return dial(ctx, "tcp", address) }))
	web := &http.Transport{TLSClientConfig: config, DialContext: dial, DisableKeepAlives: true}
	return &Client{conn, web, "https://" + address + "/metrics"}, err
}

// Close ends the connection.
func (c *Client) Close() error { return c.conn.Close() }

// Observe returns the membership and the alarms, as confirmed by a quorum.
func (c *Client) Observe(ctx context.Context) (*state.Etcd, error) {
	list, err := pb.NewClusterClient(c.conn).MemberList(ctx, &pb.MemberListRequest{Linearizable: true})
	if err != nil {
		return nil, explain("list members", err)
	}
	self, err := pb.NewMaintenanceClient(c.conn).Status(ctx, &pb.StatusRequest{})
	if err != nil {
		return nil, explain("status", err)
	}
	etcd := &state.Etcd{}
	if len(self.Errors) > 0 { // they include the alarms, as text
		if etcd.Alarms, err = c.alarms(ctx); err != nil {
			return nil, err
		}
	}
	for _, m := range list.Members {
		etcd.Members = append(etcd.Members, state.EtcdMember{
			Member: state.Member{Name: m.Name, Address: peerAddress(m.PeerURLs)},
			ID:     m.ID, Learner: m.IsLearner, Leader: m.ID == self.Leader,
		})
	}
	slices.SortFunc(etcd.Members, func(a, b state.EtcdMember) int { return cmp.Compare(a.Name, b.Name) })
	return etcd, nil
}

func peerAddress(urls []string) netip.Addr {
	for _, raw := range urls {
		if u, err := url.Parse(raw); err == nil {
			if addr, err := netip.ParseAddr(u.Hostname()); err == nil {
				return addr
			}
		}
	}
	return netip.Addr{}
}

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

func explain(what string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("etcd: %s: %s", what, status.Convert(err).Message())
}

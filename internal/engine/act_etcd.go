package engine

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-k8s/slipway/internal/client/etcd"
	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

const (
	memberTimeout = time.Minute
	// peerTimeout is how long a learner that is starting may take to be reachable.
	peerTimeout = 30 * time.Second
)

// memberChange is a request to etcd, and the host to send it through; any will
// do if that is the zero value.
type memberChange struct {
	via  netip.Addr
	call func(context.Context, *etcd.Client) error
}

// changeMembers observes before every attempt, since one that timed out may still
// have taken effect. next returns nil once nothing is left to do.
func (t *task) changeMembers(ctx context.Context, timeout time.Duration, next func(*state.Etcd) (*memberChange, error)) error {
	return t.slowdown().For(ctx, apiInterval, timeout, t.waiting, func(ctx context.Context) (string, error) {
		members, err := t.session.observeEtcd(ctx, t.via)
		if err != nil {
			return err.Error(), nil //nolint:nilerr // etcd may be electing a leader, so try again
		}
		change, err := next(members)
		if change == nil || err != nil {
			return "", err
		}
		if i := slices.IndexFunc(t.via.etcd, t.session.connected); !change.via.IsValid() && i >= 0 {
			change.via = t.via.etcd[i]
		}
		if err := t.session.withEtcd(ctx, []netip.Addr{change.via}, change.call); err != nil {
			return err.Error(), nil //nolint:nilerr // see the methods of etcd.Client
		}
		return "", nil
	})
}

func (t *task) handOver(ctx context.Context, a action.HandOver) error {
	return t.changeMembers(ctx, memberTimeout, func(members *state.Etcd) (*memberChange, error) {
		from, to := members.Find(state.Member{Name: a.From}), members.Find(state.Member{Name: a.To})
		if _, err := t.session.client(t.step.Host); from == nil || to == nil || !from.Leader || err != nil {
			return nil, nil //nolint:nilerr // a leader that cannot be asked is replaced by an election
		}
		return &memberChange{t.step.Host, func(ctx context.Context, c *etcd.Client) error { return c.HandOver(ctx, to.ID) }}, nil
	})
}

func (t *task) addLearner(ctx context.Context, a action.AddLearner) error {
	return t.changeMembers(ctx, memberTimeout, func(members *state.Etcd) (*memberChange, error) {
		if members.Find(a.Member) != nil {
			return nil, nil
		}
		return &memberChange{call: func(ctx context.Context, c *etcd.Client) error {
			return c.AddLearner(ctx, component.PeerURL(a.Member.Address))
		}}, nil
	})
}

func (t *task) moveMember(ctx context.Context, a action.MoveMember) error {
	return t.changeMembers(ctx, memberTimeout, func(members *state.Etcd) (*memberChange, error) {
		m := members.Find(a.Member)
		if m == nil {
			return nil, etcd.ErrNoMember
		}
		return &memberChange{call: func(ctx context.Context, c *etcd.Client) error {
			return c.Move(ctx, m.ID, component.PeerURL(a.Member.Address))
		}}, nil
	})
}

func (t *task) removeMember(ctx context.Context, a action.RemoveMember) error {
	for _, from := range a.SilentTo {
		switch err := t.reach(ctx, from, a.Member.Address); {
		case err == nil:
			return fmt.Errorf("its member stays: something still answers as etcd at %s", a.Member.Address)
		case errors.Is(err, agentapi.ErrConnectionLost):
			return err // which says nothing of the member
		}
	}
	return t.changeMembers(ctx, memberTimeout, func(members *state.Etcd) (*memberChange, error) {
		m := members.Find(a.Member)
		switch {
		case m == nil:
			return nil, nil
		case a.LearnerOnly && !m.Learner:
			return nil, errors.New("the member has become a voter, and stays")
		}
		return &memberChange{call: func(ctx context.Context, c *etcd.Client) error { return c.Remove(ctx, m.ID) }}, nil
	})
}

// promote watches the learner's process meanwhile, so that one that crashes ends
// the wait with its own complaint.
func (t *task) promote(ctx context.Context, a action.Promote) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return t.awaitHealthy(ctx, action.Healthy{Process: component.Etcd, Goal: a.Goal}) })
	group.Go(func() error {
		// A learner catches up over connections that it opens itself, so etcd
		// would promote one that no peer can connect to.
		if err := t.slowdown().For(ctx, apiInterval, peerTimeout, t.waiting, func(ctx context.Context) (string, error) {
			for _, from := range a.Peers {
				if err := t.reach(ctx, from, a.Member.Address); err != nil {
					return fmt.Sprintf("%s cannot connect to its peer port %d: %v", from, layout.EtcdPeerPort, err), nil
				}
			}
			return "", nil
		}); err != nil {
			return err
		}
		return t.changeMembers(ctx, startTimeout, func(members *state.Etcd) (*memberChange, error) {
			m := members.Find(a.Member)
			switch {
			case m == nil:
				return nil, etcd.ErrNoMember
			case !m.Learner:
				return nil, nil
			}
			return &memberChange{call: func(ctx context.Context, c *etcd.Client) error { return c.Promote(ctx, m.ID) }}, nil
		})
	})
	return group.Wait()
}

// reach connects from one host to another's etcd peer port.
func (t *task) reach(ctx context.Context, from, to netip.Addr) error {
	agent, err := t.session.client(from)
	if err != nil {
		return err
	}
	ctx, cancel := t.session.slowdownOf(from).WithTimeout(ctx, 2*time.Second)
	defer cancel()
	conn, err := agent.DialContext(ctx, "tcp", netip.AddrPortFrom(to, layout.EtcdPeerPort).String())
	if errors.Is(err, context.DeadlineExceeded) {
		return errors.New("no answer")
	} else if err != nil {
		return err
	}
	return conn.Close()
}

func (t *task) awaitStorage(ctx context.Context, a action.AwaitStorage) error {
	return t.slowdown().For(ctx, apiInterval, memberTimeout, t.waiting, func(ctx context.Context) (missing string, _ error) {
		if err := t.session.withEtcd(ctx, []netip.Addr{t.step.Host}, func(ctx context.Context, c *etcd.Client) error {
			version, err := c.StorageVersion(ctx)
			if release.MinorOf(version) < a.Minor {
				missing = fmt.Sprintf("etcd has not yet moved its data to 3.%d", a.Minor)
			}
			return err
		}); err != nil {
			return err.Error(), nil //nolint:nilerr // etcd may be electing a leader, so try again
		}
		return missing, nil
	})
}

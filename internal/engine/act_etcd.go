package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-k8s/slipway/internal/client/etcd"
	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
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
	// rewriteTimeout bounds work that goes through a member's whole database.
	rewriteTimeout = 15 * time.Minute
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
		via := cmp.Or(change.via, lists.Find(t.via.etcd, t.session.connected))
		if err := t.session.withEtcd(ctx, []netip.Addr{via}, change.call); err != nil {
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

// pollEtcd waits for a condition of etcd. It takes an error for something to wait for, since etcd may be electing a leader.
func (t *task) pollEtcd(ctx context.Context, hosts []netip.Addr, check func(context.Context, *etcd.Client) error) error {
	return t.slowdown().For(ctx, apiInterval, memberTimeout, t.waiting, func(ctx context.Context) (missing string, _ error) {
		if err := t.session.withEtcd(ctx, hosts, check); err != nil {
			missing = err.Error()
		}
		return missing, nil
	})
}

func (t *task) awaitStorage(ctx context.Context, a action.AwaitStorage) error {
	return t.pollEtcd(ctx, []netip.Addr{t.step.Host}, func(ctx context.Context, c *etcd.Client) error {
		version, err := c.StorageVersion(ctx)
		if err == nil && release.MinorOf(version) < a.Minor {
			err = fmt.Errorf("etcd has not yet moved its data to 3.%d", a.Minor)
		}
		return err
	})
}

func (t *task) clearNoSpace(ctx context.Context, a action.ClearNoSpace) error {
	if a.StillFull != nil {
		return a.StillFull
	}
	return t.session.withEtcd(ctx, t.via.etcd, func(ctx context.Context, c *etcd.Client) error { return c.ClearNoSpace(ctx) })
}

func (t *task) defragment(ctx context.Context) error {
	return t.rewrite(ctx, t.step.Host, func(ctx context.Context, c *etcd.Client) error { return c.Defragment(ctx) })
}

func (t *task) compact(ctx context.Context) error {
	var revision int64
	if err := t.session.withEtcd(ctx, t.via.etcd, func(ctx context.Context, c *etcd.Client) (err error) {
		revision, err = c.Revision(ctx)
		return err
	}); err != nil {
		return err
	}
	for _, addr := range t.via.etcd {
		if err := t.rewrite(ctx, addr, func(ctx context.Context, c *etcd.Client) error { return c.Compact(ctx, revision) }); err != nil {
			return err
		}
	}
	return nil
}

// rewrite is withEtcd for a call that takes long.
func (t *task) rewrite(ctx context.Context, addr netip.Addr, call func(context.Context, *etcd.Client) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, rewriteTimeout, errors.New("etcd has not finished in "+rewriteTimeout.String()))
	defer cancel()
	err := t.session.withEtcd(ctx, []netip.Addr{addr}, func(_ context.Context, c *etcd.Client) error { return call(ctx, c) })
	return cmp.Or(context.Cause(ctx), err)
}

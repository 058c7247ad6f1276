package engine

import (
	"context"
	"iter"
	"maps"
	"net/netip"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-k8s/slipway/internal/lib/wait"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
)

// ask calls a method of the agent on a host.
func ask[Request, Result any](
	ctx context.Context, s *Session, addr netip.Addr, method agentapi.Method[Request, Result], req Request,
) (Result, error) {
	return askWith(ctx, s, addr, method, req, agentapi.Extras{})
}

func askWith[Request, Result any](
	ctx context.Context, s *Session, addr netip.Addr, method agentapi.Method[Request, Result], req Request, extras agentapi.Extras,
) (result Result, _ error) {
	client, err := s.client(addr)
	if err != nil {
		return result, err
	}
	return method.CallWith(ctx, client, req, extras)
}

func askBriefly[Request, Result any](
	ctx context.Context, s *Session, addr netip.Addr, method agentapi.Method[Request, Result], req Request,
) (Result, error) {
	ctx, cancel := s.slowdownOf(addr).WithTimeout(ctx, observeTimeout)
	defer cancel()
	return ask(ctx, s, addr, method, req)
}

// tell calls a method without a result on the step's host.
func tell[Request any](ctx context.Context, t *task, method agentapi.Method[Request, agentapi.None], req Request) error {
	_, err := askWith(ctx, t.session, t.step.Host, method, req, agentapi.Extras{Progress: t.waiting})
	return err
}

// bounded calls fn for all hosts, maxLogins at a time.
func bounded[Host any](hosts iter.Seq[Host], fn func(Host)) {
	var group errgroup.Group
	group.SetLimit(maxLogins)
	for host := range hosts {
		group.Go(func() error {
			fn(host)
			return nil
		})
	}
	_ = group.Wait() // none returns an error
}

// gather is bounded with an answer from each host.
func gather[Host comparable, Answer any](hosts iter.Seq[Host], fn func(Host) Answer) map[Host]Answer {
	var mu sync.Mutex
	answers := map[Host]Answer{}
	bounded(hosts, func(host Host) {
		answer := fn(host)
		mu.Lock()
		defer mu.Unlock()
		answers[host] = answer
	})
	return answers
}

// failures returns the errors that are not nil, in the order of their hosts.
func failures(results map[netip.Addr]error) (errs []error) {
	for _, addr := range slices.SortedFunc(maps.Keys(results), netip.Addr.Compare) {
		if results[addr] != nil {
			errs = append(errs, results[addr])
		}
	}
	return errs
}

// slowdownOf asks the hosts how overloaded they are, and uses the worst. A host that does not answer extends no timeout.
func (s *Session) slowdownOf(addrs ...netip.Addr) wait.Slowdown {
	agents := map[netip.Addr]*agentapi.Client{}
	for _, addr := range addrs {
		if agent, err := s.client(addr); err == nil {
			agents[addr] = agent
		}
	}
	return func(ctx context.Context) (slowest float64) {
		var mu sync.Mutex
		bounded(maps.Values(agents), func(agent *agentapi.Client) {
			factor, _ := agentapi.Slowdown.Call(ctx, agent, agentapi.None{})
			mu.Lock()
			defer mu.Unlock()
			slowest = max(slowest, factor)
		})
		return slowest
	}
}

// slowdown is that of the step's host, the control plane and the named nodes.
func (t *task) slowdown(nodes ...string) wait.Slowdown {
	addrs := slices.Concat([]netip.Addr{t.step.Host}, t.via.etcd, t.via.api)
	for _, node := range nodes {
		addrs = append(addrs, t.addresses[node])
	}
	return t.session.slowdownOf(addrs...)
}

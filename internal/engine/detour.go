package engine

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

// detourTimeout covers a balancer's next few health checks of the API servers.
const detourTimeout = 5 * time.Second

// needsDetour says that a restart stops an API server whose part of the kubernetes Service another can take.
func (t *task) needsDetour(a action.Restart) bool {
	stopsServer := slices.ContainsFunc(a.Targets, func(target agentapi.RestartTarget) bool {
		return target.Runner.Name == component.APIServer
	})
	hasOtherServer := slices.ContainsFunc(t.via.api, func(addr netip.Addr) bool { return addr != t.step.Host })
	return stopsServer && hasOtherServer && t.session.cluster.Network.KubeProxy != networking.None
}

// detour returns once the nodes send no new connection for the kubernetes Service to the step's host.
// That lasts until end is called. A node that cannot do so relies on its kube-proxy, and does not delay the step.
func (t *task) detour(ctx context.Context) (end func()) {
	const httpsPort = 443
	s := t.session
	request := agentapi.DetourRequest{Service: netip.AddrPortFrom(s.cluster.Network.APIAddress(), httpsPort), Avoid: t.step.Host}
	ctx, cancel := context.WithCancel(ctx)
	var calls, moving sync.WaitGroup
	var tellFirst sync.Once
	for _, node := range s.cluster.Nodes {
		c := s.hosts[node.IP()]
		connected := c != nil && c.err == nil
		if !connected || !s.looksAt(c) || node.InMaintenance() {
			continue
		}
		agent, slowdown := c.client, s.slowdownOf(node.IP())
		moved := make(chan error, 1)
		settle := func(err error) {
			select {
			case moved <- err:
			default:
			}
		}
		calls.Go(func() {
			_, err := agentapi.Detour.CallWith(ctx, agent, request, agentapi.Extras{Milestone: func() { settle(nil) }})
			settle(err)
		})
		moving.Go(func() {
			patience, stop := slowdown.WithTimeout(ctx, detourTimeout)
			defer stop()
			err := errors.New("it found no other that is ready")
			select {
			case err = <-moved:
			case <-patience.Done():
			}
			if err != nil && ctx.Err() == nil {
				tellFirst.Do(func() {
					const format = "%s could not move its traffic off the API server on %s, and leaves that to kube-proxy: %v"
					t.world.notify(node.Name, fmt.Sprintf(format, node.IP(), t.step.Node, err))
				})
			}
		})
	}
	moving.Wait()
	return func() {
		cancel()
		calls.Wait()
	}
}

package podnet

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"sync"

	"github.com/slipway-k8s/slipway/internal/agent/datapath"
	"github.com/slipway-k8s/slipway/internal/model/daemon"
	"github.com/slipway-k8s/slipway/internal/model/layout"
)

// tunnelWish is the annotation with which a node asks for the tunnel. Every node reads it, so both
// ends of a path change together. Nothing but a person takes back the wish that a trial led to, so it cannot flap.
type tunnelWish string

const (
	tunnelAnnotation = "slipway/tunnel"

	noWish tunnelWish = ""
	// byConfiguration follows network.tunnel: always, and byTrial a failure of direct routes.
	byConfiguration tunnelWish = "always"
	byTrial         tunnelWish = "needed"

	// trialsNeeded in a row must favour the tunnel, which takes longer than a node needs to repair itself.
	trialsNeeded = 2
)

// configuredWish is the annotation that a node should have, given the one that it has.
func configuredWish(config daemon.PodNetworkConfig, has tunnelWish) tunnelWish {
	switch {
	case config.Tunnel:
		return byConfiguration
	case has == byConfiguration:
		return noWish
	}
	return has
}

func unannounced(config daemon.PodNetworkConfig, has tunnelWish) error {
	if configuredWish(config, has) != has {
		return fmt.Errorf("waiting for the annotation %s of node %s to follow network.tunnel", tunnelAnnotation, config.Node)
	}
	return nil
}

// evidence is what was found of the ways to a peer that is routed to directly.
type evidence struct {
	// pods says that the probes reach each other.
	pods bool
	// gateways says that the hosts reach each other at their pod addresses, which needs no forwarding by either.
	gateways bool
	tunnel   bool
}

// favoursTunnel says that the network between two hosts drops pod addresses but carries the
// tunnel, and that the tunnel would break nothing that works. A dead peer is evidence of nothing.
func favoursTunnel(all []evidence) bool {
	helps := slices.ContainsFunc(all, func(e evidence) bool { return e.tunnel && !e.pods && !e.gateways })
	harms := slices.ContainsFunc(all, func(e evidence) bool { return !e.tunnel && e.pods })
	return helps && !harms
}

// wisher keeps this node's tunnelWish.
type wisher struct{ *keeper }

func (w wisher) pass(ctx context.Context) bool {
	own := w.nodes.get(w.config.Node)
	if own.Name == "" {
		return true
	}
	want := configuredWish(w.config, own.Tunnel)
	if want == noWish && own.Tunnel == noWish && w.directFails(ctx) {
		want = byTrial
	}
	if want == own.Tunnel {
		return true
	}
	err := w.announce(ctx, want)
	if w.health.setAPIError(tunnelAnnotation, err); err == nil {
		w.log.Info("annotation set", tunnelAnnotation, want)
	}
	return err == nil
}

func (w wisher) directFails(ctx context.Context) bool {
	// While the pods reach each other, which is nearly always, the other ways need not be tried.
	if !slices.ContainsFunc(w.gather(ctx, false), func(e evidence) bool { return !e.pods }) {
		return false
	}
	for range trialsNeeded {
		if !favoursTunnel(w.gather(ctx, true)) {
			return false
		}
	}
	return ctx.Err() == nil
}

func (w wisher) gather(ctx context.Context, allWays bool) []evidence {
	v := w.vantage.Load()
	if !v.hasProbe() {
		return nil
	}
	direct := slices.DeleteFunc(slices.Clone(v.peers), func(p peer) bool { return p.tunnelled })
	found := make([]evidence, len(direct))
	var running sync.WaitGroup
	for i, p := range direct {
		running.Go(func() { found[i].pods = v.reachesPods(ctx, p) == nil })
		if allWays {
			running.Go(func() { found[i].gateways = v.reachesGateway(ctx, p) == nil })
			running.Go(func() { found[i].tunnel = greet(ctx, p.end) == nil })
		}
	}
	running.Wait()
	return found
}

// reachesGateway sends only small packets: a link that loses large ones would lose the tunnel's too.
func (v *vantage) reachesGateway(ctx context.Context, p peer) error {
	own := v.own[slices.IndexFunc(v.own, func(pods netip.Prefix) bool { return pods.Addr().Is4() == p.pods.Addr().Is4() })]
	gateway := netip.AddrPortFrom(datapath.Gateway(p.pods), layout.ProbePort)
	return datapath.Echo(ctx, datapath.Host{Address: datapath.Gateway(own)}, gateway, 0)
}

func (w wisher) announce(ctx context.Context, wish tunnelWish) error {
	value := &wish
	if wish == noWish {
		value = nil
	}
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"annotations": map[string]*tunnelWish{tunnelAnnotation: value}}})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	if err := w.api.Do(ctx, http.MethodPatch, nodeKind.path("")+"/"+w.config.Node, patch, nil); err != nil {
		return fmt.Errorf("annotate the Node: %w", err)
	}
	return nil
}

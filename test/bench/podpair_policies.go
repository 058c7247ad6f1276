//go:build bench

package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-k8s/slipway/internal/lib/wait"
	"github.com/slipway-k8s/slipway/internal/model/layout"
)

const (
	pairPolicies = "/apis/networking.k8s.io/v1/namespaces/default/networkpolicies"
	writesAtOnce = 8
)

// pairPolicyName sorts as the numbers do, which is also the order in which a node tries policies.
func pairPolicyName(n int) string { return fmt.Sprintf("pair-%03d", n) }

// createPolicy makes one that selects both pods, in both directions. Only the last of manyPolicies lets the client reach the server.
func (p *podPair) createPolicy(ctx context.Context, n int) error {
	ingress, egress := []int{10000 + n}, []int{10000 + n}
	if n == manyPolicies-1 {
		ingress, egress = []int{admittedPort, noEgressPort}, []int{admittedPort, noIngressPort}
	}
	policy, err := renderJSON("pair-policy.yaml", map[string]any{
		"Name": pairPolicyName(n), "Block": fmt.Sprintf("198.%d.%d", 18+n/256, n%256), "Ingress": ingress, "Egress": egress,
	})
	if err != nil {
		return err
	}
	return p.write(ctx, http.MethodPost, pairPolicies, policy)
}

func (p *podPair) deletePolicy(ctx context.Context, n int) error {
	return p.write(ctx, http.MethodDelete, pairPolicies+"/"+pairPolicyName(n), nil)
}

// imposePolicies returns once both nodes enforce manyPolicies. The one that admits the client
// is written last, so a node that both shuts a port and admits the client has them all.
func (p *podPair) imposePolicies(ctx context.Context) error {
	if err := p.write(ctx, http.MethodDelete, pairPolicies, nil); err != nil {
		return err
	}
	writes, writing := errgroup.WithContext(ctx)
	writes.SetLimit(writesAtOnce)
	for n := range manyPolicies - 1 {
		writes.Go(func() error { return p.createPolicy(writing, n) })
	}
	if err := writes.Wait(); err != nil {
		return err
	}
	if err := p.createPolicy(ctx, manyPolicies-1); err != nil {
		return err
	}
	return p.awaitPorts(ctx, open, shut, shut)
}

// removePolicies returns once neither node enforces any.
func (p *podPair) removePolicies(ctx context.Context) error {
	if err := p.write(ctx, http.MethodDelete, pairPolicies, nil); err != nil {
		return err
	}
	return p.awaitPorts(ctx, open, open, open)
}

// awaitPorts waits until the client finds the server's three ports as given.
func (p *podPair) awaitPorts(ctx context.Context, want ...string) error {
	return wait.For(ctx, 200*time.Millisecond, time.Minute, func(string) {}, func(ctx context.Context) (string, error) {
		found, err := p.inClient(ctx, "dial", p.serverAt(admittedPort), p.serverAt(noEgressPort), p.serverAt(noIngressPort))
		if err != nil || slices.Equal(strings.Fields(found), want) {
			return "", err
		}
		return fmt.Sprintf("the server's ports are [%s], and not %s", found, want), nil
	})
}

// write uses the judge's open connection, so that no start of kubectl is on the clock.
func (p *podPair) write(ctx context.Context, method, path string, object []byte) error {
	url := "https://" + netip.AddrPortFrom(p.judge.controlPlanes[0].Address, layout.APIServerPort).String() + path
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(object))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	// Deleting all the policies can take longer than the judge would wait.
	response, err := (&http.Client{Transport: p.judge.api.Transport, Timeout: time.Minute}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode/100 != 2 {
		return fmt.Errorf("%s %s: %s: %s", method, path, response.Status, answer)
	}
	return err
}

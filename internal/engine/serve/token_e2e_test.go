//go:build e2e

package serve

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/engine"
	"github.com/slipway-k8s/slipway/internal/engine/serve/dashboard"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/event"
	"github.com/slipway-k8s/slipway/test/fakes/vaulttest"
)

// serveFor runs a Keeper that reads its spec once, and can then reach no host. It returns what was said of Vault, and the spec.
func serveFor(t *testing.T, duration time.Duration, address, token string) (said []string, c *clusterfile.Cluster) {
	t.Helper()
	c, err := clusterfile.Parse(fmt.Appendf(nil, `{apiVersion: slipway/v1, kind: Cluster, name: a, kubernetes: v1.34.3,
nodes: [{address: 192.0.2.1, role: control-plane}], pki: {etcdCA: {vault: %s}, vault: {address: %q, token: {env: TOKEN}}}}`,
		vaulttest.EtcdMount, address))
	if err == nil {
		err = c.Resolve("/", clusterfile.Sources{LookupEnv: func(name string) (string, bool) { return token, name == "TOKEN" }})
	}
	if err != nil {
		t.Fatal(err)
	}
	var mu sync.Mutex
	linked := false
	k := Keeper{Interval: time.Second, Board: dashboard.New()}
	k.Connect = func(ctx context.Context) (*Link, error) {
		if linked {
			return nil, errors.New("no host answers")
		}
		linked = true
		session := engine.Connect(ctx, nil, c, nil)
		return &Link{Session: session, Cluster: c, Close: session.Close}, nil
	}
	k.Events = func(e event.Event) {
		mu.Lock()
		defer mu.Unlock()
		if strings.HasPrefix(e.Message, "vault: ") {
			said = append(said, e.Message)
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), duration)
	defer cancel()
	k.Run(ctx)
	return said, c
}

func TestAVaultTokenIsRenewed(t *testing.T) {
	v := vaulttest.Start(t)
	v.Write("sys/policies/acl/renewal", map[string]any{"policy": vaulttest.RenewalPolicy})
	// Vault goes by the real clock. A renewal may be late by two thirds of this, and all cases wait side by side.
	const ttl = 24 * time.Second
	var cases sync.WaitGroup
	defer cases.Wait()
	for name, c := range map[string]struct {
		token    map[string]any
		survives bool
		said     string
	}{
		"with a TTL":              {map[string]any{"ttl": ttl.String()}, true, ""},
		"periodic":                {map[string]any{"period": ttl.String()}, true, ""},
		"that never expires":      {map[string]any{"policies": "root"}, true, ""},
		"near its maximum TTL":    {map[string]any{"ttl": ttl.String(), "explicit_max_ttl": "25s"}, false, "reaches its maximum TTL"},
		"far from its maximum":    {map[string]any{"ttl": "768h"}, true, ""},
		"that is not renewable":   {map[string]any{"ttl": ttl.String(), "renewable": false}, false, "use a periodic token"},
		"whose policy forbids it": {map[string]any{"ttl": ttl.String(), "policies": "slipway"}, false, "auth/token/renew-self"},
	} {
		test := func(t *testing.T) {
			request := map[string]any{"policies": []string{"slipway", "renewal"}, "no_default_policy": true}
			maps.Copy(request, c.token)
			token := v.Write("auth/token/create", request).Auth.ClientToken
			duration := ttl / 2
			if c.token["ttl"] == ttl.String() || c.token["period"] != nil {
				duration = ttl + ttl/2
			}
			said, cluster := serveFor(t, duration, v.Address, token)

			session := engine.Connect(t.Context(), nil, cluster, nil)
			defer session.Close()
			if err := session.TryVault(t.Context()); (err == nil) != c.survives {
				t.Errorf("signing after %s: %v", duration, err)
			}
			all := strings.Join(said, "\n")
			// After the warning comes the token's end. A renewal in its very last second fails in words of its own.
			others := slices.DeleteFunc(slices.Clone(said), func(text string) bool { return strings.Contains(text, "past the max TTL") })
			if (all == "") != (c.said == "") || !strings.Contains(all, c.said) || strings.Contains(all, token) || len(others) > 2 {
				t.Errorf("serve said %q, want %q", said, c.said)
			}
		}
		cases.Go(func() { t.Run(name, test) })
	}
}

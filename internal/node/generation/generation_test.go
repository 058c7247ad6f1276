package generation

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http/httptest"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/pki"
	"github.com/slipway-k8s/slipway/internal/spec"
	"github.com/slipway-k8s/slipway/internal/state"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var longAgo = time.Now().AddDate(-1, 0, 0)

func newKeys() pki.Files {
	return must(pki.NewKeySet(pki.Authorities{Lifetime: 100000 * time.Hour}, true, longAgo))
}

func identity(clusterID string, generation int) state.Identity {
	return state.Identity{KeySet: state.KeySet{ClusterID: clusterID}, Generation: generation}
}

// present starts a server with a certificate of the identity, which has long expired.
func present(t *testing.T, keys pki.Files, id state.Identity, forServer bool) string {
	subject := state.Subject{CommonName: "system:node:w1", Groups: []string{id.GenerationGroup()}, Server: forServer, Client: !forServer}
	key := must(pki.NewKey())
	cert := must(pki.Sign(keys[layout.CACert], keys[state.ClusterCA.KeyPath()], subject, must(key.Request(subject)), longAgo, time.Hour))
	server := httptest.NewUnstartedServer(nil)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{must(tls.X509KeyPair(cert, key.PEM))}, ClientAuth: tls.RequestClientCert}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func TestOnlyTheClustersCACanProveANewerGeneration(t *testing.T) {
	ours, theirs := newKeys(), newKeys()
	for name, c := range map[string]struct {
		server string
		want   int
	}{
		"a newer generation":               {present(t, ours, identity("prod", 8), true), 8},
		"the same generation":              {present(t, ours, identity("prod", 7), true), 0},
		"an older generation":              {present(t, ours, identity("prod", 6), true), 0},
		"no generation":                    {present(t, ours, identity("prod", 0), true), 0},
		"another CA with the same name":    {present(t, theirs, identity("prod", 8), true), 0},
		"another cluster with our CA":      {present(t, ours, identity("staging", 8), true), 0},
		"a person's certificate and group": {present(t, ours, identity("prod", 8), false), 0},
	} {
		proof, found := FindNewer(t.Context(), identity("prod", 7), ours[layout.CACert], []string{c.server})
		if proof.Generation != c.want || found != (c.want > 0) {
			t.Errorf("%s: got %v, %v, want the generation %d", name, proof, found, c.want)
		}
	}
}

func TestASilentServerProvesNothingAndHidesNoOther(t *testing.T) {
	keys := newKeys()
	listener := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	defer func() { _ = listener.Close() }()
	silent, newer := listener.Addr().String(), present(t, keys, identity("prod", 1), true)

	if proof, _ := FindNewer(t.Context(), identity("prod", 0), keys[layout.CACert], []string{silent, newer}); proof.Server != newer {
		t.Errorf("got %v, want a proof from %s", proof, newer)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if proof, found := FindNewer(ctx, identity("prod", 0), keys[layout.CACert], []string{silent}); found {
		t.Errorf("silence proved %v", proof)
	}
}

func member(n int) state.Member {
	return state.Member{Address: netip.MustParseAddr(fmt.Sprint("192.0.2.", n))}
}

func TestServersAreTheOtherNodesAndTheSharedAddresses(t *testing.T) {
	own := state.Identity{Address: member(1).Address, Founders: []state.Member{member(1), member(2)}}
	roster := &state.Roster{Nodes: []state.RosterNode{{Member: member(2)}, {Member: member(3)}}}
	for api, shared := range map[string]string{"{endpoint: api.example}": "api.example:6443", "{virtualIP: 192.0.2.9}": "192.0.2.9:6443"} {
		file := must(spec.Parse([]byte("{apiVersion: slipway/v1, kind: Cluster, name: prod, kubernetes: v1.34.3, api: " + api +
			", nodes: [{address: 192.0.2.1, role: control-plane}]}")))
		got := slices.Sorted(slices.Values(Servers(own, roster, &state.Applied{Spec: must(file.Record())})))
		if want := []string{"192.0.2.2:10250", "192.0.2.3:10250", shared}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if got := Servers(own, nil, nil); !slices.Equal(got, []string{"192.0.2.2:10250"}) {
		t.Errorf("without records, got %q", got)
	}
}

func TestRoundsComeToEveryNodeOfALargeCluster(t *testing.T) {
	roster, asked := &state.Roster{}, map[string]bool{}
	for n := range 100 {
		roster.Nodes = append(roster.Nodes, state.RosterNode{Member: member(n)})
	}
	for range 200 {
		servers := Servers(state.Identity{}, roster, nil)
		if len(servers) != maxKubelets {
			t.Fatalf("a round asks %d nodes", len(servers))
		}
		for _, server := range servers {
			asked[server] = true
		}
	}
	if len(asked) != len(roster.Nodes) {
		t.Errorf("only %d nodes were asked", len(asked))
	}
}

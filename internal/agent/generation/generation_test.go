package generation

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"maps"
	"net"
	"net/http/httptest"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/pki"
	"github.com/slipway-k8s/slipway/internal/model/state"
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

// issue returns a certificate of the identity, which has long expired, and its key.
func issue(keys pki.Files, id state.Identity, forServer bool) (cert, key []byte) {
	subject := state.Subject{CommonName: "system:node:w1", Groups: []string{id.GenerationGroup()}, Server: forServer, Client: !forServer}
	made := must(pki.NewKey())
	return must(pki.Sign(keys[layout.CACert], keys[state.ClusterCA.KeyPath()], subject, must(made.Request(subject)), longAgo, time.Hour)), made.PEM
}

// present starts a worker with a certificate of the identity, and the key set's chain.
func present(t *testing.T, keys pki.Files, id state.Identity, forServer bool) string {
	cert, key := issue(keys, id, forServer)
	server := httptest.NewUnstartedServer(nil)
	pair := must(tls.X509KeyPair(slices.Concat(cert, keys[layout.GenerationChain]), key))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequestClientCert}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func casOf(keys pki.Files) []byte { return slices.Concat(keys[layout.CACert], keys[layout.RetiredCAs]) }

// rotate replaces the cluster CA of a generation. The old one's key takes no part, as if it were in Vault.
func rotate(keys pki.Files, generation int) pki.Files {
	cert, key := issue(keys, identity("prod", generation), true)
	keys = maps.Clone(keys)
	delete(keys, state.ClusterCA.KeyPath())
	r := state.Rotation{Kind: state.RotateCA, CAs: []state.CA{state.ClusterCA}}
	for _, r.Stage = range r.Stages() {
		keys = must(pki.Succeed(keys, must(pki.Advance(keys, &r, pki.Authorities{Lifetime: 100000 * time.Hour}, longAgo)), cert, key))
	}
	return must(pki.Advance(keys, nil, pki.Authorities{}, longAgo))
}

func withChainOf(keys, other pki.Files) pki.Files {
	keys = maps.Clone(keys)
	keys[layout.GenerationChain] = other[layout.GenerationChain]
	return keys
}

func TestAProofOutlastsRotations(t *testing.T) {
	first := newKeys()
	second := rotate(first, 8)
	last := second
	for range 12 {
		last = rotate(last, 8)
	}
	recoveredAgain := rotate(second, 9)
	for name, c := range map[string]struct {
		own    pki.Files
		server string
		want   int
	}{
		"one rotation":                      {first, present(t, second, identity("prod", 8), true), 8},
		"many rotations":                    {first, present(t, last, identity("prod", 8), true), 8},
		"the first of two recoveries":       {first, present(t, recoveredAgain, identity("prod", 9), true), 8},
		"the second of two recoveries":      {second, present(t, recoveredAgain, identity("prod", 9), true), 9},
		"a rotation in the same generation": {first, present(t, rotate(first, 7), identity("prod", 8), true), 0},
		"another cluster":                   {first, present(t, second, identity("staging", 8), true), 0},
		"a person's certificate":            {first, present(t, second, identity("prod", 8), false), 0},
		// A drill's copy of the cluster shows its chain to anyone.
		"a copied chain after a worker's certificate": {first, present(t, withChainOf(first, second), identity("prod", 7), true), 0},
		"a copied chain after a forged certificate":   {first, present(t, withChainOf(newKeys(), second), identity("prod", 8), true), 0},
		"a chain from another CA":                     {first, present(t, rotate(newKeys(), 8), identity("prod", 8), true), 0},
	} {
		old := present(t, c.own, identity("prod", 7), true)
		if proof, found := FindNewer(t.Context(), identity("prod", 7), casOf(c.own), []string{old, c.server}); proof.Generation != c.want || found != (c.want > 0) {
			t.Errorf("%s: got %v, %v, want the generation %d", name, proof, found, c.want)
		}
	}
}

func TestAClientOfTheNewCAAcceptsAServerWithAChain(t *testing.T) {
	keys := newKeys()
	for generation := range 7 {
		keys = rotate(keys, generation)
	}
	dialer := tls.Dialer{Config: &tls.Config{InsecureSkipVerify: true}}
	conn := must(dialer.DialContext(t.Context(), "tcp", present(t, keys, identity("prod", 6), true)))
	defer func() { _ = conn.Close() }()
	chain := conn.(*tls.Conn).ConnectionState().PeerCertificates
	options := x509.VerifyOptions{Roots: must(pki.TrustOnly(keys[layout.CACert])).RootCAs, Intermediates: x509.NewCertPool(), CurrentTime: longAgo}
	for _, cert := range chain[1:] {
		options.Intermediates.AddCert(cert)
	}
	if _, err := chain[0].Verify(options); err != nil || len(chain) != 9 {
		t.Errorf("a chain of %d certificates: %v", len(chain), err)
	}
}

func TestOneServerProvesARestoreOfARetiredCA(t *testing.T) {
	backup := newKeys()
	own := rotate(rotate(backup, 0), 0)
	restored := func(keys pki.Files) string { return present(t, keys, identity("prod", 8), true) }
	follower := present(t, own, identity("prod", 0), true)
	for name, c := range map[string]struct {
		servers []string
		want    bool
	}{
		"the only node that answers":           {[]string{restored(backup)}, true},
		"a rotation after the restore":         {[]string{restored(rotate(backup, 8))}, true},
		"beside other replaced hosts":          {[]string{follower, restored(backup), follower}, true},
		"a CA that was never the cluster's":    {[]string{restored(newKeys()), restored(newKeys())}, false},
		"a host that only missed the rotation": {[]string{present(t, backup, identity("prod", 0), true)}, false},
	} {
		if proof, found := FindNewer(t.Context(), identity("prod", 0), casOf(own), c.servers); found != c.want || found != (proof.Generation == 8) {
			t.Errorf("%s: got %v, %v", name, proof, found)
		}
	}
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
		proof, found := FindNewer(t.Context(), identity("prod", 7), casOf(ours), []string{c.server})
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

	if proof, _ := FindNewer(t.Context(), identity("prod", 0), casOf(keys), []string{silent, newer}); proof.Server != newer {
		t.Errorf("got %v, want a proof from %s", proof, newer)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if proof, found := FindNewer(ctx, identity("prod", 0), casOf(keys), []string{silent}); found {
		t.Errorf("silence proved %v", proof)
	}
}

func member(n int) state.Member {
	return state.Member{Address: netip.MustParseAddr(fmt.Sprint("192.0.2.", n))}
}

func TestServersAreTheOtherNodesAndTheSharedAddresses(t *testing.T) {
	own := state.Identity{Address: member(1).Address, InitialMembers: []state.Member{member(1), member(2)}}
	membership := &state.Membership{Voters: []state.Member{member(3)}, Nodes: []state.MembershipNode{{Member: member(2)}, {Member: member(3)}}}
	for api, shared := range map[string]string{"{endpoint: api.example}": "api.example:6443", "{virtualIP: 192.0.2.9}": "192.0.2.9:6443"} {
		file := must(clusterfile.Parse([]byte("{apiVersion: slipway/v1, kind: Cluster, name: prod, kubernetes: v1.34.3, api: " + api +
			", nodes: [{address: 192.0.2.1, role: control-plane}]}")))
		got := Servers(own, membership, &state.Applied{Spec: must(file.Record())})
		slices.Sort(got)
		if want := []string{"192.0.2.2:10250", "192.0.2.3:10250", shared}; !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
	if got := Servers(own, nil, nil); !slices.Equal(got, []string{"192.0.2.2:10250"}) {
		t.Errorf("without records, got %v", got)
	}
}

func TestARemovedHostIsNotAsked(t *testing.T) {
	own := state.Identity{Address: member(1).Address, InitialMembers: []state.Member{member(1), member(2)}, Joined: []state.Member{member(3)}}
	membership := &state.Membership{Nodes: []state.MembershipNode{{Member: member(2), Removed: true}, {Member: member(4)}}}
	if got := Servers(own, membership, nil); !slices.Equal(got, []string{"192.0.2.4:10250"}) {
		t.Errorf("got %v", got)
	}
}

func TestRoundsComeToEveryNodeOfALargeCluster(t *testing.T) {
	membership, asked := &state.Membership{}, map[string]bool{}
	for n := range 100 {
		membership.Nodes = append(membership.Nodes, state.MembershipNode{Member: member(n)})
	}
	for range 200 {
		servers := Servers(state.Identity{}, membership, nil)
		if len(servers) != maxKubelets {
			t.Fatalf("a round asks %d nodes", len(servers))
		}
		for _, server := range servers {
			asked[server] = true
		}
	}
	if len(asked) != len(membership.Nodes) {
		t.Errorf("only %d nodes were asked", len(asked))
	}
}

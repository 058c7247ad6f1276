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
	"strings"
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
func present(t *testing.T, keys pki.Files, id state.Identity, forServer bool) Server {
	cert, key := issue(keys, id, forServer)
	server := httptest.NewUnstartedServer(nil)
	pair := must(tls.X509KeyPair(slices.Concat(cert, keys[layout.GenerationChain]), key))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequestClientCert}
	server.StartTLS()
	t.Cleanup(server.Close)
	return Server{Address: server.Listener.Addr().String()}
}

func casOf(keys pki.Files) CAs { return CAs{keys[layout.CACert], keys[layout.RetiredCAs]} }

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
		server Server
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
		if proof, found := FindNewer(t.Context(), identity("prod", 7), casOf(c.own), []Server{old, c.server}); proof.Generation != c.want || found != (c.want > 0) {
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
	conn := must(dialer.DialContext(t.Context(), "tcp", present(t, keys, identity("prod", 6), true).Address))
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

func TestARetiredCANeedsMoreThanOneContradictedWorker(t *testing.T) {
	backup := newKeys()
	own := rotate(rotate(backup, 0), 0)
	as := func(role Role, s Server) Server { return Server{s.Address, role} }
	restored := func(keys pki.Files) Server { return present(t, keys, identity("prod", 8), true) }
	newer, follower := restored(backup), present(t, own, identity("prod", 0), true)
	for name, c := range map[string]struct {
		servers []Server
		want    bool
	}{
		"the only node that answers":           {[]Server{newer}, true},
		"a rotation after the restore":         {[]Server{restored(rotate(backup, 8))}, true},
		"a worker, and the host's own API":     {[]Server{newer, as(SharedAPI, follower)}, true},
		"two workers":                          {[]Server{follower, newer, restored(backup)}, true},
		"a control-plane host":                 {[]Server{follower, as(ControlPlane, newer)}, true},
		"the API's address":                    {[]Server{follower, as(SharedAPI, newer)}, true},
		"a worker against another":             {[]Server{newer, follower}, false},
		"a worker against the control plane":   {[]Server{newer, as(ControlPlane, follower)}, false},
		"a CA that was never the cluster's":    {[]Server{restored(newKeys()), as(ControlPlane, restored(newKeys()))}, false},
		"a host that only missed the rotation": {[]Server{as(ControlPlane, present(t, backup, identity("prod", 0), true))}, false},
	} {
		if proof, found := FindNewer(t.Context(), identity("prod", 0), casOf(own), c.servers); found != c.want || found != (proof.Generation == 8) {
			t.Errorf("%s: got %v, %v", name, proof, found)
		}
	}
}

func TestOnlyTheClustersCACanProveANewerGeneration(t *testing.T) {
	ours, theirs := newKeys(), newKeys()
	for name, c := range map[string]struct {
		server Server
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
		proof, found := FindNewer(t.Context(), identity("prod", 7), casOf(ours), []Server{c.server})
		if proof.Generation != c.want || found != (c.want > 0) {
			t.Errorf("%s: got %v, %v, want the generation %d", name, proof, found, c.want)
		}
	}
}

func TestASilentServerProvesNothingAndHidesNoOther(t *testing.T) {
	keys := newKeys()
	listener := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	defer func() { _ = listener.Close() }()
	silent, newer := Server{Address: listener.Addr().String()}, present(t, keys, identity("prod", 1), true)

	if proof, _ := FindNewer(t.Context(), identity("prod", 0), casOf(keys), []Server{silent, newer}); proof.Server != newer.Address {
		t.Errorf("got %v, want a proof from %s", proof, newer.Address)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if proof, found := FindNewer(ctx, identity("prod", 0), casOf(keys), []Server{silent}); found {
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
		slices.SortFunc(got, func(a, b Server) int { return strings.Compare(a.Address, b.Address) })
		if want := []Server{{"192.0.2.2:10250", Worker}, {"192.0.2.3:10250", ControlPlane}, {shared, SharedAPI}}; !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
	if got := Servers(own, nil, nil); !slices.Equal(got, []Server{{"192.0.2.2:10250", ControlPlane}}) {
		t.Errorf("without records, got %v", got)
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
			asked[server.Address] = true
		}
	}
	if len(asked) != len(membership.Nodes) {
		t.Errorf("only %d nodes were asked", len(asked))
	}
}

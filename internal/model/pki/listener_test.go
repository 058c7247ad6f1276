package pki

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// party is one end of a connection, with a certificate that was issued some time ago.
type party struct {
	subject state.Subject
	age     time.Duration
	keys    Files
}

func (p party) credential() (cert, key []byte) {
	private := must(NewKey())
	ca, caKey := p.keys[layout.CACert], p.keys[state.ClusterCA.KeyPath()]
	return must(Sign(ca, caKey, p.subject, must(private.Request(p.subject)), time.Now().Add(-p.age), time.Hour)), private.PEM
}

func TestWhoReachesAListener(t *testing.T) {
	newKeys := func() Files { return must(NewKeySet(own, false, time.Now().Add(-24*time.Hour))) }
	ours, theirs := newKeys(), newKeys()
	caller := party{subject: state.Subject{CommonName: KubeletClient, Client: true}, keys: ours}
	node := party{subject: state.Subject{CommonName: NodeUser("w1"), Server: true}, keys: ours}
	with := func(p party, edit func(*party)) party {
		edit(&p)
		return p
	}
	expired, foreign := func(p *party) { p.age = 2 * time.Hour }, func(p *party) { p.keys = theirs }
	anotherNode := func(p *party) { p.subject.CommonName = NodeUser("w2") }
	for name, c := range map[string]struct {
		caller, node party
		connects     bool
	}{
		"the control plane":                  {caller, node, true},
		"a node that has expired":            {caller, with(node, expired), true},
		"another node at that address":       {caller, with(node, anotherNode), false},
		"a node of another cluster":          {caller, with(node, foreign), false},
		"a node with a client's certificate": {caller, with(node, func(p *party) { p.subject.Server, p.subject.Client = false, true }), false},
		"a caller that has expired":          {with(caller, expired), node, false},
		"a caller of another cluster":        {with(caller, foreign), node, false},
		"a node as the caller":               {with(caller, anotherNode), node, false},
	} {
		cert, key := c.node.credential()
		listening := must(ListenerTLS(cert, key, ours[layout.CACert]))
		cert, key = c.caller.credential()
		calling := must(UpkeepTLS(cert, key, ours[layout.CACert], "w1"))
		if err := shakeHands(calling, listening); (err == nil) != c.connects {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func shakeHands(calling, listening *tls.Config) error {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	answered := make(chan error)
	go func() {
		conn := must(listener.Accept())
		err := tls.Server(conn, listening).Handshake()
		conn.Close()
		answered <- err
	}()
	conn, err := tls.Dial("tcp", listener.Addr().String(), calling)
	if err == nil {
		_, _ = io.ReadAll(conn)
		conn.Close()
	}
	return errors.Join(err, <-answered)
}

package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
)

// algorithms puts first what costs both ends least: AES-GCM, which processors
// accelerate, and the key exchanges on Curve25519. Nothing uses SHA-1 signatures.
var algorithms = ssh.Config{
	Ciphers: []string{
		ssh.CipherAES128GCM, ssh.CipherAES256GCM, ssh.CipherChaCha20Poly1305,
		ssh.CipherAES128CTR, ssh.CipherAES192CTR, ssh.CipherAES256CTR,
	},
	KeyExchanges: []string{
		ssh.KeyExchangeMLKEM768X25519, ssh.KeyExchangeCurve25519,
		ssh.KeyExchangeECDHP256, ssh.KeyExchangeECDHP384, ssh.KeyExchangeECDHP521,
		ssh.KeyExchangeDH14SHA256, ssh.KeyExchangeDH16SHA512, ssh.KeyExchangeDHGEXSHA256,
	},
}

// connect logs in to the last hop of route, through those before it.
func (d *Dialer) connect(ctx context.Context, route []hop) (*ssh.Client, error) {
	client, err := d.connectOnce(ctx, route)
	if errors.Is(err, errBastionGone) {
		return d.connectOnce(ctx, route) // with a new connection to the jump host
	}
	return client, err
}

func (d *Dialer) connectOnce(ctx context.Context, route []hop) (*ssh.Client, error) {
	h, before := route[len(route)-1], route[:len(route)-1]

	keys, err := await(ctx, func() (offer, error) { return d.keys.offer(h.identity) })
	if err != nil {
		return nil, h.blame(err)
	}
	verifier, err := d.hostKeys.verifier(h.trust)
	if err != nil {
		return nil, h.blame(err)
	}
	knock := func(via *bastion) (*ssh.Client, error) { return d.logIn(ctx, route, via, keys, verifier) }
	if len(before) > 0 {
		via, err := d.bastion(ctx, before)
		if err != nil {
			return nil, marked{err, agentapi.ErrJumpHost}
		}
		return knock(via)
	}

	knocking := d.knocking
	if h.proxyCommand != "" {
		knocking = d.proxying
	}
	knocking.RLock()
	client, err := knock(nil)
	knocking.RUnlock()
	if !errors.Is(err, errHungUp) {
		return client, err
	}
	// That is what MaxStartups does, also at a bastion that each host's ProxyCommand logs in to.
	knocking.Lock()
	defer knocking.Unlock()
	return knock(nil)
}

// logIn makes one connection to the last hop of route.
func (d *Dialer) logIn(ctx context.Context, route []hop, via *bastion, keys offer, verifier *verifier) (*ssh.Client, error) {
	h, before := route[len(route)-1], route[:len(route)-1]
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	clock := time.AfterFunc(h.timeout, func() { cancel(unreachable(fmt.Errorf("no answer within %s", h.timeout))) })
	defer clock.Stop()

	conn, err := d.dial(ctx, before, via, h)
	if err != nil {
		if via != nil {
			err = fmt.Errorf("from jump host %s: %w", before[len(before)-1].address, err)
		} else if errors.Is(err, syscall.ECONNREFUSED) {
			err = marked{err, agentapi.ErrPortClosed}
		}
		return nil, h.blame(unreachable(err))
	}
	login := &attempt{hop: h, keys: keys, person: d.person, pause: func() (resume func()) {
		clock.Stop()
		return func() { clock.Reset(h.timeout) }
	}}
	watched := &watchedConn{Conn: conn}
	client, err := await(ctx, func() (*ssh.Client, error) { return handshake(watched, verifier, login) })
	if err == nil {
		err = d.track(client, watched)
	}
	if err != nil {
		if proxy, ok := conn.(*proxyConn); ok && errors.Is(err, agentapi.ErrUnreachable) {
			err = proxy.explain(err)
		}
		_ = conn.Close()
		return nil, h.blame(err)
	}
	return client, nil
}

// dial opens a connection to h from via, or from here if that is nil.
func (d *Dialer) dial(ctx context.Context, route []hop, via *bastion, h hop) (conn net.Conn, err error) {
	switch {
	case via != nil:
		conn, err = d.dialFrom(ctx, route, via, h.address)
	case h.proxyCommand != "":
		conn, err = startProxy(h.proxyCommand)
	default:
		conn, err = new(net.Dialer).DialContext(ctx, "tcp", h.address)
	}
	if err != nil && ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return conn, err
}

// marked adds to an error how far the login came, and keeps its message.
type marked struct {
	error
	kind error
}

func (e marked) Unwrap() []error { return []error{e.error, e.kind} }

// unreachable marks a failure of the network, as opposed to a refusal of either side.
func unreachable(err error) error { return marked{err, agentapi.ErrUnreachable} }

func handshake(conn net.Conn, verifier *verifier, login *attempt) (*ssh.Client, error) {
	config := &ssh.ClientConfig{
		Config:            algorithms,
		User:              login.hop.user,
		HostKeyAlgorithms: verifier.algorithms(),
		HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
			if err := verifier.verify(key, login.pause); err != nil {
				return marked{err, agentapi.ErrHostKey}
			}
			return nil
		},
	}
	login.configure(config)
	c, channels, requests, err := ssh.NewClientConn(conn, login.hop.address, config)
	if err == nil {
		return ssh.NewClient(c, channels, requests), nil
	}
	if untrusted, ok := errors.AsType[marked](err); ok && errors.Is(untrusted, agentapi.ErrHostKey) {
		return nil, untrusted // Its message needs no introduction.
	}
	// Drop the library's "handshake failed".
	return nil, login.explain(cmp.Or(errors.Unwrap(err), err))
}

// await returns the result of f, or abandons f when ctx ends.
func await[T any](ctx context.Context, f func() (T, error)) (T, error) {
	var (
		value, zero T
		err         error
	)
	done := make(chan struct{})
	go func() {
		defer close(done)
		value, err = f()
	}()
	select {
	case <-done:
		return value, err
	case <-ctx.Done():
		return zero, context.Cause(ctx)
	}
}

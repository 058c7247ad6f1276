package login

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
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

	keys, err := await(ctx, func() (offer, error) { return d.keys.offer(h) })
	if err != nil {
		return nil, h.blame(err)
	}
	trust, err := d.hostKeys.load(h.knownHostsFile)
	if err != nil {
		return nil, h.blame(err)
	}
	var via *bastion
	if len(before) > 0 {
		if via, err = d.bastion(ctx, before); err != nil {
			return nil, err
		}
	}

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	clock := time.AfterFunc(d.timeout, func() { cancel(fmt.Errorf("no answer within %s", d.timeout)) })
	defer clock.Stop()

	conn, err := d.dial(ctx, before, via, h.address)
	if err != nil {
		if via != nil {
			err = fmt.Errorf("from jump host %s: %w", before[len(before)-1].address, err)
		}
		return nil, h.blame(err)
	}
	// A signature may wait for a person, who types a passphrase or touches a token.
	pause := func() (resume func()) {
		clock.Stop()
		return func() { clock.Reset(d.timeout) }
	}
	client, err := await(ctx, func() (*ssh.Client, error) { return handshake(conn, h, trust, keys, pause) })
	if err == nil {
		err = d.track(client)
	}
	if err != nil {
		_ = conn.Close()
		return nil, h.blame(err)
	}
	return client, nil
}

// dial opens a TCP connection from via, or from here if that is nil.
func (d *Dialer) dial(ctx context.Context, route []hop, via *bastion, address string) (conn net.Conn, err error) {
	if via == nil {
		conn, err = new(net.Dialer).DialContext(ctx, "tcp", address)
	} else {
		conn, err = d.dialFrom(ctx, route, via, address)
	}
	if err != nil && ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return conn, err
}

// untrustedError marks a refused host key, whose message needs no introduction.
type untrustedError struct{ error }

func handshake(conn net.Conn, h hop, trust *knownHosts, keys offer, pause func() func()) (*ssh.Client, error) {
	var methods []string // what the server takes; nil until it has said
	c, channels, requests, err := ssh.NewClientConn(conn, h.address, &ssh.ClientConfig{
		Config:            algorithms,
		User:              h.user,
		HostKeyAlgorithms: trust.algorithms(h.address),
		HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
			if err := trust.verify(h.address, key); err != nil {
				return untrustedError{err}
			}
			return nil
		},
		Auth: []ssh.AuthMethod{ssh.PublicKeys(keys.signers(pause)...)},
		AuthCallback: func(auth *ssh.ClientAuthContext) (ssh.AuthMethod, error) {
			methods = auth.AllowedMethods
			return nil, nil
		},
	})
	if err == nil {
		return ssh.NewClient(c, channels, requests), nil
	}
	if untrusted, ok := errors.AsType[untrustedError](err); ok {
		return nil, untrusted
	}
	// Drop the library's "handshake failed".
	if inner := errors.Unwrap(err); inner != nil {
		err = inner
	}
	switch text := err.Error(); {
	case methods == nil:
		return nil, fmt.Errorf("handshake: %w", err)
	case !slices.Contains(methods, "publickey"):
		return nil, fmt.Errorf("the server asks for %s, and Slipway logs in with keys only", strings.Join(methods, " or "))
	case strings.Contains(strings.ToLower(text), "too many authentication failures"):
		return nil, fmt.Errorf("the server hung up after too many refused keys (%s)\nName the right key in ssh.identityFile", keys)
	case strings.Contains(text, "unable to authenticate"):
		return nil, fmt.Errorf("the server accepted no key (%s)\nCheck ssh.user and ssh.identityFile, and the user's authorized_keys", keys)
	default:
		return nil, fmt.Errorf("log in: %w", err)
	}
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

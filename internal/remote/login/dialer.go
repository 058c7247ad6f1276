// Package login logs in to hosts over SSH and starts the helper, slipway-node,
// as root. It needs nothing of sshd but one exec session at a time.
package login

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/spec"
)

const defaultTimeout = 10 * time.Second

var errClosed = errors.New("the SSH dialer is closed")

// Options configure a Dialer.
type Options struct {
	// Helper returns the path of the local helper binary for a GOARCH.
	Helper func(arch string) (path string, err error)
	// Prompt asks for a passphrase, one question at a time. It is nil without
	// a terminal.
	Prompt func(question string) (string, error)
	// Timeout bounds the connection and handshake of each hop, not counting
	// the time that a prompt or the agent takes. Zero means 10 seconds.
	Timeout time.Duration
}

// Dialer starts helpers. It reads each key, known_hosts file and helper binary
// once, and shares one connection to each jump host. It is safe for concurrent
// use.
type Dialer struct {
	timeout  time.Duration
	keys     *keyring
	hostKeys *hostKeys
	launcher *launcher

	// life ends with Close, and with it every login in progress.
	life context.Context
	end  context.CancelCauseFunc

	mu       sync.Mutex // covers the maps
	clients  map[*ssh.Client]struct{}
	bastions map[string]*bastion
}

// NewDialer returns a Dialer. It does no I/O.
func NewDialer(opts Options) *Dialer {
	// Without a home there are no default files, and the errors say so.
	home, _ := os.UserHomeDir()
	life, end := context.WithCancelCause(context.Background())
	return &Dialer{
		timeout:  cmp.Or(opts.Timeout, defaultTimeout),
		keys:     &keyring{home: home, agent: &sshAgent{socket: os.Getenv("SSH_AUTH_SOCK")}, prompt: opts.Prompt},
		hostKeys: &hostKeys{home: home, systemFile: "/etc/ssh/ssh_known_hosts"},
		launcher: &launcher{find: opts.Helper, dir: layout.Helpers, sudo: "sudo", superuser: "root"},
		life:     life,
		end:      end,
		clients:  map[*ssh.Client]struct{}{},
		bastions: map[string]*bastion{},
	}
}

// Start logs in to target, uploads the helper if the host lacks it, and returns
// the helper's stdin and stdout, positioned after its greeting. ctx bounds the
// start, not the stream.
//
// Closing the stream drops the connection without waiting for the host. When
// the helper exits with status 0, Read returns io.EOF; after any other end, Read
// and Write return an error with the helper's last lines of stderr.
func (d *Dialer) Start(ctx context.Context, target spec.SSH) (io.ReadWriteCloser, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(d.life, func() { cancel(errClosed) })()

	route, err := routeTo(target)
	if err != nil {
		return nil, err
	}
	host := route[len(route)-1]

	// Hash during the handshake. The launcher collects the result.
	go func() { _, _ = d.launcher.binary(runtime.GOARCH) }()

	client, err := d.connect(ctx, route)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = client.Close() })
	helper, err := d.launcher.launch(&shell{client: client}, host.user)
	if !stop() {
		err = fmt.Errorf("start the helper: %w", context.Cause(ctx))
	}
	if err != nil {
		_ = client.Close()
		return nil, host.blame(err)
	}
	return &stream{process: helper, client: client}, nil
}

// Close drops every connection, those of open streams included. It does not
// wait for any host.
func (d *Dialer) Close() error {
	d.end(errClosed)
	d.keys.agent.close()
	d.mu.Lock()
	defer d.mu.Unlock()
	for client := range d.clients {
		_ = client.Close() // fails only if it is closed already
	}
	return nil
}

// track makes Close responsible for client.
func (d *Dialer) track(client *ssh.Client) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.life.Err() != nil {
		_ = client.Close()
		return errClosed
	}
	d.clients[client] = struct{}{}
	go func() {
		_ = client.Wait()
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.clients, client)
	}()
	return nil
}

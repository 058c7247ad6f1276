package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/slipway-k8s/slipway/internal/client/remote/sshconfig"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/layout"
)

// defaultTimeout bounds the connection and handshake of each hop, not counting the time that a
// prompt or the SSH agent takes. ConnectTimeout in the SSH configuration replaces it.
const defaultTimeout = 10 * time.Second

var errClosed = errors.New("the SSH dialer is closed")

// Dialer starts node agents. It reads each file once, asks for each passphrase and
// password once, and shares one connection to each jump host. It is safe for
// concurrent use.
type Dialer struct {
	timeout, keepalive time.Duration
	config             *sshconfig.Config
	agentSocket        string // empty if there is no agent
	person             *person
	keys               *keyring
	hostKeys           *hostKeys
	launcher           *launcher

	// life ends with Close, and with it every login in progress.
	life context.Context
	end  context.CancelCauseFunc

	// cluster is empty unless the Dialer is one of ForCluster's.
	cluster string
	// knocking is read-locked by each login from this machine, and locked by one that must be alone.
	// proxying takes its place for a ProxyCommand, which may lead several clusters through one bastion.
	knocking, proxying *sync.RWMutex

	mu       *sync.Mutex // covers the maps
	clients  map[*ssh.Client]struct{}
	bastions map[string]*bastion
}

// NewDialer returns a Dialer. It does no I/O. terminal is nil if there is none.
func NewDialer(terminal Terminal) *Dialer {
	// Without a home there are no default files, and the errors say so.
	home, _ := os.UserHomeDir()
	life, end := context.WithCancelCause(context.Background())
	person := &person{terminal: terminal}
	knocking := new(sync.RWMutex)
	return &Dialer{
		timeout:     defaultTimeout,
		keepalive:   defaultKeepalive,
		config:      &sshconfig.Config{Home: home, SystemDir: "/etc/ssh"},
		agentSocket: os.Getenv("SSH_AUTH_SOCK"),
		person:      person,
		keys:        &keyring{home: home, person: person, life: life},
		hostKeys:    &hostKeys{person: person},
		launcher:    &launcher{find: findNodeAgent, dir: layout.Agents, sudo: "sudo", superuser: "root"},
		life:        life,
		end:         end,
		knocking:    knocking,
		proxying:    knocking,
		mu:          new(sync.Mutex),
		clients:     map[*ssh.Client]struct{}{},
		bastions:    map[string]*bastion{},
	}
}

// ForCluster returns a Dialer for one of several clusters. It shares keys, jump hosts and Close with d. A password
// that is typed for its nodes goes to no other cluster, and its logins do not wait for another's dead hosts.
func (d *Dialer) ForCluster(name string) *Dialer {
	own := *d
	own.cluster, own.knocking = name, new(sync.RWMutex)
	return &own
}

// Dial starts the node agent on a node's host.
func (d *Dialer) Dial(ctx context.Context, node clusterfile.Node) (*agentapi.Client, error) {
	conn, err := d.start(ctx, node.SSH)
	if err != nil {
		return nil, err
	}
	return agentapi.NewClient(conn)
}

// start logs in to target, uploads the node agent if the host lacks it, and returns
// the node agent's stdin and stdout, positioned after its greeting. ctx bounds the
// start, not the stream.
//
// Closing the stream drops the connection without waiting for the host. When
// the node agent exits with status 0, Read returns io.EOF; after any other end, Read
// and Write return an error with the node agent's last lines of stderr.
func (d *Dialer) start(ctx context.Context, target clusterfile.SSH) (io.ReadWriteCloser, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(d.life, func() { cancel(errClosed) })()

	// Hash during the handshake. The launcher collects the result.
	go func() { _, _ = d.launcher.binary(runtime.GOARCH) }()

	return reach(ctx, d, target, func(client *ssh.Client, host hop) (io.ReadWriteCloser, error) {
		stop := context.AfterFunc(ctx, func() { _ = client.Close() })
		sh := &shell{client: client, patience: host.timeout}
		sh.prefix, sh.password = d.sudoAs(host)
		nodeAgent, err := d.launcher.launch(sh, host.user)
		if !stop() {
			err = fmt.Errorf("start the node agent: %w", context.Cause(ctx))
		}
		if err != nil {
			return nil, err
		}
		return &stream{process: nodeAgent, client: client}, nil
	})
}

// Close drops every connection, those of open streams included. It does not
// wait for any host.
func (d *Dialer) Close() error {
	d.end(errClosed)
	d.mu.Lock()
	defer d.mu.Unlock()
	for client := range d.clients {
		_ = client.Close() // fails only if it is closed already
	}
	return nil
}

// track keeps client alive, and makes Close responsible for it.
func (d *Dialer) track(client *ssh.Client, conn *watchedConn) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.life.Err() != nil {
		_ = client.Close()
		return errClosed
	}
	d.clients[client] = struct{}{}
	go func() {
		keepAlive(client, conn, d.keepalive)
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.clients, client)
	}()
	return nil
}

// memo computes one result per key, errors included. Callers of the same key
// wait for each other; those of different keys do not. The zero value is ready.
type memo[K comparable, V any] struct {
	results sync.Map // K to func() (V, error)
}

func (m *memo[K, V]) get(key K, compute func() (V, error)) (V, error) {
	result, _ := m.results.LoadOrStore(key, sync.OnceValues(compute))
	return result.(func() (V, error))()
}

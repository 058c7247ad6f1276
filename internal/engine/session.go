// Package engine observes hosts, takes their locks and carries out what the
// plan decides. It reports through events and prints nothing.
//
// At most 64 logins or host reads, 32 artifact transfers, 64 steps' API requests and 512 non-disruptive worker
// steps run at once. New nodes become Ready without waiting for up to eight late ones. The next batch waits for a
// host that is starting or repairing a process, and an upgrade begins only when every host has its artifacts.
package engine

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/slipway-k8s/slipway/internal/client/vault"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/redact"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
)

const (
	// maxLogins bounds the hosts that are logged in to, or asked, at once.
	maxLogins      = 64
	observeTimeout = 30 * time.Second
)

// Dialer starts the agent on a node's host.
type Dialer interface {
	Dial(ctx context.Context, node clusterfile.Node) (*agentapi.Client, error)
}

// Session is one command's connections to a cluster's hosts.
type Session struct {
	cluster *clusterfile.Cluster
	dialer  Dialer
	// secrets are those of the cluster file. They are masked in events, and in all text that is stored on hosts.
	secrets *redact.Secrets
	// hosts is not changed while anything runs.
	hosts map[netip.Addr]*connection
	// paths are the addresses that hosts probe to test their data paths, or nil.
	paths *state.PathTargets
	// gateway has its own lock.
	gateway gateway
	// identities has the last identity that was observed on each host, by address.
	identities sync.Map
	vault      func() (*vault.Client, error)
	// addons are nil unless they are watched.
	addons Addons
	// resident is nil on a workstation.
	resident Resident
	// holder is who took the locks.
	holder state.Holder
	// focus, unless nil, has the only hosts that are observed and locked.
	focus []netip.Addr
	// renewed is when Redial last reset the gateway, so that its clients get new certificates.
	renewed time.Time
	// queueSteps counts the queue's steps.
	queueSteps int
	// logins bounds the logins that Redial has under way.
	logins *semaphore.Weighted

	// reports and latest hold earlier facts. The next host's facts share their equal parts, which saves memory and traffic.
	reports           agentapi.Reports
	latest            atomic.Pointer[state.Host]
	uploads, requests *semaphore.Weighted
}

// connection has a client, or the reason why it has none.
type connection struct {
	node   clusterfile.Node
	client *agentapi.Client
	err    error
	// dialing is nil unless Redial has a login under way, which it does not begin before notBefore.
	dialing   chan dialed
	notBefore time.Time
}

// Connect logs in to the given nodes. One that fails becomes an unknown fact,
// not an error.
func Connect(ctx context.Context, dialer Dialer, cluster *clusterfile.Cluster, nodes []clusterfile.Node) *Session {
	s := &Session{cluster: cluster, dialer: dialer, hosts: map[netip.Addr]*connection{}, renewed: time.Now()}
	s.secrets = redact.New(cluster.SecretValues()...)
	s.paths = plan.PathTargets(cluster)
	s.logins = semaphore.NewWeighted(maxLogins)
	s.uploads, s.requests = semaphore.NewWeighted(maxUploads), semaphore.NewWeighted(maxRequests)
	s.vault = sync.OnceValues(s.openVault)
	s.Add(ctx, nodes...)
	return s
}

// Secrets returns those of the cluster file, for a caller that shows what the hosts have said.
func (s *Session) Secrets() *redact.Secrets { return s.secrets }

// Add logs in to more nodes.
func (s *Session) Add(ctx context.Context, nodes ...clusterfile.Node) {
	for _, node := range nodes {
		if s.hosts[node.IP()] == nil {
			s.hosts[node.IP()] = &connection{node: node}
		}
	}
	s.each(func(c *connection) {
		if c.client == nil && c.err == nil {
			c.client, c.err = s.dialer.Dial(ctx, c.node)
		}
	})
}

// Close ends every connection, and with them the locks.
func (s *Session) Close() {
	s.gateway.close()
	s.each(func(c *connection) {
		if c.abandonDial(); c.err == nil {
			_ = c.client.Close() // the agent exits whether or not it hears this
		}
	})
}

func (s *Session) each(fn func(*connection)) {
	bounded(maps.Values(s.hosts), func(c *connection) {
		if s.looksAt(c) {
			fn(c)
		}
	})
}

func (s *Session) looksAt(c *connection) bool {
	return s.focus == nil || slices.Contains(s.focus, c.node.IP())
}

func (s *Session) client(addr netip.Addr) (*agentapi.Client, error) {
	c := s.hosts[addr]
	if c == nil {
		return nil, fmt.Errorf("no connection to %s", addr)
	}
	return c.client, c.err
}

// identity returns the zero value for a host that has not been seen with one.
func (s *Session) identity(addr netip.Addr) state.Identity {
	stored, _ := s.identities.Load(addr)
	identity, _ := stored.(state.Identity)
	return identity
}

// Resident is what a session has in the place of SSH, when it runs on a control-plane host.
type Resident interface {
	Dialer
	// Credential returns one for etcd or the API, by the CA that those trust. Other hosts do not sign for it.
	Credential(ctx context.Context, subject state.Subject) (Credential, error)
	// Vet returns what can be believed of a node's facts.
	Vet(node string, claimed *state.Host) (*state.Host, error)
}

// ConnectResident is Connect for a session on a control-plane host.
func ConnectResident(ctx context.Context, r Resident, cluster *clusterfile.Cluster, nodes []clusterfile.Node) *Session {
	s := Connect(ctx, r, cluster, nodes)
	s.resident = r
	return s
}

// Focused does work while the session observes and locks only some hosts.
func (s *Session) Focused(hosts []netip.Addr, work func() error) error {
	s.focus = hosts
	defer func() { s.focus = nil }()
	return work()
}

// Survey observes the hosts that next asks for, until it asks for none. It takes no lock, since they may be of other clusters.
func Survey(
	ctx context.Context, dialer Dialer, file *clusterfile.Cluster, next func(*clusterfile.Cluster, state.Cluster) []clusterfile.Node,
) state.Cluster {
	observed := state.Cluster{Hosts: map[netip.Addr]state.Fact[state.Host]{}}
	for nodes := next(file, observed); len(nodes) > 0; nodes = next(file, observed) {
		maps.Copy(observed.Hosts, Glance(ctx, dialer, nodes).Hosts)
	}
	return observed
}

// Glance logs in to some hosts, observes them once, and logs out.
func Glance(ctx context.Context, dialer Dialer, nodes []clusterfile.Node) state.Cluster {
	s := Connect(ctx, dialer, &clusterfile.Cluster{}, nodes)
	defer s.Close()
	return s.ObserveHosts(ctx)
}

package engine

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"maps"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/slipway-k8s/slipway/internal/client/etcd"
	"github.com/slipway-k8s/slipway/internal/client/kube"
	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/pki"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// sessionLifetime bounds the certificates that a run uses. Their keys never
// leave this process's memory.
const sessionLifetime = 24 * time.Hour

// gateway holds the clients of etcd and the API. They dial through the agent
// of a control-plane host, so the workstation needs only SSH.
type gateway struct {
	etcd pool[*etcd.Client]
	kube pool[*kube.Client]
}

func (g *gateway) close() {
	g.etcd.close()
	g.kube.close()
}

// pool keeps one client for each host and each key set that it has had.
type pool[C io.Closer] struct {
	mu      sync.Mutex
	clients map[poolKey]C
}

type poolKey struct {
	addr               netip.Addr
	generation, serial int
}

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// service says how to become a client of one kind of server.
type service[C io.Closer] struct {
	port uint16
	// onLoopback says that it always listens there, whatever the host's address.
	onLoopback bool
	// name is in its certificate, which may not have the host's address yet if that has changed.
	name    string
	subject state.Subject
	open    func(address string, config *tls.Config, dial dialFunc) (C, error)
}

var (
	etcdService = service[*etcd.Client]{
		port: layout.EtcdClientPort, onLoopback: true, name: "localhost", open: etcd.New,
		subject: state.Subject{CA: state.EtcdCA, CommonName: "slipway", Client: true},
	}
	kubeService = service[*kube.Client]{
		port: layout.APIServerPort, name: "kubernetes", open: kube.New,
		// It needs system:masters, since the first thing that it does is to create RBAC.
		subject: state.Subject{CA: state.ClusterCA, CommonName: "slipway", Groups: []string{"system:masters"}, Client: true},
	}
)

// use calls fn with the client of each host in turn, until one succeeds or
// fails in a way that another host would repeat.
func (p *pool[C]) use(ctx context.Context, s *Session, svc service[C], hosts []netip.Addr, fn func(C) error) error {
	err := errNoServer
	for _, addr := range hosts {
		var client C
		if client, err = p.get(ctx, s, svc, addr); err == nil {
			err = fn(client)
		}
		if err == nil || kube.Answered(err) {
			break
		}
	}
	return err
}

var errNoServer = errors.New("no control-plane host is serving")

func (p *pool[C]) get(ctx context.Context, s *Session, svc service[C], addr netip.Addr) (client C, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	identity := s.identity(addr)
	key := poolKey{addr, identity.Generation, identity.Serial}
	if client, ok := p.clients[key]; ok {
		return client, nil
	}
	agent, err := s.client(addr)
	if err != nil {
		return client, err
	}
	credential, err := s.gatewayCredential(ctx, addr, svc.subject)
	if err != nil {
		return client, err
	}
	config, err := pki.ClientTLS(credential.Cert, credential.Key, credential.CA)
	if err != nil {
		return client, err
	}
	config.ServerName = svc.name
	target := addr
	if svc.onLoopback {
		target = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	if client, err = svc.open(netip.AddrPortFrom(target, svc.port).String(), config, agent.DialContext); err == nil {
		if p.clients == nil {
			p.clients = map[poolKey]C{}
		}
		p.clients[key] = client
	}
	return client, err
}

func (p *pool[C]) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, client := range p.clients {
		_ = client.Close() // its tunnel ends with the agent in any case
	}
	clear(p.clients)
}

// servers are the hosts whose etcd and API server were last seen healthy.
type servers struct{ etcd, api []netip.Addr }

func (s *Session) serving(observed state.Cluster) servers {
	var found servers
	generation := observed.Generation(s.cluster.Name)
	// Until some host belongs to the cluster, the servers are those that kubeadm runs.
	inCluster := func(f state.Fact[state.Host]) bool { return f.Get().Of(s.cluster.Name, generation) }
	unclaimed := !slices.ContainsFunc(slices.Collect(maps.Values(observed.Hosts)), inCluster)
	for _, addr := range slices.SortedFunc(maps.Keys(observed.Hosts), netip.Addr.Compare) {
		h := observed.Hosts[addr].Get()
		if unclaimed && h != nil && h.Kubeadm != nil {
			h = h.Kubeadm.Claimed
		} else if !h.Of(s.cluster.Name, generation) || h.Restarting != nil {
			continue
		}
		if h.Processes[component.Etcd].Healthy {
			found.etcd = append(found.etcd, addr)
		}
		if h.Processes[component.APIServer].Healthy {
			found.api = append(found.api, addr)
		}
	}
	return found
}

// lastResort puts a host that is about to be stopped behind the others.
func (via servers) lastResort(addr netip.Addr) servers {
	demote := func(addrs []netip.Addr) []netip.Addr {
		if i := slices.Index(addrs, addr); i >= 0 {
			return append(slices.Delete(slices.Clone(addrs), i, i+1), addr)
		}
		return addrs
	}
	return servers{demote(via.etcd), demote(via.api)}
}

// etcdTimeout bounds one call. Without a quorum etcd would hold it for ever.
const etcdTimeout = 5 * time.Second

func (s *Session) withEtcd(ctx context.Context, hosts []netip.Addr, fn func(context.Context, *etcd.Client) error) error {
	return s.gateway.etcd.use(ctx, s, etcdService, hosts, func(c *etcd.Client) error {
		ctx, cancel := s.slowdownOf(hosts...).WithTimeout(ctx, etcdTimeout)
		defer cancel()
		return fn(ctx, c)
	})
}

func (s *Session) withAPI(ctx context.Context, via servers, fn func(*kube.Client) error) error {
	return s.gateway.kube.use(ctx, s, kubeService, via.api, fn)
}

// gatewayCredential returns the session's own credential for the servers of a host.
func (s *Session) gatewayCredential(ctx context.Context, host netip.Addr, subject state.Subject) (Credential, error) {
	if s.resident != nil {
		return s.resident.Credential(ctx, subject)
	}
	return s.credential(ctx, host, subject, sessionLifetime)
}

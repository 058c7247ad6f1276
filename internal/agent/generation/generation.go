package generation

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"strconv"

	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/pki"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// maxKubelets bounds one round in a large cluster. The next round asks others.
const maxKubelets = 32

// Role is what a host expects at an address.
type Role int

// The roles.
const (
	Worker Role = iota
	ControlPlane
	// SharedAPI leads to any API server, which may be the host's own or one that it has never heard of.
	SharedAPI
)

// Server is one to ask.
type Server struct {
	// Address is host:port.
	Address string
	Role    Role
}

// Servers returns the kubelets of the nodes that a host knows, and the API's shared addresses. Either record may be nil.
func Servers(own state.Identity, membership *state.Membership, applied *state.Applied) []Server {
	nodes := slices.Concat(own.InitialMembers, own.Joined)
	voters := nodes
	if membership != nil {
		voters = membership.Voters
		for _, node := range membership.Nodes {
			nodes = append(nodes, node.Member)
		}
	}
	roles := map[netip.Addr]Role{}
	for _, node := range nodes {
		roles[node.Address] = Worker
	}
	for _, voter := range voters {
		roles[voter.Address] = ControlPlane
	}
	delete(roles, own.Address)
	var servers []Server
	for address, role := range roles {
		servers = append(servers, Server{netip.AddrPortFrom(address, layout.KubeletPort).String(), role})
	}
	rand.Shuffle(len(servers), func(i, j int) { servers[i], servers[j] = servers[j], servers[i] })
	servers = servers[:min(len(servers), maxKubelets)]
	for _, address := range sharedAddresses(applied) {
		servers = append(servers, Server{address, SharedAPI})
	}
	return servers
}

func sharedAddresses(applied *state.Applied) []string {
	var record struct {
		Cluster struct {
			API struct{ Endpoint, VirtualIP string }
		}
	}
	if applied == nil || json.Unmarshal(applied.Spec, &record) != nil {
		return nil
	}
	var addresses []string
	if endpoint := record.Cluster.API.Endpoint; endpoint != "" {
		addresses = append(addresses, endpoint)
	}
	if virtual := record.Cluster.API.VirtualIP; virtual != "" {
		addresses = append(addresses, net.JoinHostPort(virtual, strconv.Itoa(layout.APIServerPort)))
	}
	return addresses
}

// Proof is a server's certified generation.
type Proof struct {
	Server     string
	Generation int
}

// CAs are the cluster CAs that a host knows, as PEM.
type CAs struct{ Current, Retired []byte }

// An answer is what one server's certificates show.
type answer struct {
	Server
	// proven is its generation by a current CA, and claimed by a retired one. Each may be 0.
	proven, claimed int
	// current says that its own certificate is from a current CA.
	current bool
}

// FindNewer asks all servers at once. It returns as soon as their answers prove a newer generation
// of the host's own cluster, all have answered, or ctx ends.
func FindNewer(ctx context.Context, own state.Identity, cas CAs, servers []Server) (proof Proof, found bool) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	answers := make(chan answer, len(servers))
	for _, server := range servers {
		go func() { answers <- ask(ctx, server, own.ClusterID, cas) }()
	}
	var claim Proof
	claimed, contradicted := false, false
	for range servers {
		switch a := <-answers; {
		case a.proven > own.Generation:
			return Proof{a.Address, a.proven}, true
		case a.claimed > own.Generation && (a.Role != Worker || claimed):
			return Proof{a.Address, a.claimed}, true
		case a.claimed > own.Generation:
			claim, claimed = Proof{a.Address, a.claimed}, true
		case a.current && a.Role != SharedAPI:
			contradicted = true
		}
	}
	if contradicted {
		return Proof{}, false
	}
	return claim, claimed
}

// ask goes by signatures alone: a generation never ends by a date, and a host's clock may be wrong at its boot.
func ask(ctx context.Context, server Server, clusterID string, cas CAs) answer {
	dialer := tls.Dialer{Config: &tls.Config{InsecureSkipVerify: true, MinVersion: tls.VersionTLS12}} //nolint:gosec // verified below
	conn, err := dialer.DialContext(ctx, "tcp", server.Address)
	if err != nil {
		return answer{Server: server}
	}
	defer func() { _ = conn.Close() }()
	chain := conn.(*tls.Conn).ConnectionState().PeerCertificates
	return answer{
		Server:  server,
		proven:  pki.ProvenGeneration(chain, clusterID, cas.Current),
		claimed: pki.ProvenGeneration(chain, clusterID, cas.Retired),
		current: pki.SignedForServer(chain[0], cas.Current),
	}
}

// Package generation finds out from other hosts whether a cluster has been restored or
// recovered. It needs no port of its own: kubelets and API servers have their generation
// in the certificates that they present, which nobody can forge without the CA's key.
//
// A control-plane host asks before its kubelet starts, for at most a second, and then every five seconds from
// its balancer's unit. One round asks up to 32 nodes. A certificate of another cluster or CA proves nothing.
//
// One server's proof is enough if it goes back to a CA that the host trusts, also through later rotations. So is one
// that goes back to a CA which the host has seen retired, because a restore of an older backup brings that CA back. Its
// key may have leaked, so only the cluster's members are asked: whoever has the key must also hold a member's address.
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

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/pki"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// maxKubelets bounds one round in a large cluster. The next round asks others.
const maxKubelets = 32

// Servers returns, as host:port, the other nodes' kubelets and the API's shared addresses. Either record may be nil.
func Servers(own state.Identity, membership *state.Membership, applied *state.Applied) []string {
	var servers []string
	for _, node := range members(own, membership) {
		if node.Address != own.Address {
			servers = append(servers, netip.AddrPortFrom(node.Address, layout.KubeletPort).String())
		}
	}
	servers = lists.Distinct(servers)
	rand.Shuffle(len(servers), func(i, j int) { servers[i], servers[j] = servers[j], servers[i] })
	return append(servers[:min(len(servers), maxKubelets)], sharedAddresses(applied)...)
}

// members leaves out the nodes that were removed, since one of those may have kept a retired CA's key.
func members(own state.Identity, membership *state.Membership) []state.Member {
	if membership == nil {
		return slices.Concat(own.InitialMembers, own.Joined)
	}
	nodes := slices.Clone(membership.Voters)
	for _, node := range membership.Nodes {
		if !node.Removed {
			nodes = append(nodes, node.Member)
		}
	}
	return nodes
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

// FindNewer asks all servers at once. It returns as soon as one proves a newer generation of the host's own
// cluster, all have answered, or ctx ends. The CAs, as PEM, are those that the host trusts or has seen retired.
func FindNewer(ctx context.Context, own state.Identity, cas []byte, servers []string) (_ Proof, found bool) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	proofs := make(chan Proof, len(servers))
	for _, server := range servers {
		go func() { proofs <- Proof{server, ask(ctx, server, own.ClusterID, cas)} }()
	}
	for range servers {
		if proof := <-proofs; proof.Generation > own.Generation {
			return proof, true
		}
	}
	return Proof{}, false
}

// ask returns the generation that a server proves, or 0. It goes by signatures alone: a generation never ends by a
// date, and a host's clock may be wrong at its boot.
func ask(ctx context.Context, server, clusterID string, cas []byte) int {
	dialer := tls.Dialer{Config: &tls.Config{InsecureSkipVerify: true, MinVersion: tls.VersionTLS12}} //nolint:gosec // verified below
	conn, err := dialer.DialContext(ctx, "tcp", server)
	if err != nil {
		return 0
	}
	defer func() { _ = conn.Close() }()
	return pki.ProvenGeneration(conn.(*tls.Conn).ConnectionState().PeerCertificates, clusterID, cas)
}

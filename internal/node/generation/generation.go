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

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/pki"
	"github.com/slipway-k8s/slipway/internal/state"
)

// maxKubelets bounds one round in a large cluster. The next round asks others.
const maxKubelets = 32

// Servers returns whom to ask, as host:port: kubelets of the nodes that a host knows, and the API's shared
// addresses, which also lead to nodes that it has never heard of. Either record may be nil.
func Servers(own state.Identity, roster *state.Roster, applied *state.Applied) []string {
	nodes := slices.Concat(own.Founders, own.Joined)
	if roster != nil {
		for _, node := range roster.Nodes {
			nodes = append(nodes, node.Member)
		}
	}
	var kubelets []string
	for _, node := range nodes {
		if node.Address != own.Address {
			kubelets = append(kubelets, netip.AddrPortFrom(node.Address, layout.KubeletPort).String())
		}
	}
	slices.Sort(kubelets)
	kubelets = slices.Compact(kubelets)
	rand.Shuffle(len(kubelets), func(i, j int) { kubelets[i], kubelets[j] = kubelets[j], kubelets[i] })
	return append(kubelets[:min(len(kubelets), maxKubelets)], sharedAddresses(applied)...)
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

// FindNewer asks all servers at once. It returns as soon as one proves a newer generation of
// the host's own cluster, all have answered, or ctx ends.
func FindNewer(ctx context.Context, own state.Identity, caPEM []byte, servers []string) (proof Proof, found bool) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	answers := make(chan Proof, len(servers))
	for _, server := range servers {
		go func() { answers <- Proof{server, ask(ctx, server, own.ClusterID, caPEM)} }()
	}
	for range servers {
		if answer := <-answers; answer.Generation > own.Generation {
			return answer, true
		}
	}
	return Proof{}, false
}

// ask returns 0 for a server that proves nothing. The CA's signature is the whole proof: a generation
// never ends by a date, it is as true at any address, and a host's clock may be wrong at its boot.
func ask(ctx context.Context, server, clusterID string, caPEM []byte) int {
	dialer := tls.Dialer{Config: &tls.Config{InsecureSkipVerify: true, MinVersion: tls.VersionTLS12}} //nolint:gosec // verified below
	conn, err := dialer.DialContext(ctx, "tcp", server)
	if err != nil {
		return 0
	}
	defer func() { _ = conn.Close() }()
	leaf := conn.(*tls.Conn).ConnectionState().PeerCertificates[0]
	id, generation := state.GenerationIn(leaf.Subject.Organization)
	if id != clusterID || !pki.SignedForServer(leaf, caPEM) {
		return 0
	}
	return generation
}

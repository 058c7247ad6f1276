package inventory

import (
	"cmp"
	"errors"
	"net/netip"
	"strings"

	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/pki"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// Predates says that the host is of an older generation than the given one.
func (inv *Inventory) Predates(generation int) bool {
	return inv.Identity != nil && inv.Identity.Generation < generation
}

// InventoryToFence is Inventory, but if the inventory is lost it returns one with only the identity that the
// host's files show.
func (s *Store) InventoryToFence() (*Inventory, error) {
	inv, err := s.Inventory()
	if !errors.Is(err, ErrLost) {
		return inv, err
	}
	id, certain := ShownIdentity(func(path string) string { return hostfs.ReadLine(s.Root + path) })
	if !certain {
		return nil, err
	}
	return &Inventory{Identity: &id}, nil
}

// WhileOlderThan does the work only if the host is of an older generation than the given one. It holds the
// records' lock, so that no run can have the host join the newer generation meanwhile.
func (s *Store) WhileOlderThan(generation int, work func() error) error {
	return s.whileLocked(func() error {
		inv, err := s.InventoryToFence()
		if err != nil || !inv.Predates(generation) {
			return err
		}
		return work()
	})
}

// ShownIdentity returns as much of a host's identity as its servers' certificates and etcd's manifest show. The
// result is certain if it has the cluster's ID and a certificate could be read, since a certificate that names no
// generation is of the first.
func ShownIdentity(read func(path string) string) (id state.Identity, certain bool) {
	for _, path := range []string{layout.KubeletCert, layout.PKI + "/apiserver.crt"} {
		groups, readable := pki.GroupsOf([]byte(read(path)))
		if clusterID, generation := state.GenerationIn(groups); generation > id.Generation {
			id.ClusterID, id.Generation = clusterID, generation
		}
		certain = certain || readable
	}
	etcd := ownFlags(release.Etcd, read(layout.Manifest(release.Etcd)))
	id.ClusterID = cmp.Or(etcd.Last("initial-cluster-token"), id.ClusterID)
	id.Address = peerAddress(etcd.Last("initial-advertise-peer-urls"))
	for member := range strings.SplitSeq(etcd.Last("initial-cluster"), ",") {
		if name, peer, _ := strings.Cut(member, "="); peerAddress(peer).IsValid() {
			id.Joined = append(id.Joined, state.Member{Name: name, Address: peerAddress(peer)})
		}
	}
	id.ControlPlane = read(state.EtcdCA.CertPath()) != ""
	return id, certain && id.ClusterID != ""
}

// peerAddress returns the zero value for text that is no member's URL.
func peerAddress(url string) netip.Addr {
	address, _ := netip.ParseAddrPort(strings.TrimPrefix(url, "https://"))
	return address.Addr()
}

package engine

import (
	"context"
	"net/netip"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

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

// gatewayCredential returns the session's own credential for the servers of a host.
func (s *Session) gatewayCredential(ctx context.Context, host netip.Addr, subject state.Subject) (Credential, error) {
	if s.resident != nil {
		return s.resident.Credential(ctx, subject)
	}
	return s.credential(ctx, host, subject, sessionLifetime)
}

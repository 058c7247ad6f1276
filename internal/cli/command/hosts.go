package command

import (
	"context"
	"os"
	"os/user"

	"github.com/slipway-k8s/slipway/internal/engine"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/status"
)

// The secrets that several commands need.
const (
	// NoSecrets is for a command that only needs a setting of the file.
	NoSecrets clusterfile.Use = 0
	// ToUseAPI is for a command that talks to etcd or the API, or has a certificate signed.
	ToUseAPI = clusterfile.ForLogin | clusterfile.ForVault
	// ToCompare is for one that also holds the hosts against the file, or shows what they run.
	ToCompare = ToUseAPI | clusterfile.ForHosts
)

// ToContact leaves out workers in maintenance. A control-plane host in maintenance
// is still observed, since it counts for the quorum.
func ToContact(c *clusterfile.Cluster) []clusterfile.Node {
	return lists.Without(c.Nodes, func(n clusterfile.Node) bool { return n.Role == clusterfile.Worker && n.InMaintenance() })
}

// ControlPlane returns the nodes with that role.
func ControlPlane(c *clusterfile.Cluster) []clusterfile.Node {
	return lists.Filter(c.Nodes, func(n clusterfile.Node) bool { return n.Role == clusterfile.ControlPlane })
}

// WhoAmI is the user and the machine, for locks and the history.
func WhoAmI() string {
	who := "someone"
	if u, err := user.Current(); err == nil {
		who = u.Username
	}
	if host, err := os.Hostname(); err == nil {
		who += "@" + host
	}
	return who
}

// RecordedGoal aims at the file with the artifacts that the hosts have, for a
// command that needs no bundle.
func RecordedGoal(c *clusterfile.Cluster, observed state.Cluster) (plan.Goal, error) {
	recorded, _ := observed.Records(c.Name)
	if recorded == nil {
		// With no record the plan refuses, and says why.
		recorded = &state.Applied{}
	}
	applied, err := plan.NewApplied(c, recorded.Artifacts)
	return plan.Goal{Cluster: c, Applied: applied}, err
}

// ListCertificates returns the certificates on the hosts' disks, and those that their processes serve.
func ListCertificates(
	ctx context.Context, s *engine.Session, c *clusterfile.Cluster, observed state.Cluster,
) ([]status.CertificateStatus, []plan.Note, error) {
	goal, err := RecordedGoal(c, observed)
	if err != nil {
		return nil, nil, err
	}
	certs, notes := status.Certificates(goal, observed)
	s.AddServed(ctx, certs)
	return certs, notes, nil
}

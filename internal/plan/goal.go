package plan

import (
	"net/netip"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/spec"
	"github.com/slipway-k8s/slipway/internal/state"
)

// Goal is what the operator asked for.
type Goal struct {
	Cluster *spec.Cluster
	// Applied is the record to store on the hosts, but for its Serial.
	Applied state.Applied
	// Catalog has every artifact of a release that the bundles hold, or that can be downloaded.
	Catalog release.Catalog
	// Cargo has the other images. It is nil for a command that uploads nothing.
	Cargo *component.Cargo
	// StageOnly stops once hosts have their runtime, binaries and images.
	StageOnly      bool
	AllowOutage    bool
	AllowDowngrade bool
	AllowPruneData bool
	// Addons are the user's, in order. With nil the run leaves add-ons alone, and with an empty list it removes all.
	Addons []Addon
	// Round, unless empty, is the only one of the queue whose nodes may begin.
	Round string
	// Unattended says that nobody is at hand, and that Applied is the hosts' own record.
	Unattended bool
	// Drain drains nodes whose kubelets have pending settings, to apply them.
	Drain bool
	// Adopt lets the run take over hosts from kubeadm, and Release gives it the cluster.
	Adopt, Release bool
	// Selector, unless nil, limits the run to the workers that it matches.
	Selector labels.Selector
	// Rejoin lets nodes that were removed come back.
	Rejoin []netip.Addr
	// Restart and Remove each narrow the run to one job.
	Restart *RestartRequest
	Remove  *spec.Node
	// Rotate and Restore each add one to an apply.
	Rotate  *RotateRequest
	Restore *RestoreRequest
	// Issuers are the CAs that the file has in Vault.
	Issuers map[state.CA]Issuer
}

func (g Goal) rules() []rule {
	switch {
	case g.Restart != nil:
		return restartRules
	case g.Remove != nil:
		return removalRules
	case g.Release:
		return releaseRules
	case g.Unattended:
		return unattendedRules
	}
	return rules
}

// narrow says that the run is not after the whole file.
func (g Goal) narrow() bool { return g.Restart != nil || g.Remove != nil }

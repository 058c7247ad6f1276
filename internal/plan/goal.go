package plan

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

// Goal is what the cluster should be.
type Goal struct {
	Cluster *clusterfile.Cluster
	// Applied is the record to store on the hosts, but for its Serial.
	Applied state.Applied
	// Catalog has every artifact of a release that the bundles hold, or that can be downloaded.
	Catalog release.Catalog
	// ExtraImages has the other images. It is nil for a command that uploads nothing.
	ExtraImages *component.ExtraImages
	// Addons are the user's, in order. With nil the run leaves add-ons alone, and with an empty list it removes all.
	Addons []action.Addon
	// Issuers are the CAs that the file has in Vault.
	Issuers map[state.CA]Issuer
}

// Scope is the part of the cluster that an operation works on. The zero value is all of it.
type Scope struct {
	// SkipsEdits says that the run does one job on the cluster as it is. All that the file changes outside that job
	// is left to a later apply.
	SkipsEdits bool
	// SkipsNewHosts leaves alone the hosts that are blank, or of an older generation.
	SkipsNewHosts bool
	// SkipsQueuedHosts leaves alone the hosts whose reboot or repair is under way.
	SkipsQueuedHosts bool
	// KeepsVersions goes by the versions on record, whichever the file asks for.
	KeepsVersions bool
	// Hosts, unless nil, says which hosts the run is for.
	Hosts func(netip.Addr) bool
	// Workers, unless nil, limits the run to the workers that it matches.
	Workers labels.Selector
	// Components, unless nil, says which of a host's components the run is for. starts says that the
	// process would have to be started or restarted.
	Components func(c *component.Component, running, starts bool) bool
	// Objects, unless nil, says which of Slipway's objects in the API the run is for. It then skips the user's add-ons.
	Objects func(ref state.ObjectRef, present bool) bool

	// Leaving are the nodes that go, whether or not the file lists them.
	Leaving []clusterfile.Node
	// Rejoin lets nodes that were removed come back.
	Rejoin []netip.Addr
	// Lost names the hosts that the operator has confirmed to be off.
	Lost []string
}

// AsApplied is the scope of a run that keeps the cluster as it was applied, beside the queue.
func AsApplied() Scope {
	return Scope{SkipsNewHosts: true, SkipsQueuedHosts: true, KeepsVersions: true}
}

// HasControlPlane says that the run is not limited to some workers.
func (s Scope) HasControlPlane() bool { return s.Workers == nil }

// HasAllComponents says that the run is for all that its hosts should have, and should not.
func (s Scope) HasAllComponents() bool { return s.Components == nil }

// IsWhole says that the run is for all of the file, on all hosts.
func (s Scope) IsWhole() bool { return !s.SkipsEdits && s.HasControlPlane() && s.HasAllComponents() }

// Allow is what the operator has accepted beyond the plan itself.
type Allow struct{ Outage, Downgrade, PruneData bool }

// Policy is what an operation may do. The zero value is that of a plain apply.
type Policy struct {
	Allow Allow
	// Drain drains nodes whose kubelets have pending settings, to apply them.
	Drain bool
	// Unattended says that nobody is at hand. The run keeps to the maintenance windows, waits for nothing without a limit,
	// and leaves to a person what needs consent.
	Unattended bool
	// Signer, unless it is the zero value, is the only host whose CA keys can be used.
	Signer netip.Addr
	// KeepsFiles says that the run writes none of the components' files, and so undoes nothing of a newer Slipway's.
	KeepsFiles bool
	// Uploads says that an unattended run has binaries and images to give to hosts.
	Uploads bool
	// NeedsCluster says that the run cannot be the one that sets the cluster up.
	NeedsCluster bool
	// SkipsUserGate says that rollout.gate is not asked.
	SkipsUserGate bool
	// Adopts lets the run take over hosts from kubeadm.
	Adopts bool
	// HandsOver renders hosts that can do without Slipway.
	HandsOver bool
	// Revives says that the run brings back a cluster that is down, and so has no service to protect.
	Revives bool
}

// Release is the versions that the file asks for.
func (g Goal) Release() release.Release {
	return release.Release{Kubernetes: g.Applied.Kubernetes, Artifacts: g.Applied.Artifacts}
}

// Authorities has the digest of the certificate of each CA that the file names.
func (g Goal) Authorities() map[state.CA]string {
	digests := map[state.CA]string{}
	for ca, named := range g.Cluster.PKI.Authorities() {
		if named.Cert != "" {
			digests[ca] = state.Digest([]byte(named.Cert))
		}
	}
	for ca, issuer := range g.Issuers {
		digests[ca] = issuer.Digest
	}
	return digests
}

// InVault has the reference of each of the given CAs that the file keeps in Vault. It is nil if there is none.
func (g Goal) InVault(cas []state.CA) map[state.CA]string {
	var refs map[state.CA]string
	for _, ca := range cas {
		if issuer, ok := g.Issuers[ca]; ok {
			if refs == nil {
				refs = map[state.CA]string{}
			}
			refs[ca] = issuer.Ref
		}
	}
	return refs
}

// Issuer is a CA in Vault.
type Issuer struct {
	// Ref is its permanent name in Vault, and Digest is that of its certificate.
	Ref, Digest string
}

// NewApplied makes the record of a cluster file and the artifacts chosen for it.
func NewApplied(c *clusterfile.Cluster, artifacts release.Set) (state.Applied, error) {
	record, err := c.Record()
	if err != nil {
		return state.Applied{}, err
	}
	listed, err := json.Marshal(artifacts)
	var prefixes []string
	for _, n := range c.Nodes {
		if n.Role == clusterfile.ControlPlane {
			prefixes = append(prefixes, component.EtcdPrefix(n))
		}
	}
	slices.Sort(prefixes)
	applied := state.Applied{
		Slipway: release.Slipway(), Revision: release.Revision, Digest: state.Digest(append(listed, record...)),
		Kubernetes: c.Kubernetes, Artifacts: artifacts, Spec: record, Secrets: c.SecretsDigest(),
		Fixed: map[string]string{
			"network.podCIDRs":     fmt.Sprint(c.Network.PodCIDRs),
			"network.serviceCIDRs": fmt.Sprint(c.Network.ServiceCIDRs),
			"network.dnsDomain":    c.Network.DNSDomain,
			// With another prefix the API servers would be healthy, and see no object.
			"the API server's etcd-prefix": strings.Join(slices.Compact(prefixes), " and "),
		},
	}
	// A cluster cannot go from none to the built-in part, because nothing would remove what the operator put in its place.
	for field, value := range map[string]string{"network.cni": c.Network.CNI, "network.kubeProxy": c.Network.KubeProxy} {
		if value == networking.None {
			applied.Fixed[field] = value
		}
	}
	return applied, err
}

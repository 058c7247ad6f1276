package sim

import (
	"crypto/sha256"
	"encoding/json"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/lib/memo"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/operations"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

// Renderings lets stories share what was rendered and installed, which would otherwise take
// most of their time. It is safe for concurrent use.
type Renderings struct {
	hosts memo.Table[[]component.Component]
	apis  memo.Table[[]component.Addon]
	// clusters has worlds as their first apply has left them. They are copied, and never changed.
	clusters memo.Table[*world]
}

// NewRenderings keeps a number of renderings of each kind.
func NewRenderings(size int) *Renderings {
	r := &Renderings{}
	r.hosts.Size, r.apis.Size = size, size
	return r
}

// ForHost renders a host without what only its Node and the rollout depend on.
// Those fields are cleared, not just left out of the key, so that a story does
// not depend on the stories before it.
func (r *Renderings) ForHost(h component.Host) []component.Component {
	peers := h.Peers
	h.Cluster, h.Peers, h.Node.Zone, h.Node.Labels = essence(h.Cluster), nil, "", nil
	if h.Node.Role == clusterfile.Worker {
		h.Join = component.Join{}
		h.Cluster.Components = clusterfile.Components{}
	}
	key := h
	key.Artifacts, key.Staged = nil, nil
	components := slices.Clone(r.hosts.Get(asKey(key, versions(h.Artifacts), versions(h.Staged)), func() []component.Component { return component.ForHost(h) }))
	components[slices.IndexFunc(components, func(c component.Component) bool { return c.Name == component.PodNetwork })].Goal.Reports = peers
	return components
}

// ForAPI renders the API's objects likewise.
func (r *Renderings) ForAPI(a component.API) []component.Addon {
	a.Cluster = essence(a.Cluster)
	key := a
	key.Artifacts = nil
	return r.apis.Get(asKey(key, versions(a.Artifacts)), func() []component.Addon { return component.ForAPI(a) })
}

func asKey(parts ...any) []byte {
	sum := sha256.Sum256(must(json.Marshal(parts)))
	return sum[:]
}

// versions stands for a set, since all stories have the same bundles.
func versions(set release.Set) string {
	var text strings.Builder
	for _, a := range set {
		text.WriteString(a.Version + " ")
	}
	return text.String()
}

// essence keeps of the nodes only whether there are several, and a worker among them.
func essence(c *clusterfile.Cluster) *clusterfile.Cluster {
	bare := *c
	bare.Nodes, bare.Rollout = make([]clusterfile.Node, min(2, len(c.Nodes))), operations.Rollout{}
	bare.Reboot, bare.Repair = operations.Reboot{}, operations.Repair{}
	if slices.ContainsFunc(c.Nodes, func(n clusterfile.Node) bool { return n.Role == clusterfile.Worker }) {
		bare.Nodes[0].Role = clusterfile.Worker
	}
	return &bare
}

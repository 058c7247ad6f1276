package desired

import (
	"net/netip"
	"sync"

	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
	"github.com/slipway-k8s/slipway/internal/plan/versions"
)

// View is what rules read: a snapshot, its versions, and how each host differs from what it should have.
type View struct {
	*versions.Versions
	*Viewer

	// These are filled in on first use.
	renderings   []*Rendering
	shared       *sharedInput
	knownBroken  map[string][]string
	proxyUpgrade func() *action.UpgradeProxy
}

// Viewer makes the views of one run. It remembers what it has rendered, and the pods that the plan has named.
type Viewer struct {
	Source   *snapshot.Basis
	renderer Renderer
	rendered map[netip.Addr][]*Rendering
	// renderedAddons are those of the stage, and the others those from before and after the open upgrade step.
	renderedAddons, settledAddons, upgradedAddons addonRendering
	// secretsDigest is that of the file's secrets, and is worked out only once.
	secretsDigest func() string
	// Contents holds each rendered file by digest, so that steps need not.
	Contents map[string][]byte
	// Prunes has, by node, the pods without a controller that the plan has named for its drains.
	Prunes map[string][]string

	lastPeers  []string
	unreported unreported
}

// NewViewer returns a Viewer that is not safe for concurrent use.
func NewViewer(goal plan.Goal, scope plan.Scope, policy plan.Policy) *Viewer {
	return &Viewer{
		Source: snapshot.NewBasis(goal, scope, policy), renderer: &direct{}, rendered: map[netip.Addr][]*Rendering{},
		Contents: map[string][]byte{}, unreported: unreported{}, secretsDigest: sync.OnceValue(goal.Cluster.SecretsDigest),
	}
}

// ViewOf is the view of a plain apply.
func ViewOf(goal plan.Goal, s state.Cluster) *View {
	return NewViewer(goal, plan.Scope{}, plan.Policy{}).NewView(s, plan.Run{})
}

// RenderWith has r render in place of the components themselves.
func (p *Viewer) RenderWith(r Renderer) { p.renderer = r }

// Content returns the bytes of a file that a step refers to.
func (p *Viewer) Content(digest string) []byte { return p.Contents[digest] }

// NewView looks at an observation. A host's facts must not be edited once they have been passed in: replace them.
func (p *Viewer) NewView(s state.Cluster, run plan.Run) *View {
	current := versions.NewVersions(p.Source.NewSnapshot(s, run))
	v := &View{Versions: current, Viewer: p, renderings: make([]*Rendering, len(current.Hosts)), knownBroken: map[string][]string{}}
	v.proxyUpgrade = sync.OnceValue(v.findProxyUpgrade)
	return v
}

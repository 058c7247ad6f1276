package action

import (
	"net/netip"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// Restart stops processes, replaces their files and starts them again, through a
// journal on the host. It ends with all of them healthy, or fails.
type Restart struct {
	Targets      []agentapi.RestartTarget
	Dirs         []agentapi.Dir
	Labels       []agentapi.Label
	Certificates []state.Certificate
	Signer       netip.Addr
	Lifetime     time.Duration
	Files        []FileRef
	Clear        []string
	// Revert puts the old files back on failure.
	Revert bool
	// Patience is how long the first target may take to recover by itself, which
	// makes the restart needless.
	Patience time.Duration
}

func (a Restart) Predict(c *state.Cluster, h *state.Host) {
	MakeDirs{Dirs: a.Dirs}.Predict(c, h)
	Issue{Certificates: a.Certificates, Lifetime: a.Lifetime}.Predict(c, h)
	PutFiles{a.Files}.Predict(c, h)
	for _, target := range a.Targets {
		Declare{target.Runner}.Predict(c, h)
		Healthy{target.Runner.Name, target.Goal}.Predict(c, h)
	}
}

// Retire stops a unit or static pod for good. Its other files go later.
type Retire struct{ Process string }

func (a Retire) Predict(_ *state.Cluster, h *state.Host) {
	delete(h.Processes, a.Process)
	for _, path := range layout.Definitions(a.Process) {
		delete(h.Files, path)
		delete(h.Credentials, path)
	}
}

// RequestRestart leaves a request with a process on the host.
type RequestRestart agentapi.RestartRequest

func (a RequestRestart) Predict(_ *state.Cluster, h *state.Host) {
	p := h.Processes[a.Process]
	p.Request = a.Request
	h.Processes[a.Process] = p
}

// ReleaseLease frees a lease whose holder has been stopped, so that a standby
// need not wait for it to run out.
type ReleaseLease struct{ Lease, Holder string }

func (a ReleaseLease) Predict(c *state.Cluster, _ *state.Host) { delete(c.API.Get().Leaders, a.Lease) }

// AwaitLeader waits until some process has taken a lease, and has kept it for a while.
type AwaitLeader struct{ Lease string }

func (AwaitLeader) Predict(*state.Cluster, *state.Host) {}

// RunGate runs the operator's rollout.gate on the workstation.
type RunGate struct {
	Command []string
	// Nodes are the batch that is about to start.
	Nodes []string
	// Before names what is about to restart: those nodes, or kube-proxy and CoreDNS.
	Before []string
	// Timeout is zero for a person's run, which they can interrupt.
	Timeout time.Duration
}

func (RunGate) Predict(*state.Cluster, *state.Host) {}

// DrainNode cordons a Node and evicts its pods.
type DrainNode struct {
	Node    string
	Timeout time.Duration
	// Prunes are the only pods without a controller that may go.
	Prunes []string
	// UntilDead ends the drain if the Node stops being Ready, since its pods can
	// then never be seen to stop. It is for a Node that is about to be deleted.
	UntilDead bool
	// HostStaysUp ends the drain while an evicted CoreDNS pod still lingers, if another has taken its traffic.
	HostStaysUp bool `json:",omitempty"`
	// AlsoCordons are Nodes that are drained next, and so must not take its pods.
	AlsoCordons []string `json:",omitempty"`
}

func (a DrainNode) Predict(c *state.Cluster, _ *state.Host) {
	node := c.API.Get().Nodes[a.Node]
	node.Drained = true
	c.API.Get().Nodes[a.Node] = node
}

// Uncordon lifts a cordon if it is Slipway's.
type Uncordon struct{ Node string }

func (a Uncordon) Predict(c *state.Cluster, _ *state.Host) {
	node := c.API.Get().Nodes[a.Node]
	node.Drained, node.CordonedBySlipway = false, false
	c.API.Get().Nodes[a.Node] = node
}

// DeleteNode deletes a Node object.
type DeleteNode struct {
	Node string
	// Prunes are the pods without a controller that go with it, since it was not drained.
	Prunes []string
}

func (a DeleteNode) Predict(c *state.Cluster, _ *state.Host) { delete(c.API.Get().Nodes, a.Node) }

// Clean removes all that Slipway installed on the host.
type Clean struct{}

func (Clean) Predict(_ *state.Cluster, h *state.Host) { *h = *state.NewHost(h.Now, h.System) }

// FillProxyChains puts back, on each host, rules that a kube-proxy leaves out when it starts.
type FillProxyChains struct{ Hosts []netip.Addr }

func (FillProxyChains) Predict(*state.Cluster, *state.Host) {}

package action

import (
	"maps"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/component/apiobject"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// SetIdentity updates a host's identity.
type SetIdentity struct{ Identity state.Identity }

func (a SetIdentity) Predict(_ *state.Cluster, h *state.Host) { h.Identity = &a.Identity }

// StoreApplied records the spec on a control-plane host.
type StoreApplied struct{ Applied state.Applied }

func (a StoreApplied) Predict(_ *state.Cluster, h *state.Host) { h.Applied = &a.Applied }

// StoreMembership records the membership on a control-plane host.
type StoreMembership struct{ Membership state.Membership }

func (a StoreMembership) Predict(_ *state.Cluster, h *state.Host) { h.Membership = &a.Membership }

// PutBinary uploads a binary.
type PutBinary agentapi.BinaryRequest

func (a PutBinary) Predict(_ *state.Cluster, h *state.Host) { h.Binaries[a.Path] = a.Artifact.Size }

// PutImage uploads an image.
type PutImage struct{ Artifact release.Artifact }

func (a PutImage) Predict(_ *state.Cluster, h *state.Host) {
	h.Images[a.Artifact.Ref()], h.Imported[a.Artifact.Ref()] = a.Artifact.Digest, true
}

// PullImage has the host fetch an image that the file names.
type PullImage struct{ Ref string }

func (a PullImage) Predict(_ *state.Cluster, h *state.Host) { h.Images[a.Ref] = "pulled" }

// KeepAgent copies the running agent to where units use it.
type KeepAgent struct{ Path string }

func (a KeepAgent) Predict(_ *state.Cluster, h *state.Host) { h.Binaries[a.Path] = 1 }

// SetKernel loads modules and sets sysctls.
type SetKernel agentapi.Kernel

func (a SetKernel) Predict(_ *state.Cluster, h *state.Host) { maps.Copy(h.Sysctls, a.Sysctls) }

// MakeDirs makes folders and labels trees.
type MakeDirs struct {
	Dirs   []agentapi.Dir
	Labels []agentapi.Label
}

func (a MakeDirs) Predict(_ *state.Cluster, h *state.Host) {
	for _, dir := range a.Dirs {
		h.Dirs[dir.Path] = true
		if dir.Owner != "" {
			h.Owners[dir.Path] = dir.Owner
		}
	}
}

// FileRef is a file by its digest, or a link.
type FileRef struct {
	Path string
	state.File
	Secret bool
	// Replaces is the digest of a hand edit that is at the path now.
	Replaces string
}

// PutFiles writes files in order.
type PutFiles struct{ Files []FileRef }

func (a PutFiles) Predict(_ *state.Cluster, h *state.Host) {
	for _, f := range a.Files {
		h.Files[f.Path] = f.File
		delete(h.Edited, f.Path)
		h.OpenSecrets = lists.Without(h.OpenSecrets, func(path string) bool { return path == f.Path })
		if f.Secret && f.Open() {
			h.OpenSecrets = append(h.OpenSecrets, f.Path)
		}
	}
}

// RemoveFiles takes away files that Slipway wrote.
type RemoveFiles struct{ Paths []string }

func (a RemoveFiles) Predict(_ *state.Cluster, h *state.Host) {
	for _, path := range a.Paths {
		delete(h.Files, path)
	}
}

// Declare records how a process runs, and marks its current run as outdated.
// It comes before any write that the process would have to restart for.
type Declare struct{ Runner state.Runner }

func (a Declare) Predict(_ *state.Cluster, h *state.Host) {
	if a.Runner.Probe.Only {
		h.Processes[a.Runner.Name] = state.Process{Running: true}
		return
	}
	p := h.Processes[a.Runner.Name]
	p.Outdated, p.Pinned, p.Artifact, p.Inherited, p.Request.Open = p.Running, a.Runner.Pinned, a.Runner.Artifact, false, false
	h.Processes[a.Runner.Name] = p
}

// Launch starts a process, ending its outdated run if there is one.
type Launch struct{ Process string }

func (a Launch) Predict(_ *state.Cluster, h *state.Host) {
	p := h.Processes[a.Process]
	h.Processes[a.Process] = state.Process{Pinned: p.Pinned, Artifact: p.Artifact, Request: p.Request}
}

// ApplyObjects applies objects server-side.
type ApplyObjects struct {
	Objects []apiobject.Object
	// Serving, for a workload that is replaced, must hold afterwards, and its nodes must
	// keep their data paths. Otherwise Previous is applied.
	Serving  *Ready
	Previous []apiobject.Object
}

func (a ApplyObjects) Predict(c *state.Cluster, _ *state.Host) {
	for _, object := range a.Objects {
		c.API.Get().Objects[object.Ref] = object.JSON
	}
}

// UpgradeProxy replaces the kube-proxy of the step's node, which must keep its data paths. Otherwise every node goes back.
type UpgradeProxy struct {
	Node string
	// DaemonSet is Held, and ends in Workload.
	DaemonSet, Previous apiobject.Object
	Workload            component.Workload
	// Resumed says that the node may have the new pod already. What it reaches now is then no measure, so it must reach the API.
	Resumed bool
}

func (a UpgradeProxy) Predict(c *state.Cluster, _ *state.Host) {
	c.API.Get().Objects[a.DaemonSet.Ref] = a.DaemonSet.JSON
}

// SetNodeMetadata waits for a Node to register, and gives it its metadata.
type SetNodeMetadata struct {
	Node     string
	Metadata state.Metadata
}

func (a SetNodeMetadata) Predict(c *state.Cluster, _ *state.Host) {
	node := c.API.Get().Nodes[a.Node]
	node.Metadata = MergeMetadata(node.Metadata, a.Metadata)
	c.API.Get().Nodes[a.Node] = node
}

// DeleteObjects deletes the workloads among its objects, waits until their pods have ended, and deletes the rest.
type DeleteObjects struct {
	// App is the state.WorkloadLabel of those pods.
	App  string
	Refs []state.ObjectRef
}

func (a DeleteObjects) Predict(c *state.Cluster, _ *state.Host) {
	api := c.API.Get()
	for _, ref := range a.Refs {
		delete(api.Objects, ref)
	}
	api.Pods = lists.Without(api.Pods, func(p state.Pod) bool { return p.App == a.App })
}

// PutUpkeep uploads slipway-upkeep.
type PutUpkeep struct{ Path, Arch string }

func (a PutUpkeep) Predict(_ *state.Cluster, h *state.Host) { h.Binaries[a.Path] = 1 }

// Alert gives a Node a condition, or with a nil Alert takes it away. An Event says so.
type Alert struct {
	Node  string
	Kind  state.AlertKind
	Alert *state.Alert
}

func (a Alert) Predict(c *state.Cluster, _ *state.Host) {
	nodes := c.API.Get().Nodes
	node, alerts := nodes[a.Node], map[state.AlertKind]state.Alert{}
	maps.Copy(alerts, node.Alerts)
	if delete(alerts, a.Kind); a.Alert != nil {
		alerts[a.Kind] = *a.Alert
	}
	node.Alerts = alerts
	nodes[a.Node] = node
}

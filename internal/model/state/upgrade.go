package state

import (
	"slices"

	"github.com/slipway-k8s/slipway/internal/model/release"
)

// Upgrade says which versions a cluster is to run now, whatever its file aims at
// in the end. Among the copies on control-plane hosts the highest Serial wins.
type Upgrade struct {
	Serial int `json:"serial"`
	// OldestRollback is the newest minor that an API server may have run unemulated.
	OldestRollback int `json:"floor"`
	// Settled is what the cluster ran when it was last verified whole.
	Settled release.Release `json:"settled"`
	// UpgradeStep is nil unless a change of versions is under way, or held.
	UpgradeStep *UpgradeStep `json:"hop,omitempty"`
	// Snapshots are those to keep, oldest first.
	Snapshots []Snapshot `json:"snapshots,omitempty"`
}

// UpgradeStep is a change of versions by one Kubernetes minor at most.
type UpgradeStep struct {
	release.Release
	// Held says that the control plane emulates the oldest rollback version. Such an upgrade step changes no
	// other artifact, and never settles.
	Held  bool  `json:"held,omitempty"`
	Stage Stage `json:"stage"`
	// EtcdSteps are the versions that etcd has yet to run before the upgrade step's own.
	EtcdSteps []release.Set `json:"etcdSteps,omitempty"`
}

// Stage is how far an upgrade step has come. Those before it have been verified.
type Stage string

// The stages, in upstream's order.
const (
	EtcdStage         Stage = "etcd"
	ControlPlaneStage Stage = "control-plane"
	NodeStage         Stage = "nodes"
	AddonStage        Stage = "add-ons"
)

// Before says whether s comes earlier than another stage.
func (s Stage) Before(other Stage) bool {
	order := []Stage{EtcdStage, ControlPlaneStage, NodeStage, AddonStage}
	return slices.Index(order, s) < slices.Index(order, other)
}

// Snapshot names a copy of etcd's data and the keys, on the control-plane hosts.
type Snapshot struct {
	Name string `json:"name"`
	// Kubernetes is the version that the data fits.
	Kubernetes release.Version `json:"kubernetes"`
}

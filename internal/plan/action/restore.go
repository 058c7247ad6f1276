package action

import (
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// Archive streams a verified snapshot and the keys from the step's host into a backup, with these records.
type Archive struct {
	Membership *state.Membership
	Upgrade    *state.Upgrade
	// DataID, unless empty, must be the snapshot's. Otherwise nothing is written, and the action fails with Emptied.
	DataID  string
	Emptied error
}

func (Archive) Predict(*state.Cluster, *state.Host) {}

// Retain removes all but the newest backups from where the run has put one.
type Retain struct{ Keep int }

func (Retain) Predict(*state.Cluster, *state.Host) {}

// StageRestore makes the data of a new one-member etcd, beside the present one's.
type StageRestore agentapi.StageRequest

func (a StageRestore) Predict(_ *state.Cluster, h *state.Host) { h.Staged = a.Source }

// SetAside keeps a stopped etcd's data, with the keys.
type SetAside struct{ DropRecords bool }

func (a SetAside) Predict(_ *state.Cluster, h *state.Host) {
	if h.EtcdData = false; a.DropRecords {
		h.Applied, h.Membership, h.Upgrade = nil, nil, nil
	}
}

// PlaceRestored makes the staged data etcd's own. What was observed of etcd and the
// API no longer holds.
type PlaceRestored struct{ Source string }

func (PlaceRestored) Predict(c *state.Cluster, h *state.Host) {
	h.EtcdData, h.Staged, c.Etcd, c.API = true, "", state.Fact[state.Etcd]{}, state.Fact[state.API]{}
}

// StopUnit stops a process that systemd runs. Pods outlive their kubelet.
type StopUnit agentapi.StopRequest

func (a StopUnit) Predict(c *state.Cluster, h *state.Host) { Launch{a.Process}.Predict(c, h) }

// AwaitHeartbeats waits until each Node has reported since a time. Restored Nodes look
// as healthy as they were when the data was saved.
type AwaitHeartbeats struct {
	Nodes []string
	Since time.Time
}

func (AwaitHeartbeats) Predict(*state.Cluster, *state.Host) {}

// ReplaceProxies deletes Slipway's kube-proxy pods on the Nodes, whose rules stay meanwhile.
// Restored pods look ready too, and only a kubelet that follows the restored data starts a new one.
type ReplaceProxies struct{ Nodes []string }

// Takes says whether the pod is one of them.
func (a ReplaceProxies) Takes(pod state.Pod) bool {
	return pod.App == component.KubeProxy && pod.Fingerprint != "" && slices.Contains(a.Nodes, pod.Node)
}

func (a ReplaceProxies) Predict(c *state.Cluster, _ *state.Host) {
	api := c.API.Get()
	api.Pods = lists.Without(api.Pods, a.Takes)
}

package action

import (
	"slices"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// StoreUpgrade records the upgrade state on a control-plane host.
type StoreUpgrade struct {
	Upgrade state.Upgrade
	// Opens says that a new upgrade step begins with it, and Advances that a stage ends.
	// Raises says that the oldest rollback version rises.
	Opens, Advances, Raises bool
	// From is the version that a new upgrade step leaves.
	From release.Version
}

func (a StoreUpgrade) Predict(_ *state.Cluster, h *state.Host) { h.Upgrade = &a.Upgrade }

// TakeSnapshot saves the host's etcd data with the keys, and verifies it.
type TakeSnapshot state.Snapshot

func (a TakeSnapshot) Predict(_ *state.Cluster, h *state.Host) {
	if state.IsScheduled(a.Name) {
		h.Scheduled = append(slices.Clip(h.Scheduled), state.ScheduledSnapshot{Snapshot: state.Snapshot(a), Taken: h.Now, Size: h.EtcdSize})
	} else {
		h.Snapshots[a.Name] = h.Now
	}
}

// Prune removes artifacts and snapshots that are no longer needed.
type Prune agentapi.PruneRequest

func (a Prune) Predict(_ *state.Cluster, h *state.Host) {
	for _, path := range a.Binaries {
		delete(h.Binaries, path)
	}
	for _, ref := range a.Images {
		delete(h.Images, ref)
		delete(h.Imported, ref)
	}
	for _, name := range a.Snapshots {
		delete(h.Snapshots, name)
		h.Scheduled = lists.Without(h.Scheduled, func(s state.ScheduledSnapshot) bool { return s.Name == name })
	}
}

// AwaitStorage waits until the host's etcd has moved its data to the minor that
// it runs, which it must have before the next minor opens it.
type AwaitStorage struct{ Minor int }

func (AwaitStorage) Predict(*state.Cluster, *state.Host) {}

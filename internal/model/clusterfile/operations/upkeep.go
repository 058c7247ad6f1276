package operations

import (
	"cmp"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/lifetime"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/validate"
)

// Upkeep is what the hosts do by themselves: they renew certificates, keep snapshots of etcd, defragment it, and
// report in the API what needs a person.
type Upkeep struct {
	// Whether they do. If not, run slipway apply in the last third of the certificates' life, or keep slipway serve
	// running. Default: true.
	Enabled *bool `json:"enabled,omitempty"`
	// The snapshots that each control-plane host keeps on its own disk.
	Snapshots SnapshotSchedule `json:"snapshots,omitzero"`
}

// SnapshotSchedule says which snapshots of etcd a host keeps.
type SnapshotSchedule struct {
	// How often it takes one, such as 6h or 1d. Default: 12h.
	Every lifetime.Duration `json:"every,omitempty"`
	// How many it keeps, if its disk has room. Default: 5.
	Keep validate.Count `json:"keep,omitempty"`
}

// Runs says that the hosts keep the cluster up.
func (u Upkeep) Runs() bool { return u.Enabled == nil || *u.Enabled }

// Interval is the time between two snapshots.
func (s SnapshotSchedule) Interval() time.Duration {
	return cmp.Or(time.Duration(s.Every), 12*time.Hour)
}

// Kept is how many snapshots stay.
func (s SnapshotSchedule) Kept() int { return cmp.Or(int(s.Keep), 5) }

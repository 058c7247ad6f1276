// Package upkeep is what control-plane hosts do with nobody at hand: they renew every certificate, keep snapshots of
// etcd, and say in the API what needs a person.
//
// It rolls nothing of the cluster file out. A certificate keeps its names, and a process restarts with the files that it
// has. So it needs no secret, and goes on while an apply, an upgrade or a rotation is left unfinished.
//
// The work is split into chores, each for one host and under the lock, so that a command never waits for long and a
// broken host holds up no other.
package upkeep

import (
	"net/netip"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

// Duty is a kind of chore, as the history names it.
type Duty string

// The duties.
const (
	Renewal  Duty = "renewal"
	Snapshot Duty = "snapshot"
	Defrag   Duty = "defrag"
)

// Chore is the work of one turn under the lock.
type Chore struct {
	Duty Duty
	// Node and Host are zero for a Defrag, which is for all members.
	Node string
	Host netip.Addr
}

// Interval is the longest pause between two rounds of one host's upkeep. It is short beside a certificate's life and the
// snapshots' interval, and grows with the cluster so that the rounds take the same share of a core.
func Interval(c *clusterfile.Cluster) time.Duration {
	const shortest, usual, perNode = 5 * time.Second, 3 * time.Minute, 2 * time.Second
	affordable := max(usual, time.Duration(len(c.Nodes))*perNode)
	return max(shortest, min(affordable, c.PKI.Leaf()/30, c.Upkeep.Snapshots.Interval()/4))
}

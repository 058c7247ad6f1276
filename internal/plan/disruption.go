package plan

// Disruption is what a step does to the cluster's ability to serve.
type Disruption struct {
	Class Class
	// Stops has the processes that are down for a while.
	Stops map[string]bool
	// Leaves says that the host's voter goes for good.
	Leaves bool
	// Renews says that it only replaces certificates that are due.
	Renews bool
	// Spares says that the host and its pods stay up, so that it needs no room beside the workers that are down.
	Spares bool
}

// Class orders disruptive steps. The cluster grows before it rolls and shrinks
// after, so that it is at its largest while hosts restart.
type Class int

const (
	// ClassObsolete stops what a restore, a destroy or the end of its CA has made obsolete. It is part of no quorum.
	ClassObsolete Class = iota + 1
	// ClassRepair restarts only what is unhealthy.
	ClassRepair
	// ClassPause keeps a healthy etcd member from serving while it is defragmented. Its process goes on.
	ClassPause
	// ClassDropDead removes an etcd member that cannot serve.
	ClassDropDead
	// ClassJoin adds an etcd member.
	ClassJoin
	// ClassControlPlane restarts something healthy on a control-plane host.
	ClassControlPlane
	// ClassLeave takes a host out of the control plane, or out of the cluster.
	ClassLeave
	// ClassWorker restarts something healthy on a worker.
	ClassWorker
)

// Rolls says that the step restarts something that is healthy, as one of a batch.
func (s Step) Rolls() bool {
	return s.Disruptive() && (s.Disruption.Class == ClassControlPlane || s.Disruption.Class == ClassWorker)
}

// Repairs says that the step restarts only what is unhealthy.
func (s Step) Repairs() bool { return s.Disruption.Class == ClassRepair }

// GrowsEtcd says that the step joins a member, or makes way for that.
func (s Step) GrowsEtcd() bool {
	return s.Disruption.Class == ClassJoin || s.Disruption.Class == ClassDropDead
}

// Changes says that the step costs the running cluster something.
func (s Step) Changes() bool { return s.Impact != None }

// Majority is how many of so many voters make a quorum.
func Majority(voters int) int { return voters/2 + 1 }

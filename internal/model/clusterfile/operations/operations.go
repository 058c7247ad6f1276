// Package operations is the sections of a cluster file that say how a running cluster is looked after: rollout, reboot,
// repair, backup and upkeep.
package operations

import (
	"cmp"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/lifetime"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/validate"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// Rollout says how a change goes from host to host.
type Rollout struct {
	// How many workers may be down at once, including dead ones: a count, or a percentage such as 25%, rounded down
	// but at least one. Dead workers do not hold up a restore, the replacement of an expired CA, a restart that only
	// renews a certificate, or their own restart. Default: 1.
	MaxUnavailable intstr.IntOrString `json:"maxUnavailable,omitzero"`
	// A local command that must succeed before each control-plane host and each batch of workers. No shell runs it. It
	// also runs before reboots, and once before the pods of kube-proxy or CoreDNS are replaced. SLIPWAY_CLUSTER has
	// the cluster's name, and SLIPWAY_NODES the next nodes, joined by commas, or for those pods all Ready nodes. It
	// does not run for an install, a join, a repair, the restart of an unhealthy process, add-ons or slipway remove.
	// Nor does it run again after a single host's drain, since it might object to the cordon. If it fails, its last 12
	// lines are shown. It has 10 minutes under slipway serve, and otherwise no limit.
	Gate []string `json:"gate,omitempty" command:"true" local:"true"`
	// How long the drain of one node may take. Default: 10m.
	DrainTimeout metav1.Duration `json:"drainTimeout,omitzero"`
}

const defaultDrainTimeout = 10 * time.Minute

// BatchSize is how many of that many workers may change at once: at least one.
func (r Rollout) BatchSize(workers int) int {
	size, err := intstr.GetScaledValueFromIntOrPercent(&r.MaxUnavailable, workers, false)
	if err != nil {
		return 1
	}
	return max(size, 1)
}

// Drain is how long the drain of one node may take.
func (r Rollout) Drain() time.Duration { return cmp.Or(r.DrainTimeout.Duration, defaultDrainTimeout) }

// Reboot says how hosts are rebooted.
type Reboot struct {
	// A local command that reboots a host in place of systemd, such as through its BMC. No shell runs it.
	Command []string `json:"command,omitempty" command:"true" local:"true"`
	// How long a host may take to be healthy again. Default: 15m.
	Timeout metav1.Duration `json:"timeout,omitzero"`
	// How many nodes that do not return stop the round. Default: 1.
	FailureBudget validate.Count `json:"failureBudget,omitempty"`
	// Whether a node waits until no Job has a pod running on it.
	ProtectJobs bool `json:"protectJobs,omitempty"`
}

// Repair says how an unhealthy node is repaired.
type Repair struct {
	// What to try, in order, until the node is healthy. A step that cannot be taken, as on a dead host, is skipped.
	// Default: restart the kubelet, then reboot.
	Steps []RepairStep `json:"steps,omitempty"`
	// How long a Node must not be Ready before slipway serve queues its repair. It is at least 30s. Default: it never
	// does.
	After metav1.Duration `json:"after,omitzero"`
	// With more Nodes than this not Ready, no automatic repair begins or goes on to its next step: a count, or a
	// percentage. Default: 1.
	MaxUnhealthy intstr.IntOrString `json:"maxUnhealthy,omitzero"`
}

// RepairStep has either an action or a command.
type RepairStep struct {
	// A name that is unique in the list.
	Name string `json:"name" required:"true"`
	// One of Slipway's own remedies, in place of a command. reboot drains a Ready node, and uses reboot.command.
	Action string `json:"action,omitempty" enum:"restart-kubelet,reboot"`
	// A local command, in place of an action. No shell runs it. It drains nothing, and on a control-plane node counts
	// as taking the host down.
	Command []string `json:"command,omitempty" command:"true" local:"true"`
	// How long the node has to become healthy before the next step. Default: 2m, or after a reboot reboot.timeout.
	Watch metav1.Duration `json:"watch,omitzero"`
	// A local command that must succeed too for the node to count as healthy.
	HealthCheck []string `json:"healthCheck,omitempty" command:"true" local:"true"`
}

// The actions of a RepairStep.
const (
	ActionRestartKubelet = "restart-kubelet"
	ActionReboot         = "reboot"
)

// Backup has the defaults of slipway backup, and its schedule.
type Backup struct {
	// A local folder, or s3://BUCKET/PREFIX.
	To string `json:"to" required:"true" local:"true"`
	// The public keys, of age or SSH, that can open a backup. Each is the key itself, not a file.
	Recipients []string `json:"recipients" required:"true"`
	// How many backups stay there. slipway backup uses it only without --to. Default: all.
	Keep validate.Count `json:"keep,omitempty"`
	// How often slipway serve takes one, such as 6h or 1d. One that was taken with --to, --recipient or --keep does
	// not count. Default: never.
	Every lifetime.Duration `json:"every,omitempty"`
}

// Step returns the repair step that reboots a node, with the reboot's timeout.
func (r Reboot) Step() RepairStep {
	timeout := cmp.Or(r.Timeout.Duration, 15*time.Minute)
	return RepairStep{Name: ActionReboot, Action: ActionReboot, Watch: metav1.Duration{Duration: timeout}}
}

// Budget returns how many nodes must fail to come back for a round of reboots to stop.
func (r Reboot) Budget() int { return max(int(r.FailureBudget), 1) }

// Cap returns how many nodes may be unhealthy, in a cluster of that size, before automatic repair
// stops.
func (r Repair) Cap(nodes int) int { return Rollout{MaxUnavailable: r.MaxUnhealthy}.BatchSize(nodes) }

// LeastRepairDelay is the shortest repair.after. One network fault makes its nodes unready at different
// times, and this is longer than the gap between the first and the last.
const LeastRepairDelay = 30 * time.Second

// Check checks the repair section.
func (r Repair) Check(e *yamltree.Element) {
	if after := r.After.Duration; after > 0 && after < LeastRepairDelay {
		e.Get("after").Fail("must be at least %s, so that a network fault shows on all its nodes first", LeastRepairDelay)
	}
	validate.ItemNames(e.Get("steps"))
	for i, item := range e.Get("steps").Items() {
		if step := r.Steps[i]; (step.Action == "") == (len(step.Command) == 0) && !item.Get("command").Failed {
			item.Fail("a step has either an action or a command")
		}
	}
}

// Check checks the backup section.
func (b Backup) Check(e *yamltree.Element) {
	recipients := e.Get("recipients")
	if recipients.Given() && len(b.Recipients) == 0 {
		recipients.Fail("give at least one public key")
	}
	for _, key := range recipients.Items() {
		if !strings.HasPrefix(key.Text(), "age1") && !strings.HasPrefix(key.Text(), "ssh-") {
			key.Fail("must be a public key itself, which begins with age1 or ssh-")
		}
	}
	if strings.HasPrefix(b.To, "~") {
		e.Get("to").Fail("must not begin with ~, which is another folder for each user")
	}
}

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

package clusterfile

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/lifetime"
)

// Reboot says how hosts are rebooted.
type Reboot struct {
	// A local command that reboots a host in place of systemd, such as through its BMC. No shell runs it.
	Command []string `json:"command,omitempty" command:"true"`
	// How long a host may take to be healthy again. Default: 15m.
	Timeout metav1.Duration `json:"timeout,omitzero"`
	// How many nodes that do not return stop the round. Default: 1.
	FailureBudget Count `json:"failureBudget,omitempty"`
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
	Command []string `json:"command,omitempty" command:"true"`
	// How long the node has to become healthy before the next step. Default: 2m, or after a reboot reboot.timeout.
	Watch metav1.Duration `json:"watch,omitzero"`
	// A local command that must succeed too for the node to count as healthy.
	HealthCheck []string `json:"healthCheck,omitempty" command:"true"`
}

// The actions of a RepairStep.
const (
	ActionRestartKubelet = "restart-kubelet"
	ActionReboot         = "reboot"
)

// Backup has the defaults of slipway backup, and its schedule.
type Backup struct {
	// A local folder, or s3://BUCKET/PREFIX.
	To string `json:"to" required:"true"`
	// The public keys, of age or SSH, that can open a backup. Each is the key itself, not a file.
	Recipients []string `json:"recipients" required:"true"`
	// How many backups stay there. slipway backup uses it only without --to. Default: all.
	Keep Count `json:"keep,omitempty"`
	// How often slipway serve takes one, such as 6h or 1d. One that was taken with --to, --recipient or --keep does
	// not count. Default: never.
	Every lifetime.Duration `json:"every,omitempty"`
}

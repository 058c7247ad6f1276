package clusterfile

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/validate"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/window"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// Step returns the repair step that reboots a node, with the reboot's timeout.
func (r Reboot) Step() RepairStep {
	timeout := cmp.Or(r.Timeout.Duration, 15*time.Minute)
	return RepairStep{Name: ActionReboot, Action: ActionReboot, Watch: metav1.Duration{Duration: timeout}}
}

// Budget returns how many nodes must fail to come back for a round of reboots to stop.
func (r Reboot) Budget() int { return max(int(r.FailureBudget), 1) }

// RepairSteps returns the steps of a repair, with defaults filled in.
func (c *Cluster) RepairSteps() []RepairStep {
	steps := slices.Clone(c.Repair.Steps)
	if len(steps) == 0 {
		steps = []RepairStep{{Name: ActionRestartKubelet, Action: ActionRestartKubelet}, c.Reboot.Step()}
	}
	for _, step := range pointers(steps) {
		if step.Action == ActionReboot {
			step.Watch = cmp.Or(step.Watch, c.Reboot.Step().Watch)
		}
		step.Watch.Duration = cmp.Or(step.Watch.Duration, 2*time.Minute)
	}
	return steps
}

// Cap returns how many nodes may be unhealthy, in a cluster of that size, before automatic repair
// stops.
func (r Repair) Cap(nodes int) int { return Rollout{MaxUnavailable: r.MaxUnhealthy}.BatchSize(nodes) }

var placeholder = regexp.MustCompile(`\{\{ *([a-zA-Z]+)(?::([^{} ]+))? *\}\}`)

// Fill replaces the placeholders in a command's words with what the file says of a node.
func (n Node) Fill(command []string) (filled []string, err error) {
	for _, word := range command {
		filled = append(filled, placeholder.ReplaceAllStringFunc(word, func(text string) string {
			match := placeholder.FindStringSubmatch(text)
			value, _ := n.placeholderValue(match[1], match[2])
			if value == "" {
				err = fmt.Errorf("the cluster file gives %s no %s", n.Name, text)
			}
			return value
		}))
	}
	return filled, err
}

// placeholderValue returns the node's value for {{kind}} or {{kind:key}}, and whether such a
// placeholder exists.
func (n Node) placeholderValue(kind, key string) (value string, known bool) {
	if key != "" {
		metadata, known := map[string]map[string]string{"label": n.Labels, "annotation": n.Annotations}[kind]
		return metadata[key], known
	}
	value, known = map[string]string{"name": n.Name, "address": n.Address.First().String(), "role": string(n.Role), "zone": n.Zone}[kind]
	return value, known
}

func checkPlaceholders(e *yamltree.Element, command []string) {
	for _, match := range placeholder.FindAllStringSubmatch(strings.Join(command, "\n"), -1) {
		if _, known := (Node{}).placeholderValue(match[1], match[2]); !known {
			e.Fail("%s is unknown: use {{name}}, {{address}}, {{role}}, {{zone}}, {{label:KEY}} or {{annotation:KEY}}", match[0])
		}
	}
}

// LeastRepairDelay is the shortest repair.after. One network fault makes its nodes unready at different
// times, and this is longer than the gap between the first and the last.
const LeastRepairDelay = 30 * time.Second

// checkOperations checks the settings for reboots, repairs, backups and maintenance windows.
func (c *Cluster) checkOperations(root *yamltree.Element) {
	checkPlaceholders(root.Get("reboot", "command"), c.Reboot.Command)
	if after := c.Repair.After.Duration; after > 0 && after < LeastRepairDelay {
		root.Get("repair", "after").Fail("must be at least %s, so that a network fault shows on all its nodes first", LeastRepairDelay)
	}
	validate.ItemNames(root.Get("repair", "steps"))
	for i, e := range root.Get("repair", "steps").Items() {
		step := c.Repair.Steps[i]
		if (step.Action == "") == (len(step.Command) == 0) && !e.Get("command").Failed {
			e.Fail("a step has either an action or a command")
		}
		checkPlaceholders(e.Get("command"), step.Command)
		checkPlaceholders(e.Get("healthCheck"), step.HealthCheck)
	}
	recipients := root.Get("backup", "recipients")
	if recipients.Given() && len(c.Backup.Recipients) == 0 {
		recipients.Fail("give at least one public key")
	}
	for _, e := range recipients.Items() {
		if !strings.HasPrefix(e.Text(), "age1") && !strings.HasPrefix(e.Text(), "ssh-") {
			e.Fail("must be a public key itself, which begins with age1 or ssh-")
		}
	}
	if strings.HasPrefix(c.Backup.To, "~") {
		root.Get("backup", "to").Fail("must not begin with ~, which is another folder for each user")
	}
	window.Check(root.Get("maintenanceWindows"), c.MaintenanceWindows)
}

// BackupPlace is backup.to, with a folder made absolute.
func (c *Cluster) BackupPlace() string {
	if to := c.Backup.To; to == "" || strings.HasPrefix(to, "s3:") || strings.Contains(to, "://") {
		return to
	} else if filepath.IsAbs(to) {
		return filepath.Clean(to) + "/"
	}
	return filepath.Join(c.dir, c.Backup.To) + "/"
}

// InWindow says that a maintenance window is open, or that the file has none.
func (c *Cluster) InWindow(now time.Time) bool {
	return len(c.MaintenanceWindows) == 0 || slices.ContainsFunc(c.MaintenanceWindows, func(w window.Window) bool { return w.OpenAt(now) })
}

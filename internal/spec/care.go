package spec

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Step is a reboot in the terms of a repair.
func (r Reboot) Step() RepairStep {
	return RepairStep{Name: ActionReboot, Action: ActionReboot, Watch: metav1.Duration{Duration: cmp.Or(r.Timeout.Duration, 15*time.Minute)}}
}

// Budget is how many nodes that do not return stop a round.
func (r Reboot) Budget() int { return max(int(r.FailureBudget), 1) }

// RepairSteps returns them with their defaults.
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

// Cap is how many of that many nodes may be unhealthy for one to be repaired automatically.
func (r Repair) Cap(nodes int) int { return Rollout{MaxUnavailable: r.MaxUnhealthy}.BatchSize(nodes) }

var placeholder = regexp.MustCompile(`\{\{ *([a-zA-Z]+)(?::([^{} ]+))? *\}\}`)

// Fill replaces the placeholders in a command's words with what the file says of a node.
func (n Node) Fill(command []string) (filled []string, err error) {
	for _, word := range command {
		filled = append(filled, placeholder.ReplaceAllStringFunc(word, func(text string) string {
			match := placeholder.FindStringSubmatch(text)
			value, _ := n.fact(match[1], match[2])
			if value == "" {
				err = fmt.Errorf("the cluster file gives %s no %s", n.Name, text)
			}
			return value
		}))
	}
	return filled, err
}

func (n Node) fact(kind, key string) (value string, known bool) {
	if key != "" {
		marks, known := map[string]map[string]string{"label": n.Labels, "annotation": n.Annotations}[kind]
		return marks[key], known
	}
	value, known = map[string]string{"name": n.Name, "address": n.Address.First().String(), "role": string(n.Role), "zone": n.Zone}[kind]
	return value, known
}

func checkPlaceholders(e *element, command []string) {
	for _, match := range placeholder.FindAllStringSubmatch(strings.Join(command, "\n"), -1) {
		if _, known := (Node{}).fact(match[1], match[2]); !known {
			e.fail("%s is unknown: use {{name}}, {{address}}, {{role}}, {{zone}}, {{label:KEY}} or {{annotation:KEY}}", match[0])
		}
	}
}

// LeastRepairDelay outlasts the time between the first and the last Node that one network fault takes.
const LeastRepairDelay = 30 * time.Second

func (c *Cluster) checkCare(root *element) {
	checkPlaceholders(root.get("reboot", "command"), c.Reboot.Command)
	if after := c.Repair.After.Duration; after > 0 && after < LeastRepairDelay {
		root.get("repair", "after").fail("must be at least %s, so that a network fault shows on all its nodes first", LeastRepairDelay)
	}
	checkItemNames(root.get("repair", "steps"))
	for i, e := range root.get("repair", "steps").items() {
		step := c.Repair.Steps[i]
		if (step.Action == "") == (len(step.Command) == 0) && !e.get("command").failed {
			e.fail("a step has either an action or a command")
		}
		checkPlaceholders(e.get("command"), step.Command)
		checkPlaceholders(e.get("healthCheck"), step.HealthCheck)
	}
	recipients := root.get("backup", "recipients")
	if recipients.given() && len(c.Backup.Recipients) == 0 {
		recipients.fail("give at least one public key")
	}
	for _, e := range recipients.items() {
		if !strings.HasPrefix(e.text(), "age1") && !strings.HasPrefix(e.text(), "ssh-") {
			e.fail("must be a public key itself, which begins with age1 or ssh-")
		}
	}
	if strings.HasPrefix(c.Backup.To, "~") {
		root.get("backup", "to").fail("must not begin with ~, which is another folder for each user")
	}
	checkWindows(root.get("maintenanceWindows"), c.MaintenanceWindows)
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

package clusterfile

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/operations"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/window"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// RepairSteps returns the steps of a repair, with defaults filled in.
func (c *Cluster) RepairSteps() []operations.RepairStep {
	steps := slices.Clone(c.Repair.Steps)
	if len(steps) == 0 {
		steps = []operations.RepairStep{{Name: operations.ActionRestartKubelet, Action: operations.ActionRestartKubelet}, c.Reboot.Step()}
	}
	for _, step := range pointers(steps) {
		if step.Action == operations.ActionReboot {
			step.Watch = cmp.Or(step.Watch, c.Reboot.Step().Watch)
		}
		step.Watch.Duration = cmp.Or(step.Watch.Duration, 2*time.Minute)
	}
	return steps
}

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

// checkOperations checks the settings for reboots, repairs, backups and maintenance windows.
func (c *Cluster) checkOperations(root *yamltree.Element) {
	checkPlaceholders(root.Get("reboot", "command"), c.Reboot.Command)
	c.Repair.Check(root.Get("repair"))
	for i, e := range root.Get("repair", "steps").Items() {
		checkPlaceholders(e.Get("command"), c.Repair.Steps[i].Command)
		checkPlaceholders(e.Get("healthCheck"), c.Repair.Steps[i].HealthCheck)
	}
	c.Backup.Check(root.Get("backup"))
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

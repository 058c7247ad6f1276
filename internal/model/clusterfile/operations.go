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
	// An applied spec, or a host that the file does not list, has not been through checkScripts.
	if err := n.checkScript(command); err != nil {
		return nil, err
	}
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

var (
	shells = []string{"sh", "ash", "bash", "dash", "ksh", "mksh", "zsh"}
	// shellWord matches text in which nothing has a meaning to a shell.
	shellWord = regexp.MustCompile(`^(?:[\pL\pN_.:/@=+,%-][\pL\pN_.:/@=+,%~#-]*)?$`)
)

// shellScript returns the script that a command gives to a shell with -c, or "". The shell may follow a program such as sudo.
func shellScript(command []string) string {
	shell := slices.IndexFunc(command, func(word string) bool { return slices.Contains(shells, filepath.Base(word)) })
	if shell < 0 {
		return ""
	}
	takesScript, isOptionName := false, false
	for _, word := range command[shell+1:] {
		switch {
		case isOptionName, strings.HasPrefix(word, "--"):
			isOptionName = false
		case strings.HasPrefix(word, "-"), strings.HasPrefix(word, "+"):
			takesScript, isOptionName = takesScript || strings.Contains(word, "c"), strings.ContainsAny(word, "oO")
		case takesScript:
			return word
		default:
			return ""
		}
	}
	return ""
}

// checkScript refuses a value of the node's that a command's shell would take for code.
func (n Node) checkScript(command []string) error {
	for _, match := range placeholder.FindAllStringSubmatch(shellScript(command), -1) {
		// An address is always plain, but a node with a host name has none yet when the file is checked.
		if value, _ := n.placeholderValue(match[1], match[2]); match[1] != "address" && !shellWord.MatchString(value) {
			return fmt.Errorf(`%s would put %s into a shell's script, where it is not a plain word; `+
				`pass it as an argument: [sh, -c, 'program "$1"', sh, "%[1]s"]`, match[0], yamltree.Quote(value))
		}
	}
	return nil
}

// checkScripts tries the commands for reboots and repairs on each node, once it has inherited its settings.
func (c *Cluster) checkScripts(root *yamltree.Element) {
	c.eachNodeCommand(root, func(e *yamltree.Element, command []string) {
		for _, n := range c.Nodes {
			if err := n.checkScript(command); err != nil {
				e.Fail("%v", err)
				return
			}
		}
	})
}

// eachNodeCommand visits the commands that can have placeholders.
func (c *Cluster) eachNodeCommand(root *yamltree.Element, visit func(*yamltree.Element, []string)) {
	visit(root.Get("reboot", "command"), c.Reboot.Command)
	for i, e := range root.Get("repair", "steps").Items() {
		visit(e.Get("command"), c.Repair.Steps[i].Command)
		visit(e.Get("healthCheck"), c.Repair.Steps[i].HealthCheck)
	}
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
	c.Repair.Check(root.Get("repair"))
	c.eachNodeCommand(root, checkPlaceholders)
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

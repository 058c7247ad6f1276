package support

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

// quotingObjects are the components whose logs can quote an add-on's objects, such as the arguments of a container that does not start.
var quotingObjects = []string{
	component.APIServer, component.ControllerManager, component.Scheduler, component.Kubelet, component.Containerd,
}

// Unmaskable says why a component's log may hold a secret whose value is not known, or returns nil if it cannot.
// Only the Outline of such a log's lines may be shown.
func Unmaskable(c *clusterfile.Cluster, name string) error {
	if err := c.MissingAddonSecret(); err != nil && slices.Contains(quotingObjects, name) {
		return fmt.Errorf("its lines are cut short, since they may quote a secret that cannot be read: %w", err)
	}
	return nil
}

// fixedPart is the start of a line that no object has a say in.
var fixedPart = regexp.MustCompile(`^` +
	// The journal's time, host and process come first. systemd's own lines are about the unit.
	`(?:\d{4}-\d\d-\d\dT\S+ \S+ (?:systemd\[1\]: .*|[\w-]+\[\d+\]: ))?` +
	// Kubernetes' header is followed by a constant message if the line is structured, and then often by the name of a pod.
	`(?:[IWEF]\d{4} [\d:.]+ +\d+ [\w.-]+:\d+\] (?:"[^"\\]*"(?: pod="[\w./-]+")?)?` +
	// containerd's messages have their values in them.
	`|time="[\w:.+-]+" level=\w+)?`)

// Outline replaces all of a log's line but its time, its source and a constant message.
func Outline(line string) string {
	kept := fixedPart.FindString(line)
	if kept == line {
		return line
	}
	return strings.TrimLeft(strings.TrimRight(kept, " ")+" "+hidden, " ")
}

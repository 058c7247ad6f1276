package spec

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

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

// InMaintenance reports whether every run leaves the node out.
func (n Node) InMaintenance() bool { return n.Maintenance != nil && *n.Maintenance }

var percentage = regexp.MustCompile(`^(100|[1-9]\d?) ?%$`)

func readCountOrPercentage(e *element) intstr.IntOrString {
	text := e.ReadText()
	if match := percentage.FindStringSubmatch(text); match != nil {
		return intstr.FromString(match[1] + "%")
	}
	if !e.failed && e.IsWholeNumber() {
		return intstr.FromInt32(int32(e.ReadInt(1, math.MaxInt32)))
	}
	count, err := strconv.ParseInt(text, 10, 32)
	if err != nil || count < 1 || e.HasLeadingZero() {
		e.fail("must be a count from 1, or a whole percentage from 1%% to 100%%, not %s", quote(text))
	}
	return intstr.FromInt32(int32(count))
}

func readTimeout(e *element) metav1.Duration {
	timeout, err := time.ParseDuration(e.ReadText())
	if err != nil {
		e.fail("must be a duration with a unit (s, m or h), such as 90s or 10m, not %s", quote(e.text()))
	} else if timeout <= 0 {
		e.fail("must be longer than zero")
	}
	return metav1.Duration{Duration: timeout}
}

// checkMaintenance makes sure that a run has a control-plane node to work through.
func (c *Cluster) checkMaintenance(root *element, sources []layers) {
	if e := root.get("maintenance"); e.given() {
		e.failKey(`misplaced key "maintenance": it belongs on a node or in a group`)
		return
	}
	first := slices.IndexFunc(c.Nodes, func(n Node) bool { return n.Role == ControlPlane })
	if first >= 0 && !slices.ContainsFunc(c.Nodes, func(n Node) bool { return n.Role == ControlPlane && !n.InMaintenance() }) {
		sources[first].last("maintenance").fail("every control-plane node is in maintenance; at least one must take part in a run")
	}
}

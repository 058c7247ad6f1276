package dashboard

import (
	"slices"

	"github.com/slipway-k8s/slipway/internal/plan/status"
)

const (
	// shownRows keeps the page of a large cluster light.
	shownRows = 500
	// rowsInView is about how many fit the table without scrolling. With more, those that stand out come first.
	rowsInView = 10
)

type nodeTable struct {
	// Columns are the components that any node has.
	Columns []string
	Rows    []row
	// Hidden counts the nodes that have no row. All of them are healthy.
	Hidden int
	// Totals count the nodes in each state.
	Totals []total
}

type total struct {
	State label
	Count int
}

type row struct {
	status.NodeStatus
	State label
	// Outage is the zero value for a node that has none.
	Outage Outage
	// Cells has nil for a component that the node lacks.
	Cells []*status.ComponentStatus
}

func newNodeTable(v View) (t nodeTable) {
	for _, n := range v.Status.Nodes {
		for _, c := range n.Components {
			if !slices.Contains(t.Columns, c.Name) {
				t.Columns = append(t.Columns, c.Name)
			}
		}
	}
	var ordinary []row
	for _, n := range v.Status.Nodes {
		r := newRow(n, v.Outages[n.Name], t.Columns)
		if t.count(r.State); len(v.Status.Nodes) > rowsInView && r.inOrder() {
			ordinary = append(ordinary, r)
		} else {
			t.Rows = append(t.Rows, r)
		}
	}
	room := min(len(ordinary), max(0, shownRows-len(t.Rows)))
	t.Rows, t.Hidden = append(t.Rows, ordinary[:room]...), len(ordinary)-room
	return t
}

func (t *nodeTable) count(state label) {
	if i := slices.IndexFunc(t.Totals, func(t total) bool { return t.State == state }); i >= 0 {
		t.Totals[i].Count++
	} else {
		t.Totals = append(t.Totals, total{state, 1})
	}
}

func newRow(n status.NodeStatus, outage Outage, columns []string) row {
	r := row{NodeStatus: n, Outage: outage, Cells: make([]*status.ComponentStatus, len(columns))}
	for i, c := range n.Components {
		r.Cells[slices.Index(columns, c.Name)] = &n.Components[i]
	}
	switch {
	case n.Removed:
		r.State = label{"removed", quiet}
	case n.Maintenance:
		r.State = label{"maintenance", quiet}
	case outage.Kind != "":
		r.State = label{string(outage.Kind), outage.tone()}
	case n.Ready == nil:
		r.State = label{"unknown", warn}
	case *n.Ready && n.DataPath.Broken():
		r.State = label{"traffic fails", bad}
	case *n.Ready:
		r.State = label{"Ready", good}
	default:
		r.State = label{"not Ready", bad}
	}
	return r
}

// Planned says that the queue is at work on the node, so its components may be down.
func (r row) Planned() bool { return r.Outage.planned() }

func (r row) inOrder() bool {
	needsAttention := func(c status.ComponentStatus) bool { return !c.Healthy || c.Drift != "" }
	return r.State.Tone == good && !slices.ContainsFunc(r.Components, needsAttention)
}

// troubled says that something is wrong with the node that nobody planned.
func (r row) troubled() bool { return !r.inOrder() && !r.Planned() && !r.Removed && !r.Maintenance }

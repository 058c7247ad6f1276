package status

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// Outside is how a cluster is, as far as its API tells. It is never Healthy, since much is left unchecked.
type Outside struct {
	Summary
	Nodes     []OutsideNode         `json:"nodes"`
	Workloads []state.WorkloadCount `json:"workloads"`
	// Unchecked lists what may be wrong unseen.
	Unchecked []string `json:"unchecked"`
}

// OutsideNode is a Node or, for a user who may not read those, a node that a pod of kube-system is on.
type OutsideNode struct {
	Name string `json:"name"`
	// Ready is nil, and Version empty, unless its Node was read.
	Ready   *bool  `json:"ready"`
	Version string `json:"version,omitempty"`
	// Components are its pods of the control plane and of kube-system's DaemonSets.
	Components []ComponentStatus `json:"components"`
}

const askAnOperator = "Someone with the cluster file can find the cause: slipway status"

// DescribeOutside sums up what a user of the API has seen. name is for a cluster that does not tell its own.
func DescribeOutside(name string, seen state.Fact[state.OutsideView], now time.Time) Outside {
	o := Outside{
		Summary: Summary{Name: name, Health: NoProblemSeen, Findings: []plan.Note{}},
		Nodes:   []OutsideNode{}, Workloads: []state.WorkloadCount{},
		Unchecked: []string{"the hosts", "etcd's members and alarms", "pod traffic", "drift", "backups", "other certificates"},
	}
	view := seen.Get()
	if view == nil {
		o.add(plan.CodeAPIUnavailable, "", "the API cannot be read: %v", seen.Cause())
		o.Health, o.Unchecked = Unreachable, []string{"everything"}
		return o
	}
	o.Name, o.Kubernetes, o.NextExpiry = cmp.Or(view.Name, name), view.Version, view.Expires
	if view.Nodes == nil {
		o.Unchecked = slices.Insert(o.Unchecked, 0, "Nodes (this user may not list them)")
	}
	if len(view.FailedChecks) > 0 {
		o.add(plan.CodeUnhealthy, "", "the API server is not ready, and fails these checks: %s", strings.Join(view.FailedChecks, ", "))
	}
	if len(view.ControlPlane) == 0 {
		o.add(plan.CodeUnhealthy, "", "kube-system has no pod of the control plane")
	}
	o.addNodes(view)
	o.addWorkloads(view)
	if (CertificateStatus{Expires: view.Expires, Now: now}).ExpiresSoon() {
		o.add(plan.CodeCertificateExpiring, "", "the API server's certificate or its CA ends on %s", view.Expires.UTC().Format(plan.DateLayout))
	}
	return o
}

func (o *Outside) add(code plan.Code, node, format string, args ...any) {
	o.Health = NeedsAttention
	o.Findings = append(o.Findings, plan.Note{Code: code, Node: node, Message: fmt.Sprintf(format, args...), Remedy: askAnOperator})
}

func (o *Outside) addNodes(view *state.OutsideView) {
	pods, inControlPlane := map[string][]state.Pod{}, map[string]bool{}
	for name := range view.Nodes {
		pods[name] = nil
	}
	for _, pod := range view.ControlPlane {
		inControlPlane[pod.Node] = true
	}
	for _, pod := range slices.Concat(view.ControlPlane, view.Daemons) {
		pods[pod.Node] = append(pods[pod.Node], pod)
	}
	for _, name := range slices.Sorted(maps.Keys(pods)) {
		node := OutsideNode{Name: name, Components: podComponents(pods[name], inControlPlane[name])}
		if found, read := view.Nodes[name]; read {
			if node.Ready, node.Version = &found.Ready, found.Version; !found.Ready {
				o.add(plan.CodeUnhealthy, name, "node %s is not Ready: %s", name, found.Problem)
			}
		}
		for _, c := range node.Components {
			if !c.Healthy {
				o.add(plan.CodeUnhealthy, name, "%s on %s: %s", c.Name, name, c.Problem)
			}
		}
		o.Nodes = append(o.Nodes, node)
	}
}

// podComponents also lists the pods that a control-plane node lacks, since a static pod vanishes with its manifest.
func podComponents(pods []state.Pod, inControlPlane bool) []ComponentStatus {
	found := append([]ComponentStatus{}, lists.Map(pods, func(pod state.Pod) ComponentStatus {
		if pod.Ready {
			return ComponentStatus{Name: pod.App, Healthy: true}
		}
		return ComponentStatus{Name: pod.App, Problem: "its pod is not ready: " + pod.Problem}
	})...)
	for _, name := range snapshot.AllPods {
		if inControlPlane && !slices.ContainsFunc(pods, func(pod state.Pod) bool { return pod.App == name }) {
			found = append(found, ComponentStatus{Name: name, Problem: "it has no pod"})
		}
	}
	return found
}

func (o *Outside) addWorkloads(view *state.OutsideView) {
	o.Workloads = append(o.Workloads, view.Workloads...)
	for _, w := range view.Workloads {
		if w.Ready < w.Wanted {
			o.add(plan.CodeUnhealthy, "", "%d of %d %s pods are ready", w.Ready, w.Wanted, w.Name)
		}
	}
	for _, name := range view.Expected {
		if !slices.ContainsFunc(view.Workloads, func(w state.WorkloadCount) bool { return w.Name == name && w.Wanted > 0 }) {
			o.add(plan.CodeUnhealthy, "", "%s is missing from kube-system, or is to have no pods", name)
		}
	}
}

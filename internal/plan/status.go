package plan

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/spec"
	"github.com/slipway-k8s/slipway/internal/state"
)

// Status is how a cluster is, and how it differs from its file.
type Status struct {
	Name string `json:"name"`
	// Kubernetes is the version that was last applied, if any was.
	Kubernetes string `json:"kubernetes,omitempty"`
	// Upgrade is nil unless one is under way, or held.
	Upgrade *UpgradeStatus `json:"upgrade,omitempty"`
	// Floor is the oldest minor that the cluster can go back to.
	Floor  string             `json:"floor,omitempty"`
	Nodes  []NodeStatus       `json:"nodes"`
	Etcd   []state.EtcdMember `json:"etcdMembers"`
	Alarms []state.Alarm      `json:"etcdAlarms"`
	Quorum *Quorum            `json:"quorum,omitempty"`
	// PutOff lists what needs no attention: work that the operator has deferred, and files that stand in the way of nothing.
	PutOff []string `json:"putOff"`
	// Attention is empty for a healthy cluster that matches its file.
	Attention []string `json:"attention"`
	// Findings has each line of Attention and PutOff with its code, node and remedy.
	Findings []Note `json:"findings"`
}

// UpgradeStatus is the hop that a cluster is in.
type UpgradeStatus struct {
	From  release.Version `json:"from"`
	To    release.Version `json:"to"`
	Stage state.Stage     `json:"stage"`
	Held  bool            `json:"held"`
}

// NodeStatus is one node of the file.
type NodeStatus struct {
	Name        string     `json:"name"`
	Role        spec.Role  `json:"role"`
	Address     netip.Addr `json:"address"`
	Reachable   bool       `json:"reachable"`
	Maintenance bool       `json:"maintenance"`
	Removed     bool       `json:"removed"`
	Cordoned    bool       `json:"cordoned"`
	// Pending are kubelet settings that wait for a drain.
	Pending []string `json:"pending,omitempty"`
	// Ready and Version are of its Node object, and Ready is nil without one.
	Ready      *bool             `json:"ready"`
	Version    string            `json:"version,omitempty"`
	Components []ComponentStatus `json:"components"`
	// DataPath is nil unless the node's paths were tried.
	DataPath *state.DataPath `json:"dataPath,omitempty"`
}

// ComponentStatus is one process of a host.
type ComponentStatus struct {
	Name    string `json:"name"`
	Healthy bool   `json:"healthy"`
	Problem string `json:"problem,omitempty"`
	Version string `json:"version,omitempty"`
	// Drift says how it differs from the file.
	Drift string `json:"drift,omitempty"`
}

// Describe sums up what was observed. It judges drift by the artifacts that the
// hosts have on record, so it needs no bundle.
func Describe(c *spec.Cluster, s state.Cluster) (Status, error) {
	var artifacts release.Set
	status := Status{Name: c.Name, Etcd: []state.EtcdMember{}, Alarms: []state.Alarm{}, Attention: []string{}, PutOff: []string{}, Findings: []Note{}}
	recorded, _ := s.Records(c.Name)
	if recorded != nil {
		artifacts, status.Kubernetes = recorded.Artifacts, recorded.Kubernetes.String()
	}
	applied, err := NewApplied(c, artifacts)
	if err != nil {
		return status, err
	}
	planner := New(Goal{Cluster: c, Applied: applied}, ForApply(Options{Allow: Allow{Outage: true}}))
	v := planner.newView(s, Run{})
	for _, h := range v.hosts {
		status.Nodes = append(status.Nodes, describeNode(v, h))
	}
	if etcd := s.Etcd.Get(); etcd != nil {
		status.Etcd, status.Alarms = etcd.Members, append(status.Alarms, etcd.Alarms...)
	}
	// What explains the whole control plane comes first, since it explains much of the rest.
	explained := explanations(v, recorded != nil)
	status.addRefusals(explained)
	status.Add(slices.Concat(skippedNodes(v), alarmNotes(v), Crowded(s.Etcd.Get()), recordFindings(v))...)
	if recorded == nil {
		return status, nil
	}
	status.Add(slices.Concat(clusterFindings(v, explained), pathFindings(v), keyFindings(v), addonFindings(s.Addons))...)
	if recorded.Halted != "" {
		status.Add(Note{Code: CodeHalted, Message: "the last rollout was halted: " + recorded.Halted})
	}
	status.Add(slices.Concat(pendingNotes(v), displacedNotes(v), policyNotes(v), courseNotes(v), queueNotes(v), beforeRestoreNotes(v))...)
	status.Quorum, status.Floor = v.quorum(), fmt.Sprint("1.", v.course.Floor)
	hop := v.course.Hop
	if hop != nil {
		status.Upgrade = &UpgradeStatus{v.course.Settled.Kubernetes, hop.Kubernetes, hop.Stage, hop.Held}
	}
	// What comes after the open hop cannot be planned without the bundles.
	if v.due != nil || v.offCourse != nil || hop != nil && hop.Kubernetes != c.Kubernetes {
		status.Add(Note{
			Code:    CodeDrift,
			Message: fmt.Sprintf("the cluster is at %s, and its versions differ from the file's; slipway plan shows the way", aimOf(v.course).Kubernetes),
		})
		return status, nil
	}
	if hop != nil && len(courseNotes(v)) == 0 {
		status.Add(Note{
			Code:    CodeUpgradeUnfinished,
			Message: fmt.Sprintf("the change to %s stands at the stage %q; slipway apply finishes it", hop.Kubernetes, hop.Stage),
		})
	}

	if v.corruption() != nil {
		return status, nil // a plan would only say so again
	}
	d, err := planner.Predict(s)
	status.addRefusals(slices.DeleteFunc(d.Refusals, func(r Refusal) bool { return slices.Contains(explained, r) }))
	if steps := slices.DeleteFunc(d.Steps, Step.Waits); len(steps) > 0 && s.API.Get() != nil {
		status.Add(Note{
			Code:    CodeDrift,
			Node:    steps[0].Node,
			Message: fmt.Sprintf("the cluster differs from the file, starting with %q; slipway plan shows how", steps[0]),
		})
	}
	return status, err
}

// explanations say why the hosts are not one cluster that can be changed, in the words of a plan.
func explanations(v *View, recorded bool) []Refusal {
	refusals := oneCluster(v)
	if onlyRecordsLost := v.bootstrapped && v.keyHolder() != nil; len(refusals) > 0 || recorded || onlyRecordsLost {
		return refusals
	}
	if len(v.unclaimed()) > 0 {
		return []Refusal{{Code: CodeNoCluster, Reason: "the hosts belong to kubeadm", Remedy: "To take them over in place: slipway apply --adopt"}}
	}
	return notSetUp(v)
}

// Add reports more findings.
func (s *Status) Add(notes ...Note) {
	for _, note := range notes {
		s.Findings = append(s.Findings, note.withRemedy())
		if note.PutOff {
			s.PutOff = append(s.PutOff, note.Message)
		} else {
			s.Attention = append(s.Attention, note.Message)
		}
	}
}

func (s *Status) addRefusals(refusals []Refusal) {
	for _, r := range refusals {
		s.Add(r.note("\n  "))
	}
}

func describeNode(v *View, h *Host) NodeStatus {
	node := NodeStatus{Name: h.Name, Role: h.Role, Address: h.IP(), Reachable: h.facts != nil, Maintenance: h.InMaintenance(), Removed: h.removed, Components: []ComponentStatus{}}
	if api := v.Observed.API.Get(); api != nil {
		if found, ok := api.Nodes[h.Name]; ok {
			node.Ready, node.Version, node.Cordoned = &found.Ready, found.Version, found.Cordoned
		}
	}
	if !h.managed || h.facts.Identity == nil {
		return node
	}
	node.DataPath = dataPathOf(v, h)
	for _, c := range v.changes(h) {
		node.Pending = append(node.Pending, c.Pending...)
		if c.Runner != nil {
			_, problem := diagnose(v, h, c)
			node.Components = append(node.Components, ComponentStatus{c.Name, c.process.Healthy, problem, c.process.Artifact.Version, c.causes.String()})
		}
	}
	return node
}

// Redacted returns a copy in which hide has been applied to all that hosts may have said.
func (s Status) Redacted(hide func(string) string) Status {
	s.Attention, s.PutOff, s.Nodes = slices.Clone(s.Attention), slices.Clone(s.PutOff), slices.Clone(s.Nodes)
	for _, lines := range [][]string{s.Attention, s.PutOff} {
		for i := range lines {
			lines[i] = hide(lines[i])
		}
	}
	s.Findings = slices.Clone(s.Findings)
	for i, f := range s.Findings {
		s.Findings[i].Message, s.Findings[i].Remedy = hide(f.Message), hide(f.Remedy)
	}
	for i := range s.Nodes {
		s.Nodes[i].Components = slices.Clone(s.Nodes[i].Components)
		for j, c := range s.Nodes[i].Components {
			s.Nodes[i].Components[j].Problem = hide(c.Problem)
		}
	}
	return s
}

// Package status describes how a cluster is, and how it differs from its file.
package status

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/catalog"
	"github.com/slipway-k8s/slipway/internal/plan/check"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/op/reboot"
	"github.com/slipway-k8s/slipway/internal/plan/op/upgrade"
	"github.com/slipway-k8s/slipway/internal/plan/planner"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
	"github.com/slipway-k8s/slipway/internal/plan/versions"
)

// Status is how a cluster is, and how it differs from its file.
type Status struct {
	Name string `json:"name"`
	// Kubernetes is the version that was last applied, if any was.
	Kubernetes string `json:"kubernetes,omitempty"`
	// Upgrade is nil unless one is under way, or held.
	Upgrade *UpgradeStatus `json:"upgrade,omitempty"`
	// OldestRollback is the oldest minor that the cluster can go back to.
	OldestRollback string             `json:"floor,omitempty"`
	Nodes          []NodeStatus       `json:"nodes"`
	Etcd           []state.EtcdMember `json:"etcdMembers"`
	Alarms         []state.Alarm      `json:"etcdAlarms"`
	Quorum         *plan.Quorum       `json:"quorum,omitempty"`
	// Deferred lists what needs no attention: work that the operator has deferred, and files that stand in the way of nothing.
	Deferred []string `json:"putOff"`
	// Attention is empty for a healthy cluster that matches its file.
	Attention []string `json:"attention"`
	// Findings has each line of Attention and Deferred with its code, node and remedy.
	Findings []plan.Note `json:"findings"`

	// compared says that every host in service and the API were held against the file, so that no drift can have been missed.
	compared bool
}

// UpgradeStatus is the upgrade step that a cluster is in.
type UpgradeStatus struct {
	From  release.Version `json:"from"`
	To    release.Version `json:"to"`
	Stage state.Stage     `json:"stage"`
	Held  bool            `json:"held"`
}

// NodeStatus is one node of the file.
type NodeStatus struct {
	Name        string           `json:"name"`
	Role        clusterfile.Role `json:"role"`
	Address     netip.Addr       `json:"address"`
	Reachable   bool             `json:"reachable"`
	Maintenance bool             `json:"maintenance"`
	Removed     bool             `json:"removed"`
	Cordoned    bool             `json:"cordoned"`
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
func Describe(c *clusterfile.Cluster, s state.Cluster) (Status, error) {
	var artifacts release.Set
	status := Status{
		Name:      c.Name,
		Etcd:      []state.EtcdMember{},
		Alarms:    []state.Alarm{},
		Attention: []string{},
		Deferred:  []string{},
		Findings:  []plan.Note{},
	}
	recorded, _ := s.Records(c.Name)
	if recorded != nil {
		artifacts, status.Kubernetes = recorded.Artifacts, recorded.Kubernetes.String()
	}
	applied, err := plan.NewApplied(c, artifacts)
	if err != nil {
		return status, err
	}
	apply := planner.New(plan.Goal{Cluster: c, Applied: applied}, catalog.ForApply(catalog.Options{Allow: plan.Allow{Outage: true}}))
	v := apply.NewView(s, plan.Run{})
	for _, h := range v.Hosts {
		status.Nodes = append(status.Nodes, describeNode(v, h))
	}
	if etcd := s.Etcd.Get(); etcd != nil {
		status.Etcd, status.Alarms = etcd.Members, append(status.Alarms, etcd.Alarms...)
	}
	// What explains the whole control plane comes first, since it explains much of the rest.
	explained := explanations(v, recorded != nil)
	status.addRefusals(explained)
	status.Add(slices.Concat(check.SkippedNodes(v), check.AlarmNotes(v), check.Crowded(s.Etcd.Get()), recordFindings(v))...)
	if recorded == nil {
		return status, nil
	}
	status.Add(slices.Concat(clusterFindings(v, explained), check.PathNotes(v), keyFindings(v), upkeepFindings(v), addonFindings(s.Addons))...)
	if recorded.Halted != "" {
		status.Add(plan.Note{Code: plan.CodeHalted, Message: "the last rollout was halted: " + recorded.Halted})
	}
	status.Add(slices.Concat(check.PendingNotes(v), displacedNotes(v), check.PolicyNotes(v))...)
	status.Add(slices.Concat(upgrade.Notes(v), reboot.Notes(v), beforeRestoreNotes(v))...)
	status.Quorum, status.OldestRollback = v.Quorum(), fmt.Sprint("1.", v.Upgrade.OldestRollback)
	open := v.Upgrade.UpgradeStep
	if open != nil {
		status.Upgrade = &UpgradeStatus{v.Upgrade.Settled.Kubernetes, open.Kubernetes, open.Stage, open.Held}
	}
	// What comes after the open upgrade step cannot be planned without the bundles.
	if v.Opens() || open != nil && open.Kubernetes != c.Kubernetes {
		at := versions.AimOf(v.Upgrade).Kubernetes
		status.Add(plan.Note{
			Code:    plan.CodeDrift,
			Message: fmt.Sprintf("the cluster is at %s, and its versions differ from the file's; slipway plan shows the way", at),
		})
		return status, nil
	}
	if open != nil && !upgrade.StandsStill(v) {
		status.Add(plan.Note{
			Code:    plan.CodeUpgradeUnfinished,
			Message: fmt.Sprintf("the change to %s stands at the stage %q; slipway apply finishes it", open.Kubernetes, open.Stage),
		})
	}

	if v.Corruption() != nil {
		return status, nil // a plan would only say so again
	}
	d, err := apply.Predict(s)
	status.compared = len(d.Refusals) == 0 && s.API.Get() != nil && plan.SkippedHosts(status.Findings) == nil
	status.addRefusals(slices.DeleteFunc(d.Refusals, func(r plan.Refusal) bool { return slices.Contains(explained, r) }))
	if steps := slices.DeleteFunc(d.Steps, plan.Step.Waits); len(steps) > 0 && s.API.Get() != nil {
		status.Add(plan.Note{
			Code:    plan.CodeDrift,
			Node:    steps[0].Node,
			Message: fmt.Sprintf("the cluster differs from the file, starting with %q; slipway plan shows how", steps[0]),
		})
	}
	return status, err
}

// explanations say why the hosts are not one cluster that can be changed, in the words of a plan.
func explanations(v *desired.View, recorded bool) []plan.Refusal {
	refusals := check.OneCluster(v)
	if onlyRecordsLost := v.Bootstrapped && v.KeyHolder() != nil; len(refusals) > 0 || recorded || onlyRecordsLost {
		return refusals
	}
	if len(v.Unclaimed()) > 0 {
		return []plan.Refusal{{
			Code:   plan.CodeNoCluster,
			Reason: "the hosts belong to kubeadm",
			Remedy: "To take them over in place: slipway apply --adopt",
		}}
	}
	return check.SetUp(v)
}

// Add reports more findings.
func (s *Status) Add(notes ...plan.Note) {
	for _, note := range notes {
		s.Findings = append(s.Findings, note.WithRemedy())
		if note.Deferred {
			s.Deferred = append(s.Deferred, note.Message)
		} else {
			s.Attention = append(s.Attention, note.Message)
		}
	}
}

func (s *Status) addRefusals(refusals []plan.Refusal) {
	for _, r := range refusals {
		s.Add(r.Note("\n  "))
	}
}

func describeNode(v *desired.View, h *snapshot.Host) NodeStatus {
	node := NodeStatus{
		Name:        h.Name,
		Role:        h.Role,
		Address:     h.IP(),
		Reachable:   h.Facts != nil,
		Maintenance: h.InMaintenance(),
		Removed:     h.Removed,
		Components:  []ComponentStatus{},
	}
	if found, ok := v.Nodes()[h.Name]; ok {
		node.Ready, node.Version, node.Cordoned = &found.Ready, found.Version, found.Cordoned
	}
	if !h.Managed || h.Facts.Identity == nil {
		return node
	}
	node.DataPath = check.DataPathOf(v, h)
	for _, c := range v.Changes(h) {
		node.Pending = append(node.Pending, c.Pending...)
		if c.Runner != nil {
			_, problem := diagnose(v, h, c)
			node.Components = append(node.Components, ComponentStatus{
				Name: c.Name, Healthy: c.Process.Healthy, Problem: problem, Version: c.Process.Artifact.Version, Drift: c.Causes.String(),
			})
		}
	}
	return node
}

// Redacted returns a copy in which hide has been applied to all that hosts may have said.
func (s Status) Redacted(hide func(string) string) Status {
	s.Attention, s.Deferred = lists.Map(s.Attention, hide), lists.Map(s.Deferred, hide)
	s.Findings, s.Nodes = slices.Clone(s.Findings), slices.Clone(s.Nodes)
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

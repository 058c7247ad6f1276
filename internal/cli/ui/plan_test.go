package ui

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

// The planner's transcripts have the summaries of whole stories.

func TestVerbosePlanHasEveryStepInItsOrder(t *testing.T) {
	upload := []action.Action{action.PutImage{Artifact: release.Artifact{Blob: release.Blob{Size: 3 << 20}}}}
	restart := []action.Action{action.Restart{}}
	var out strings.Builder
	err := Plan{Cluster: &clusterfile.Cluster{}, Decision: plan.Decision{Quorum: &plan.Quorum{Voters: 3, Serving: 3, Margin: 1}, Steps: []plan.Step{
		{Node: "cp1", Names: []string{"images"}, Reason: "upload etcd", Impact: plan.None, Actions: upload},
		{Node: "w1", Names: []string{"images"}, Reason: "upload pause", Impact: plan.None, Actions: upload},
		{Node: "cp1", Names: []string{"etcd"}, Reason: "restart: etcd.yaml differs", Impact: plan.Outage, Actions: restart},
		{Node: "cp1", Names: []string{"kubelet"}, Reason: "wait: \x1b[2Jtwo\nlines", Impact: plan.None},
		{Node: "w1", Names: []string{"kubelet"}, Reason: "drain, and restart", Impact: plan.Drain, Actions: []action.Action{action.DrainNode{}, action.Restart{}}},
		{Names: []string{"coredns"}, Reason: "apply 6 objects", Impact: plan.None},
	}, Notes: []plan.Note{{Message: "w2 is skipped"}}},
		Diffs: []plan.Diff{{Node: "cp1", Path: "/a", Unified: "-1\n+2\n"}, {Node: "w1", Path: "/a", Unified: "-1\n+2\n"}}}.PrintAll(&out)
	const want = `--- cp1,w1:/a
+++ cp1,w1:/a
-1
+2

  cp1      images   upload etcd
  w1       images   upload pause
  cp1      etcd     restart: etcd.yaml differs  [OUTAGE]
  cp1      kubelet  wait: two lines
  w1       kubelet  drain, and restart
  cluster  coredns  apply 6 objects

Plan: 6 steps, 6.0 MiB to upload, 2 restarts, 1 drain, 1 outage.
etcd can lose 1 of 3 members.
Note: w2 is skipped
`
	if diff := cmp.Diff(want, out.String()); diff != "" || err != nil {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}

func TestSummaryOfALargeChartAndManyNotes(t *testing.T) {
	p := Plan{Cluster: &clusterfile.Cluster{Name: "prod"}}
	p.Steps = []plan.Step{
		{Node: "ip-10-0-1-23.eu-west-1.compute.internal", Names: []string{"files"}, Reason: "remove \x1b[2Jmotd", Impact: plan.None, Actions: []action.Action{action.RemoveFiles{}}},
		{Names: []string{"add-on shop"}, Installs: true, Impact: plan.None, Actions: []action.Action{action.ApplyAddon{Addon: action.Addon{Name: "shop"}}}},
	}
	for i := range 500 {
		node := fmt.Sprint("w", i+1)
		p.Diffs = append(p.Diffs, plan.Diff{Path: fmt.Sprint("ConfigMap/", i), Unified: "+a: 1\n+b: 2\n"})
		p.Notes = append(p.Notes,
			plan.Note{Code: plan.CodeUnreachable, Node: node, Message: fmt.Sprintf("%s is skipped: port %d\n  Check its power", node, 2000+i)},
			plan.Note{Code: plan.CodeOverride, Message: fmt.Sprintf("%d.conf is a drop-in", i)})
	}
	var out strings.Builder
	err := p.PrintSummary(&out)
	const want = `Change prod

  -  ip-10-0-1-23.eu-west-...  remove motd
  +  cluster                   install add-on shop

Plan: 2 steps.
Use --verbose for every step and 500 diffs.
Note: w1 is skipped: port 2000
  Check its power
  --verbose has 499 more notes of this kind, on w2, w3, w4 and 496 more
Note: 0.conf is a drop-in
  --verbose has 499 more notes of this kind
`
	if diff := cmp.Diff(want, out.String()); diff != "" || err != nil {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}

func TestACrowdedSummaryKeepsItsDangersOnTheScreen(t *testing.T) {
	p := Plan{Cluster: &clusterfile.Cluster{Name: "prod"}, Below: "one line\n" + strings.Repeat("x", 100) + "\n"}
	for i := range 30 {
		p.Steps = append(p.Steps, plan.Step{Reason: fmt.Sprint("step ", i), Impact: plan.Outage, Actions: []action.Action{action.Compact{}}})
	}
	for _, info := range plan.Codes {
		p.Notes = append(p.Notes, plan.Note{Code: info.Code, Message: info.Meaning + "\n  " + info.Remedy})
	}
	var out strings.Builder
	if err := p.PrintSummary(&out); err != nil || strings.Count(out.String(), "\n") != screenHeight-3 {
		t.Errorf("%v, or it does not leave three lines:\n%s", err, &out)
	}
	shortened := len(p.Notes) - 1 // the loss is shown whole
	for _, want := range []string{"OUTAGE", "step 0", "step 29", "LOSS    cluster: A drain deletes emptyDir data", fmt.Sprint(shortened, " notes in full")} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("%q is not in:\n%s", want, &out)
		}
	}
}

func TestPoliciesThatBeginToCountAreNotCalledNoOutage(t *testing.T) {
	p := Plan{Cluster: &clusterfile.Cluster{}, HideNotes: true}
	p.Quorum, p.Notes = &plan.Quorum{Voters: 1, Serving: 1}, []plan.Note{{Code: plan.CodePolicies, Message: "they begin"}}
	var out strings.Builder
	if err := p.PrintSummary(&out); err != nil || strings.Contains(out.String(), "no outage") || strings.Contains(out.String(), "they begin") {
		t.Errorf("%v:\n%s", err, &out)
	}
}

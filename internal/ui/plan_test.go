package ui

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/release"
)

func TestPlanGroupsQuietStepsByHostAndKeepsTheOrderOfRestarts(t *testing.T) {
	upload := []plan.Action{plan.PutImage{Artifact: release.Artifact{Blob: release.Blob{Size: 3 << 20}}}}
	var out strings.Builder
	err := Plan(&out, plan.Decision{Quorum: &plan.Quorum{Voters: 3, Serving: 3, Margin: 1}, Steps: []plan.Step{
		{Component: "coredns", Reason: "apply 6 objects", Impact: plan.None},
		{Node: "cp1", Component: "images", Reason: "upload etcd", Impact: plan.None, Actions: upload},
		{Node: "w1", Component: "images", Reason: "upload pause", Impact: plan.None, Actions: upload},
		{Node: "w1", Component: "kubelet", Reason: "restart: config.yaml differs", Impact: plan.Restart},
		{Node: "cp1", Component: "etcd", Reason: "restart: etcd.yaml differs", Impact: plan.Outage},
		{Node: "cp1", Component: "kubelet", Reason: "wait: \x1b[2Jtwo\nlines", Impact: plan.None},
	}}, []plan.Diff{{Node: "cp1", Path: "/a", Unified: "-1\n+2\n"}, {Node: "w1", Path: "/a", Unified: "-1\n+2\n"}})
	const want = `--- cp1,w1:/a
+++ cp1,w1:/a
-1
+2

  cp1      images   upload etcd
  cp1      kubelet  wait: two lines
  w1       images   upload pause
  cluster  coredns  apply 6 objects
  w1       kubelet  restart: config.yaml differs
  cp1      etcd     restart: etcd.yaml differs  [OUTAGE]

Plan: 6 steps, 6.0 MiB to upload, 1 restart, 1 outage.
etcd's quorum margin is 1: 3 of 3 voters serve.
`
	if diff := cmp.Diff(want, out.String()); diff != "" || err != nil {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}

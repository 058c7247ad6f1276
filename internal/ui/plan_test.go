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
	err := Plan(&out, []plan.Step{
		{Component: "coredns", Reason: "apply 6 objects", Impact: plan.None},
		{Node: "cp1", Component: "images", Reason: "upload etcd", Impact: plan.None, Actions: upload},
		{Node: "w1", Component: "images", Reason: "upload pause", Impact: plan.None, Actions: upload},
		{Node: "w1", Component: "kubelet", Reason: "restart: config.yaml differs", Impact: plan.Restart},
		{Node: "cp1", Component: "etcd", Reason: "restart: etcd.yaml differs", Impact: plan.Outage},
		{Node: "cp1", Component: "kubelet", Reason: "wait: \x1b[2Jtwo\nlines", Impact: plan.None},
	})
	const want = `  cp1      images   upload etcd
  cp1      kubelet  wait: two lines
  w1       images   upload pause
  cluster  coredns  apply 6 objects
  w1       kubelet  restart: config.yaml differs
  cp1      etcd     restart: etcd.yaml differs  [OUTAGE]

Plan: 6 steps, 6.0 MiB to upload, 2 stopping something that runs.
`
	if diff := cmp.Diff(want, out.String()); diff != "" || err != nil {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}

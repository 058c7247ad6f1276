//go:build e2e

package e2e

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

// testNodesReady does not wait: an apply that has succeeded promises it.
func testNodesReady(r *rig.Rig) {
	var ready []string
	for _, node := range rig.Get[corev1.NodeList](r.Kube(), "nodes").Items {
		if readyCondition(node).Status == corev1.ConditionTrue {
			ready = append(ready, node.Name)
		}
		rig.Equal(r, "the version of "+node.Name, node.Status.NodeInfo.KubeletVersion, rig.Kubernetes)
	}
	rig.Equal(r, "Ready nodes", ready, hostNames(r.Hosts()))
}

func testStatus(r *rig.Rig) {
	r.Slipway("status").Exits(rig.Done, append(hostNames(r.Hosts()), "healthy", "(leader)")...)

	type node struct {
		Name             string
		Reachable, Ready bool
	}
	type status struct {
		Name, Kubernetes string
		Nodes            []node
		Attention        []string
	}
	want := status{Name: r.File().Name, Kubernetes: rig.Kubernetes}
	for _, name := range hostNames(r.Hosts()) {
		want.Nodes = append(want.Nodes, node{name, true, true})
	}
	rig.Equal(r, "status", rig.Decode[status](r, r.Slipway("status", "--output=json").OK()), want)
}

// awaitHealthy waits until the cluster is healthy and matches its file, with no help from apply.
func awaitHealthy(r *rig.Rig) {
	r.Helper()
	r.Eventually("a healthy cluster", func() error { return r.Slipway("status").Err() })
}

func readyCondition(node corev1.Node) corev1.NodeCondition {
	for _, c := range node.Status.Conditions {
		if c.Type == corev1.NodeReady {
			return c
		}
	}
	return corev1.NodeCondition{}
}

func hostNames(hosts []rig.Host) []string {
	var names []string
	for _, h := range hosts {
		names = append(names, h.Name)
	}
	slices.Sort(names)
	return names
}

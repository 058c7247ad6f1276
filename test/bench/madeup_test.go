//go:build bench

package main

import (
	"encoding/json"
	"net/netip"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
)

// listed returns a collection's objects, and fails on a field that Kubernetes does not have.
func listed[T any](t *testing.T, api *standInAPI, collection string) (items []T, size int) {
	var text strings.Builder
	api.list(&text, collection)
	var list struct {
		Metadata map[string]string
		Items    []T
	}
	decoder := json.NewDecoder(strings.NewReader(text.String()))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&list); err != nil {
		t.Fatalf("%s: %v", collection, err)
	}
	return list.Items, text.Len()
}

func TestMadeUpClusterKeepsItsSize(t *testing.T) {
	api := startStandInAPI()
	defer api.Close()
	cluster, err := makeUpCluster(api, fewPods)
	for i := 0; i < fewPods && err == nil; i++ {
		err = cluster.replacePod()
	}
	if err != nil {
		t.Fatal(err)
	}
	if policies, _ := listed[networkingv1.NetworkPolicy](t, api, policiesPath); len(policies) != manyPolicies {
		t.Errorf("there are %d policies", len(policies))
	}
	pods, size := listed[corev1.Pod](t, api, podsPath)
	addresses, local := map[netip.Addr]bool{}, 0
	for _, pod := range pods {
		addresses[netip.MustParseAddr(pod.Status.PodIP)] = true
		if pod.Spec.NodeName == nodeName(ownNode) {
			local++
		}
	}
	if len(pods) != fewPods || len(addresses) != fewPods || local != podsPerNode {
		t.Errorf("there are %d pods with %d addresses, and %d are on the node", len(pods), len(addresses), local)
	}
	if each := size / fewPods; each < 6<<10 {
		t.Errorf("a pod has only %d bytes", each)
	}
}

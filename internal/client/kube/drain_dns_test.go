package kube

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

// podOf is a pod of kube-system that is "ready", "starting", "evicted", or a node's ready "cache".
func podOf(app, node, condition string) string {
	const pod = `{"metadata": {"namespace": "kube-system", "name": "%s-on-%s", "labels": {"k8s-app": %[1]q}, "deletionTimestamp": %[3]s,
		"ownerReferences": [{"kind": %[5]q, "controller": true}]},
		"spec": {"nodeName": %[2]q}, "status": {"conditions": [{"type": "Ready", "status": %[4]q}]}}`
	deleted, ready, owner := "null", "True", "ReplicaSet"
	switch condition {
	case "starting":
		ready = "False"
	case "cache":
		owner = "DaemonSet"
	case "evicted":
		deleted = `"2030-01-01T00:00:00Z"`
	}
	return fmt.Sprintf(pod, app, node, deleted, ready, owner)
}

func TestOnlyAHostThatStaysUpLeavesCoreDNSLingering(t *testing.T) {
	for name, c := range map[string]struct {
		pod, other              string
		drained, lingers, evict bool
	}{
		"an evicted CoreDNS":      {pod: podOf("kube-dns", "w1", "evicted"), other: "ready", drained: true, lingers: true},
		"the last that answers":   {pod: podOf("kube-dns", "w1", "evicted"), other: "starting", lingers: true},
		"the last behind a cache": {pod: podOf("kube-dns", "w1", "evicted"), other: "cache", lingers: true},
		"a running CoreDNS":       {pod: podOf("kube-dns", "w1", "ready"), other: "ready", evict: true},
		"another pod":             {pod: podOf("metrics", "w1", "evicted"), other: "ready"},
	} {
		node := &cordonedNode{writes: []string{written(fieldManager, 10, cordonField, drainField)}, pods: []string{c.pod}}
		node.elsewhere = []string{podOf("kube-dns", "w2", c.other)}
		client := serve(t, node.answer)
		if left, err := client.Evict(t.Context(), "w1", nil, true); err != nil || (left == "") != c.drained || (node.evicted != nil) != c.evict {
			t.Errorf("%s: a restart evicts %q, and waits for %q (%v)", name, node.evicted, left, err)
		}
		if left, err := client.Evict(t.Context(), "w1", nil, false); err != nil || left == "" {
			t.Errorf("%s: a reboot waits for nothing (%v)", name, err)
		}
		api, err := client.ObserveHealth(t.Context())
		if found := api.Nodes["w1"]; err != nil || found.Drained != c.drained || found.Lingering != c.lingers || found.Vacant() {
			t.Errorf("%s: observed %+v (%v)", name, found, err)
		}
	}
}

func TestADrainWaitsOnlyForTheLastReadyCoreDNS(t *testing.T) {
	for pods, want := range map[string]string{
		"w1:ready w2:starting":            "kube-dns-on-w2",
		"w1:ready w2:evicted w3:starting": "kube-dns-on-w3",
		"w1:ready w2:ready w3:starting":   "",
		"w1:ready w2:cache w2:starting":   "kube-dns-on-w2",
		"w1:ready":                        "",
		"w1:starting w2:starting":         "",
		"w1:evicted w2:starting":          "",
	} {
		var items []string
		for pod := range strings.FieldsSeq(pods) {
			node, condition, _ := strings.Cut(pod, ":")
			items = append(items, podOf("kube-dns", node, condition))
		}
		client := serve(t, func(*http.Request) (int, string) { return 200, `{"items": [` + strings.Join(items, ",") + `]}` })
		if got, err := client.StartingDNS(t.Context(), "w1"); err != nil || got != want {
			t.Errorf("%s: waits for %q, want %q (%v)", pods, got, want, err)
		}
	}
}

package kube

import (
	"fmt"
	"strings"
	"sync"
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
	for pods, want := range map[string]struct {
		waitsFor string
		evicts   bool
	}{
		"w1:ready w2:starting":            {waitsFor: "kube-dns-on-w2 is starting"},
		"w1:ready w2:evicted":             {waitsFor: "kube-dns-on-w2 is being replaced"},
		"w1:ready w2:evicted w3:starting": {waitsFor: "kube-dns-on-w3 is starting"},
		"w1:ready w2:cache w2:starting":   {waitsFor: "kube-dns-on-w2 is starting"},
		"w1:ready w2:ready w3:starting":   {evicts: true},
		"w1:ready":                        {evicts: true},
		"w1:starting w2:starting":         {},
		"w1:evicted w2:starting":          {},
	} {
		api := new(cordonedNode)
		for pod := range strings.FieldsSeq(pods) {
			node, condition, _ := strings.Cut(pod, ":")
			api.pods = append(api.pods, podOf("kube-dns", node, condition))
		}
		got, err := serve(t, api.answer).EvictDNS(t.Context(), "w1", new(sync.Mutex))
		_, waitsFor, _ := strings.Cut(got, ", and ")
		if err != nil || waitsFor != want.waitsFor || (api.evicted != nil) != want.evicts {
			t.Errorf("%s: waits for %q and evicts %q (%v), want %+v", pods, got, api.evicted, err, want)
		}
	}
}

// overtaken is a turn that another drain has just had.
type overtaken func()

func (o overtaken) Lock() { o() }
func (overtaken) Unlock() {}

func TestOfTwoDrainsOnlyOneEvictsCoreDNS(t *testing.T) {
	api := &cordonedNode{pods: []string{podOf("kube-dns", "w1", "ready"), podOf("kube-dns", "w2", "ready")}}
	turn := overtaken(func() { api.pods[1] = podOf("kube-dns", "w2", "evicted") })
	if got, err := serve(t, api.answer).EvictDNS(t.Context(), "w1", turn); err != nil || got == "" || api.evicted != nil {
		t.Errorf("the second waits for %q, and evicts %q (%v)", got, api.evicted, err)
	}
}

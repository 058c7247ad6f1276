package kube

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
)

// written is an entry of a Node's managedFields, at a second after midnight.
func written(manager string, second int, fields ...string) string {
	const entry = `{"manager": %q, "time": "2030-01-01T00:00:%02dZ", "fieldsV1": {%s}}`
	return fmt.Sprintf(entry, manager, second, strings.Join(fields, ","))
}

const (
	cordonField = `"f:spec": {"f:unschedulable": {}}`
	drainField  = `"f:metadata": {"f:annotations": {"f:slipway/drain": {}}}`
)

// podAt is a pod that was made at a second after midnight. With the kind "" it has no controller.
func podAt(name string, second int, controller string) string {
	const pod = `{"metadata": {"namespace": "shop", "name": %q, "creationTimestamp": "2030-01-01T00:00:%02dZ",
		"ownerReferences": [{"kind": %q, "controller": %t}]}}`
	return fmt.Sprintf(pod, name, second, controller, controller != "")
}

// cordonedNode is an API with the one Node w1. It records the evictions and patches that it is sent.
type cordonedNode struct {
	writes, pods []string
	// elsewhere are the pods of kube-system on other nodes.
	elsewhere []string

	mu      sync.Mutex
	evicted []string
	patch   string
}

func (n *cordonedNode) answer(req *http.Request) (int, string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	node := `{"metadata": {"name": "w1", "resourceVersion": "7", "managedFields": [` + strings.Join(n.writes, ",") + `]},
		"spec": {"unschedulable": true}}`
	switch {
	case req.Method == http.MethodPatch:
		body, _ := io.ReadAll(req.Body)
		n.patch = string(body)
	case path.Base(req.URL.Path) == "eviction":
		n.evicted = append(n.evicted, path.Base(path.Dir(req.URL.Path)))
		slices.Sort(n.evicted)
	case req.URL.Path == "/api/v1/nodes/w1":
		return 200, node
	case req.URL.Path == "/api/v1/nodes":
		return 200, `{"items": [` + node + `]}`
	case req.URL.Path == systemPods:
		return 200, `{"items": [` + strings.Join(slices.Concat(n.pods, n.elsewhere), ",") + `]}`
	case req.URL.Path == "/api/v1/pods":
		return 200, `{"items": [` + strings.Join(n.pods, ",") + `]}`
	}
	return 200, "{}"
}

func TestADrainTakesOnlyThePodsThatItBeganWith(t *testing.T) {
	own := []string{written(fieldManager, 10, cordonField, drainField)}
	theirs := []string{written("kubectl", 5, cordonField)}
	joined := []string{written("kubectl", 5, cordonField), written(fieldManager, 10, drainField)}
	outlived := []string{written("kubectl", 15, cordonField), written(fieldManager, 10, drainField)}
	for name, c := range map[string]struct {
		writes []string
		made   int
		goes   bool
	}{
		"a pod from before":                           {own, 9, true},
		"one from the second of the cordon":           {own, 10, true},
		"a replacement":                               {own, 11, false},
		"under someone's cordon, before any drain":    {theirs, 20, true},
		"between their cordon and the drain":          {joined, 7, true},
		"a replacement under their cordon":            {joined, 11, false},
		"after a killed drain whose cordon was ended": {outlived, 20, true},
	} {
		node := &cordonedNode{writes: c.writes, pods: []string{podAt("operator", c.made, "ReplicaSet"), podAt("agent", 1, "DaemonSet")}}
		client := serve(t, node.answer)
		left, err := client.Evict(t.Context(), "w1", nil, false)
		if err != nil || (left != "") != c.goes || slices.Equal(node.evicted, []string{"operator"}) != c.goes {
			t.Errorf("%s: evicted %q, and waits for %q (%v)", name, node.evicted, left, err)
		}
		if api, err := client.ObserveHealth(t.Context()); err != nil || api.Nodes["w1"].Drained == c.goes {
			t.Errorf("%s: observed %+v (%v)", name, api, err)
		}
	}
}

func TestADrainBeginsOnceUnderEachCordon(t *testing.T) {
	for name, c := range map[string]struct {
		writes []string
		begins bool
	}{
		"its own drain":               {[]string{written(fieldManager, 10, cordonField, drainField)}, false},
		"the cordon of an old run":    {[]string{written(fieldManager, 10, cordonField)}, true},
		"someone's cordon":            {[]string{written("kubectl", 5, cordonField)}, true},
		"a drain under an old cordon": {[]string{written("kubectl", 15, cordonField), written(fieldManager, 10, drainField)}, true},
	} {
		node := &cordonedNode{writes: c.writes}
		if err := serve(t, node.answer).Cordon(t.Context(), "w1"); err != nil {
			t.Fatal(err)
		}
		var patch struct {
			Metadata struct{ Annotations map[string]string }
		}
		err := json.Unmarshal([]byte(node.patch), &patch)
		if got := patch.Metadata.Annotations; err != nil || (got[drainAnnotation] != "") != c.begins || got[cordonAnnotation] != "" {
			t.Errorf("%s: sent %s (%v)", name, node.patch, err)
		}
	}
}

func TestADrainDestroysOnlyTheBarePodsThatWereApproved(t *testing.T) {
	const ended = `{"metadata": {"name": "ended"}, "status": {"phase": "Succeeded"}}`
	const static = `{"metadata": {"name": "static", "annotations": {"kubernetes.io/config.mirror": "1"}}}`
	node := &cordonedNode{
		writes: []string{written(fieldManager, 10, cordonField, drainField)},
		pods:   []string{podAt("web", 1, "ReplicaSet"), podAt("debug", 1, ""), podAt("late", 20, ""), ended, static},
	}
	client := serve(t, node.answer)
	bare, _, err := client.DrainLosses(t.Context(), "w1")
	if want := []string{"shop/debug", "shop/late"}; err != nil || !slices.Equal(bare, want) {
		t.Fatalf("got %q, %v; want %q", bare, err, want)
	}
	why, err := client.Evict(t.Context(), "w1", bare[:1], false)
	if err != nil || !strings.Contains(why, "shop/late has no controller") || node.evicted != nil {
		t.Errorf("with one pod approved it evicted %q, and waits for %q (%v)", node.evicted, why, err)
	}
	if _, err := client.Evict(t.Context(), "w1", bare, false); err != nil || !slices.Equal(node.evicted, []string{"debug", "late", "web"}) {
		t.Errorf("with both approved it evicted %q (%v)", node.evicted, err)
	}
}

func TestTheEvictedPodsWithAnEmptyDirAreNamed(t *testing.T) {
	const pod = `{"metadata": {"namespace": "shop", "name": %q, "ownerReferences": [{"kind": %q, "controller": true}]},
		"spec": {"volumes": [{"name": "data", %q: {}}]}}`
	node := &cordonedNode{pods: []string{
		fmt.Sprintf(pod, "cache", "ReplicaSet", "emptyDir"), fmt.Sprintf(pod, "web", "ReplicaSet", "configMap"), fmt.Sprintf(pod, "logs", "DaemonSet", "emptyDir"),
	}}
	_, got, err := serve(t, node.answer).DrainLosses(t.Context(), "w1")
	if want := []string{"shop/cache"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

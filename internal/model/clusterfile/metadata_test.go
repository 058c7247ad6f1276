package clusterfile

import (
	"testing"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/nodemeta"
)

func TestRemovalsCancelTheirTwins(t *testing.T) {
	c := checkRecordRoundTrip(t, mustParse(t, header+`
labels: {a: x, b-: , c: x}
annotations: {a: x, b-: ""}
groups: {g: {labels: {a-: null, c-}}}
nodes: [{address: 192.0.2.1, role: control-plane, groups: [g], labels: {b: y, c: y}, annotations: {a-, b: y}}]`))
	equal(t, "labels", c.Nodes[0].Labels, map[string]string{"a-": "", "b": "y", "c": "y"})
	equal(t, "annotations", c.Nodes[0].Annotations, map[string]string{"a-": "", "b": "y"})
	equal(t, "the cluster's labels", c.Labels, map[string]string{"a": "x", "b-": "", "c": "x"})
}

func TestTaints(t *testing.T) {
	set, evict := nodemeta.Taint{Key: "a", Value: "v", Effect: "NoSchedule"}, nodemeta.Taint{Key: "a", Effect: "NoExecute"}
	gone := nodemeta.Taint{Key: "b-"}
	for text, want := range map[string][]nodemeta.Taint{
		"":                                 {set, evict, gone},
		"[]":                               {},
		"[a-]":                             {gone, {Key: "a-"}},
		"[{key: b-}]":                      {set, evict, gone},
		"[a:NoExecute-]":                   {set, gone, {Key: "a-", Effect: "NoExecute"}},
		"[a=v:NoSchedule-]":                {evict, gone, {Key: "a-", Effect: "NoSchedule"}},
		"[{key: a-, effect: NoExecute}]":   {set, gone, {Key: "a-", Effect: "NoExecute"}},
		"[b:NoSchedule]":                   {{Key: "b", Effect: "NoSchedule"}},
		"[a=v:NoSchedule, 'a:NoExecute-']": {set, {Key: "a-", Effect: "NoExecute"}},
	} {
		c := checkRecordRoundTrip(t, mustParse(t, header+`taints: [a=v:NoSchedule, a:NoExecute, b-]
nodes: [{address: 192.0.2.1, role: control-plane, taints: `+text+"}]"))
		equal(t, text, c.Nodes[0].Taints, want)
	}
}

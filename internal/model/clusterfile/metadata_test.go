package clusterfile

import "testing"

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
	set, evict, gone := Taint{"a", "v", "NoSchedule"}, Taint{"a", "", "NoExecute"}, Taint{Key: "b-"}
	for text, want := range map[string][]Taint{
		"":                                 {set, evict, gone},
		"[]":                               {},
		"[a-]":                             {gone, {Key: "a-"}},
		"[{key: b-}]":                      {set, evict, gone},
		"[a:NoExecute-]":                   {set, gone, {"a-", "", "NoExecute"}},
		"[a=v:NoSchedule-]":                {evict, gone, {"a-", "", "NoSchedule"}},
		"[{key: a-, effect: NoExecute}]":   {set, gone, {"a-", "", "NoExecute"}},
		"[b:NoSchedule]":                   {{"b", "", "NoSchedule"}},
		"[a=v:NoSchedule, 'a:NoExecute-']": {set, {"a-", "", "NoExecute"}},
	} {
		c := checkRecordRoundTrip(t, mustParse(t, header+`taints: [a=v:NoSchedule, a:NoExecute, b-]
nodes: [{address: 192.0.2.1, role: control-plane, taints: `+text+"}]"))
		equal(t, text, c.Nodes[0].Taints, want)
	}
}

func TestMarkProblems(t *testing.T) {
	for text, want := range map[string]string{
		"labels: {a: x, a-: }":                  `6:16: labels.a-: "a" is both set and removed`,
		"annotations: {a-: , a: x}":             "both set and removed",
		"labels: {a-: x}":                       "takes no value",
		"labels: {a--: }":                       "not a valid label key",
		"labels: {kubernetes.io/hostname: x}":   "Kubernetes manages",
		"labels: {kubernetes.io/arch-: }":       "Kubernetes manages",
		"labels: {slipway/os: x}":               "Slipway manages",
		"annotations: {slipway/marks-: }":       "Slipway manages",
		"taints: [slipway/a-]":                  "Slipway manages",
		"taints: [a:NoSchedule, a-]":            "6:24: taints[1]: the taint is both set and removed",
		"taints: [a-, a:NoSchedule]":            "both set and removed",
		"taints: [a:NoExecute-, a=b:NoExecute]": "both set and removed",
		"taints: [a-, {key: a-}]":               "duplicate taint",
		"taints: [{key: a-, value: b}]":         "takes no value",
		"taints: [a=b-]":                        "takes no value",
		"taints: [a=b]":                         "has no effect",
		"taints: [a:noschedule]":                `did you mean "NoSchedule"?`,
		"taints: [a=b c:NoSchedule]":            "not a valid value",
		"taints: [':NoSchedule']":               "has no key",
		"taints: [null]":                        "not empty",
	} {
		wantProblem(t, minimal+text, want)
	}
}

package nodemeta_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

func TestProblems(t *testing.T) {
	const header = "apiVersion: slipway/v1\nkind: Cluster\nname: prod\nkubernetes: v1.34.3\n"
	const minimal = header + "nodes: [{address: 192.0.2.11, role: control-plane}]\n"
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
		_, err := clusterfile.Parse([]byte(minimal + text))
		if problems, _ := errors.AsType[clusterfile.Problems](err); len(problems) != 1 || !strings.Contains(problems.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

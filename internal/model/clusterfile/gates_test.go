package clusterfile

import (
	"strings"
	"testing"
)

func TestARemovedFeatureGateIsRefused(t *testing.T) {
	const head = "apiVersion: slipway/v1\nkind: Cluster\nname: a\nkubernetes: v1.34.3\n" +
		"nodes: [{address: 192.0.2.1, role: control-plane}]\ncomponents:\n  "
	for component, refused := range map[string]bool{
		"kubelet: {config: {featureGates: {TTLAfterFinished: true}}}":                      true,
		"kubeProxy: {config: {featureGates: {TTLAfterFinished: false}}}":                   true,
		"apiServer: {args: {feature-gates: 'WatchList=true, TTLAfterFinished=true'}}":      true,
		"scheduler: {args: {feature-gates: [WatchList=true, TTLAfterFinished=true]}}":      true,
		"apiServer: {args: {--feature-gates: TTLAfterFinished=true}}":                      true,
		"apiServer: {args: {feature-gates: WatchList=true}}":                               false,
		"scheduler: {image: 'own.example/s:1', args: {feature-gates: TTLAfterFinished=1}}": false,
	} {
		_, err := Parse([]byte(head + component))
		if (err != nil) != refused || refused && !strings.Contains(err.Error(), "no longer has the gate TTLAfterFinished") {
			t.Errorf("%s: got %v", component, err)
		}
	}
}

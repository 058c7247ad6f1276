package clusterfile

import (
	"strings"
	"testing"
)

func TestAKubeletImageMustHaveTheWholeVersion(t *testing.T) {
	const head = "apiVersion: slipway/v1\nkind: Cluster\nname: a\nkubernetes: v1.34.1\n" +
		"nodes: [{address: 192.0.2.1, role: control-plane}]\ncomponents:\n  kubelet:\n    image: example.com/kubelet:"
	for tag, refused := range map[string]bool{"v1.34.1": false, "1.34.1-own.2": false, "v1.34.13": true, "v1.34.2": true} {
		_, err := Parse([]byte(head + tag))
		if (err != nil) != refused || refused && !strings.Contains(err.Error(), "its tag must have the version 1.34.1") {
			t.Errorf("%s: got %v", tag, err)
		}
	}
}

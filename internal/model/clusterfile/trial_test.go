package clusterfile

import (
	"testing"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/nodemeta"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

func TestTheQuickTrialsAgreeWithTheParser(t *testing.T) {
	inCluster := func(name string, s Settings) string {
		c := mustParse(t, minimal)
		c.Nodes[0].Name, c.Nodes[0].Settings = name, s
		return c.Objection(func(string) bool { return true }).Message
	}
	for _, name := range []string{"cp1", "010", "true", "cp_1", "-"} {
		equal(t, name, NameObjection(name), inCluster(name, Settings{}))
	}
	for _, s := range []Settings{
		{},
		{SSH: SSH{Host: "a", Port: 2222, User: "ops", IdentityFile: "~/key", Jump: Jumps{{Host: "b", Port: 23}}}},
		{SSH: SSH{Host: "192.0.2"}},
		{SSH: SSH{User: "a b"}},
		{SSH: SSH{Port: 70000}},
		{SSH: SSH{Jump: Jumps{{Host: "a@b"}}}},
		{Labels: map[string]string{"a": "null", "b": "", "<<": "c"}},
		{Labels: map[string]string{"a": "b c"}},
		{Labels: map[string]string{"slipway/a": "b"}},
		{Annotations: map[string]string{"a": "\x00"}},
		{Taints: []nodemeta.Taint{{Key: "a", Effect: "NoSchedule"}}},
		{Taints: []nodemeta.Taint{{Key: "a", Effect: "Never"}}},
	} {
		equal(t, string(yamltree.ToJSON(s)), SettingsObjection(s), inCluster("", s))
	}
}

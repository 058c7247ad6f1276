package draft

import (
	"testing"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/nodemeta"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

func TestTheQuickTrialsAgreeWithTheParser(t *testing.T) {
	inCluster := func(name string, s clusterfile.Settings) string {
		c := mustParse(t, minimal)
		c.Nodes[0].Name, c.Nodes[0].Settings = name, s
		return Objection(c, func(string) bool { return true }).Message
	}
	for _, name := range []string{"cp1", "010", "true", "cp_1", "-"} {
		equal(t, name, NameObjection(name), inCluster(name, clusterfile.Settings{}))
	}
	for _, s := range []clusterfile.Settings{
		{},
		{SSH: clusterfile.SSH{Host: "a", Port: 2222, User: "ops", IdentityFile: "~/key", Jump: clusterfile.Jumps{{Host: "b", Port: 23}}}},
		{SSH: clusterfile.SSH{Host: "192.0.2"}},
		{SSH: clusterfile.SSH{User: "a b"}},
		{SSH: clusterfile.SSH{Port: 70000}},
		{SSH: clusterfile.SSH{Jump: clusterfile.Jumps{{Host: "a@b"}}}},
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

func TestATrialJudgesAKubeletSettingAlone(t *testing.T) {
	objection := func(config string) string {
		c := mustParse(t, minimal)
		c.Nodes[0].Components.Kubelet.Config = []byte(config)
		return Objection(c, func(string) bool { return true }).Message
	}
	equal(t, "half of a pair", objection(`{"imageGCHighThresholdPercent": 70}`), "")
	equal(t, "a bad value", objection(`{"imageGCHighThresholdPercent": 170}`), "must be a whole number from 0 to 100")
}

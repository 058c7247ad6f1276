package pki

import (
	"maps"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

func TestAdoptEncryption(t *testing.T) {
	const (
		head  = "{apiVersion: apiserver.config.k8s.io/v1, kind: EncryptionConfiguration, resources: "
		cbc   = "{aescbc: {keys: [{name: a, secret: aHVudGVyMg==}, {name: b, secret: Yg==}]}}"
		plain = "{identity: {}}"
	)
	rule := func(resources string, providers ...string) string {
		return "{resources: [" + resources + "], providers: [" + strings.Join(providers, ",") + "]}"
	}
	file := func(rules ...string) string { return head + "[" + strings.Join(rules, ",") + "]}" }
	same := func(got []byte, want string) bool {
		return string(must(yaml.YAMLToJSON(got))) == string(must(yaml.YAMLToJSON([]byte(want))))
	}
	for name, c := range map[string]struct {
		theirs, want string
		encrypts     bool
	}{
		"none":           {"", file(rule("secrets", plain)), false},
		"turned off":     {file(rule("secrets", plain, cbc)), file(rule("secrets", plain, cbc)), false},
		"a shared rule":  {file(rule("configmaps, secrets", cbc)), file(rule("secrets", cbc, plain), rule("configmaps", cbc)), true},
		"a wildcard":     {file(rule("events", plain), rule(`"*.*"`, cbc, plain)), file(rule("secrets", cbc, plain), rule("events", plain), rule(`"*.*"`, cbc, plain)), true},
		"others only":    {file(rule("configmaps", cbc)), file(rule("secrets", plain), rule("configmaps", cbc)), false},
		"named by twice": {file(rule("secrets", plain), rule("secrets", cbc)), file(rule("secrets", plain, cbc)), false},
	} {
		got, encrypts, err := AdoptEncryption([]byte(c.theirs))
		if again, _, _ := AdoptEncryption(got); err != nil || encrypts != c.encrypts || !same(got, c.want) || string(again) != string(got) {
			t.Errorf("%s: got %v, %v,\n%s\nand of that\n%s", name, encrypts, err, got, again)
		}
	}
	if _, _, err := AdoptEncryption([]byte(file(rule("secrets", "{kms: {name: hunter2}}")))); err == nil || !strings.Contains(err.Error(), "kms") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("kms: got %v", err)
	}

	adopted := maps.Clone(keys)
	adopted[layout.EncryptionConfig], _, _ = AdoptEncryption([]byte(file(rule("configmaps, secrets", cbc))))
	secrets, others, err := readRules(stages(adopted, state.Rotation{Kind: state.RotateEncryptionKey, Key: "new"}, own)["end"][layout.EncryptionConfig])
	if err != nil || len(secrets) != 2 || secrets[0].name() != "new" || !same(must(yaml.Marshal(others)), "["+rule("configmaps", cbc)+"]") {
		t.Errorf("a rotation must replace the key of Secrets, and leave that of ConfigMaps: got %+v, %+v, %v", secrets, others, err)
	}
}

package clusterfile

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"
)

const schemaPath = "../../../schema/cluster.schema.json"

func TestSchemaIsCurrent(t *testing.T) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(generateSchema(t)); err != nil {
		t.Fatal(err)
	}
	golden(t, schemaPath, text.String())
}

func TestSchemaAgreesWithParser(t *testing.T) {
	compiled, err := jsonschema.NewCompiler().Compile(schemaPath)
	if err != nil {
		t.Fatal(err)
	}
	check := func(text string, valid bool) {
		var document any
		if err := yaml.Unmarshal([]byte(text), &document); err != nil {
			t.Fatal(err)
		}
		_, parseErr := Parse([]byte(text))
		if schemaErr := compiled.Validate(document); (schemaErr == nil) != valid || (parseErr == nil) != valid {
			t.Errorf("%s\nwant valid=%t\nschema: %v\nparser: %v", text, valid, schemaErr, parseErr)
		}
	}
	for _, text := range []string{
		minimal,
		minimal + "x-zone: &zone a\nzone: *zone",
		strings.Replace(minimal, "192.0.2.11", "host", 1),
		readTestFile(t, "testdata/full.yaml"),
		minimal + "rollout: {maxUnavailable: 25%, gate: ./check, drainTimeout: 5m}\ntrust: {caBundle: ca.pem}",
		minimal + "rollout: {maxUnavailable: 2, gate: [sleep, 1]}\ngroups: {a: {maintenance: true}}",
		minimal + "taints: [a=b:NoSchedule, b:NoExecute-, c-, {key: d-}]\nlabels: {a-: }",
		minimal + "ssh:\nlabels: {a: 1, b: true, c: }",
		minimal + "components: {kubelet: {config: {maxPods: 200.0, syncFrequency: 0, logging: {flushFrequency: 0}}}}",
	} {
		check(text, true)
	}
	for _, text := range []string{
		header,
		strings.Replace(minimal, "control-plane", "master", 1),
		strings.Replace(minimal, "192.0.2.11", "host/24", 1),
		strings.Replace(minimal, "v1.34.3", "latest", 1),
		minimal + "gadgets: []",
		minimal + "maintenance: true",
		minimal + "rollout: {maxUnavailable: 0}",
		minimal + "rollout: {maxUnavailable: 101%}",
		minimal + "rollout: {drainTimeout: 60}",
		minimal + "rollout: {gate: {a: b}}",
		minimal + "taints: [a]",
		minimal + "taints: [{key: a}]",
		minimal + "ssh: {port: 0}",
		minimal + "ssh: {sudoPassword: text}",
		minimal + "ssh: {hostKeyChecking: never}",
		minimal + "ssh: {passphrase: text}",
		minimal + "ssh: {passphrase: {env: A, file: b}}",
		minimal + "network: {cni: calico}",
		minimal + "components: {etcd: {args: [a]}}",
		minimal + "components: {etcd: {mounts: [{name: a}]}}",
		minimal + "components: {kubelet: {config: {maxPod: 1}}}",
		minimal + "components: {kubelet: {config: {maxPods: many}}}",
		minimal + "components: {kubelet: {config: {syncFrequency: 10}}}",
		minimal + "components: {kubeProxy: {config: {conntrack: {max: 1}}}}",
		minimal + "components: {scheduler: {config: {profiles: [{pluginConfig: [{name: NodeAffinity, args: {x: 1}}]}]}}}",
	} {
		check(text, false)
	}
}

package clusterfile

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

func TestAStaticPodsVariableCannotBeASecret(t *testing.T) {
	for _, key := range []string{keyEtcd, keyAPIServer, keyControllerManager, keyScheduler} {
		components := "components: {" + key + ": {env: {TOKEN: {file: token}}}}"
		wantProblem(t, minimal+components, AdvicePodSecret)
		wantProblem(t, minimal+"groups: {g: {"+components+"}}", AdvicePodSecret)
	}
	const ownPod = "staticPods: [{name: a, manifest: {spec: {containers: [{name: a, image: a, env: [{name: A, value: {env: A}}]}]}}}]"
	wantProblem(t, minimal+ownPod, "env[0].value: cannot be a secret: "+AdvicePodSecret)
	wantProblem(t, minimal+"components: {kubeProxy: {env: {TOKEN: {file: token}}}}", "can read kube-proxy's variables")
	mustParse(t, minimal+"components: {kubelet: {env: {TOKEN: {file: token}}}}")
}

func TestAnOlderRecordWithASecretInAPodOpens(t *testing.T) {
	old, err := ParseRecord([]byte(readTestFile(t, "testdata/pod-secret.record.json")))
	if err == nil {
		err = old.Resolve("/work", workstation("/work", map[string]string{"API_TOKEN": "t0ken"}))
	}
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "the value", old.Nodes[0].Components.APIServer.Env["TOKEN"].Reveal(), "t0ken")

	equal(t, "what is dropped", old.DropPodSecrets(), []string{"components.apiServer.env.TOKEN"})
	old.DetachFiles()
	rebuilt := mustParse(t, mustFormat(t, old)).Nodes[0].Components.APIServer
	equal(t, "the variables that stay", string(yamltree.ToJSON(rebuilt.Env)), `{"GOGC":{"text":"50"}}`)
}

const keyInPlace = "-----BEGIN PRIVATE KEY-----canary"

func TestAPrivateKeyInAVariableIsASecret(t *testing.T) {
	wantProblem(t, minimal+`components: {apiServer: {env: {KEY: "`+keyInPlace+`"}}}`, AdvicePodSecret)
	c := mustParse(t, minimal+`components: {kubelet: {env: {KEY: "`+keyInPlace+`"}}}`)
	equal(t, "what is masked", c.SecretValues(), []string{keyInPlace})
}

func TestARebuiltFileOnlyRefersToAPrivateKey(t *testing.T) {
	c := checkRecordRoundTrip(t, mustParse(t, minimal+`components: {kubelet: {files: [{name: a, path: /a, content: "`+keyInPlace+`", mode: 0640}]}}`))
	detached := c.DetachFiles()
	text := mustFormat(t, c)
	if strings.Contains(text, "canary") {
		t.Fatalf("the key is in:\n%s", text)
	}
	f := mustParse(t, text).Nodes[0].Components.Kubelet.Files[0]
	equal(t, "the detached file", string(detached[f.Content.Secret.File]), keyInPlace)
	equal(t, "the mode", f.Mode, Mode(0o640))
}

func TestARebuiltFileOnlyRefersToAVariablesPrivateKey(t *testing.T) {
	const env = `env: {KEY: "` + keyInPlace + `"}`
	c := checkRecordRoundTrip(t, mustParse(t, minimal+"components: {kubelet: {"+env+"}}\nservices: [{name: a, command: /bin/a, "+env+"}]"))
	detached := c.DetachFiles()
	text := mustFormat(t, c)
	if strings.Contains(text, "canary") {
		t.Fatalf("the key is in:\n%s", text)
	}
	rebuilt, sources := mustParse(t, text), workstation("/work", nil)
	sources.ReadFile = func(path string) ([]byte, error) { return detached[strings.TrimPrefix(path, "/work/")], nil }
	if err := rebuilt.Resolve("/work", sources); err != nil {
		t.Fatal(err)
	}
	equal(t, "the kubelet's variable", rebuilt.Nodes[0].Components.Kubelet.Env["KEY"].Reveal(), keyInPlace)
	equal(t, "the service's variable", rebuilt.Services[0].Env["KEY"].Reveal(), keyInPlace)
}

func TestAPrivateKeyCannotReachAMirrorPod(t *testing.T) {
	const pod = "staticPods: [{name: a, manifest: {spec: {containers: [{name: a, image: a, %s}]}}}]"
	for _, text := range []string{
		fmt.Sprintf(pod, `env: [{name: A, value: "`+keyInPlace+`"}]`),
		fmt.Sprintf(pod, `args: ["--key=`+keyInPlace+`"]`),
		`components: {apiServer: {args: {key: "` + keyInPlace + `"}}}`,
	} {
		wantProblem(t, minimal+text, "holds a private key")
	}
}

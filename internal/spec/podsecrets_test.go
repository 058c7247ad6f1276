package spec

import "testing"

func TestAStaticPodsVariableCannotBeASecret(t *testing.T) {
	for _, key := range []string{keyEtcd, keyAPIServer, keyControllerManager, keyScheduler} {
		components := "components: {" + key + ": {env: {TOKEN: {file: token}}}}"
		wantProblem(t, minimal+components, AdvicePodSecret)
		wantProblem(t, minimal+"groups: {g: {"+components+"}}", AdvicePodSecret)
	}
	const ownPod = "staticPods: [{name: a, manifest: {spec: {containers: [{name: a, image: a, env: [{name: A, value: {env: A}}]}]}}}]"
	wantProblem(t, minimal+ownPod, "env[0].value")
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
	old.DetachBinaryFiles()
	rebuilt := mustParse(t, mustFormat(t, old)).Nodes[0].Components.APIServer
	equal(t, "the variables that stay", string(toJSON(rebuilt.Env)), `{"GOGC":{"text":"50"}}`)
}

package monitor

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/plan/status"
	"github.com/slipway-k8s/slipway/test/clitest"
)

const (
	podsPath        = "/api/v1/namespaces/kube-system/pods"
	deploymentsPath = "/apis/apps/v1/namespaces/kube-system/deployments"
	daemonSetsPath  = "/apis/apps/v1/namespaces/kube-system/daemonsets"
	nodesPath       = "/api/v1/nodes"
	viewerToken     = "t0ken-of-the-viewer"
)

func listOf(items ...string) string { return `{"items": [` + strings.Join(items, ",") + `]}` }

func systemPod(metadata, node, ready string) string {
	return fmt.Sprintf(`{"metadata": {%s}, "spec": {"nodeName": %q},
		"status": {"conditions": [{"type": "Ready", "status": %q}], "containerStatuses": [{"ready": true}]}}`, metadata, node, ready)
}

func systemPods(workerReady string, controlPlane ...string) string {
	const proxy = `"ownerReferences": [{"kind": "DaemonSet", "name": "kube-proxy", "controller": true}]`
	pods := []string{systemPod(proxy, "cp1", "True"), systemPod(proxy, "w1", workerReady), systemPod(`"name": "a-finished-job"`, "w1", "False")}
	for _, name := range controlPlane {
		mirror := `"annotations": {"kubernetes.io/config.mirror": "x"}, "labels": {"tier": "control-plane", "component": "` + name + `"}`
		pods = append(pods, systemPod(mirror, "cp1", "True"))
	}
	return listOf(pods...)
}

var wholeControlPlane = []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"}

// serveToViewer answers as a sound cluster does to the view role, but for one path, whose "" means forbidden. It writes team/config.
func serveToViewer(t *testing.T, path, answer string) *httptest.Server {
	answers := map[string]string{
		"/version": `{"gitVersion": "v1.34.3"}`, "/readyz": "ok", podsPath: systemPods("True", wholeControlPlane...),
		daemonSetsPath:  listOf(`{"metadata": {"name": "kube-proxy"}, "status": {"numberReady": 2, "desiredNumberScheduled": 2}}`),
		deploymentsPath: listOf(`{"metadata": {"name": "coredns"}, "spec": {"replicas": 2}, "status": {"readyReplicas": 2}}`),

		"/api/v1/namespaces/kube-system/configmaps/kubeadm-config": `{"data": {"ClusterConfiguration": "{clusterName: prod, dns: {imageTag: v1}}"}}`,
	}
	answers[path] = answer
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := answers[r.URL.Path]
		switch {
		case r.Header.Get("Authorization") != "Bearer "+viewerToken:
			w.WriteHeader(http.StatusUnauthorized)
		case answer == "" || r.Method != http.MethodGet:
			w.WriteHeader(http.StatusForbidden)
		case strings.Contains(answer, "check failed"):
			w.WriteHeader(http.StatusInternalServerError)
		}
		_, _ = io.WriteString(w, answer)
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	t.Cleanup(server.Close)
	t.Chdir(t.TempDir())
	clitest.SaveFile(t, "team/ca.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	clitest.SaveFile(t, "team/config", `apiVersion: v1
kind: Config
current-context: mine
clusters: [{name: c, cluster: {server: "`+server.URL+`", certificate-authority: ca.crt}}]
users:
- {name: viewer, user: {token: `+viewerToken+`}}
- {name: expired, user: {token: old}}
- {name: plugin, user: {exec: {apiVersion: client.authentication.k8s.io/v1, command: "false", interactiveMode: Never}}}
contexts:
- {name: mine, context: {cluster: c, user: viewer}}
- {name: expired, context: {cluster: c, user: expired}}
- {name: plugin, context: {cluster: c, user: plugin}}
- {name: dangling, context: {cluster: gone, user: viewer}}
`)
	return server
}

func wantStatus(t *testing.T, flags string, wantCode int, phrases ...string) (stdout string) {
	t.Helper()
	code, stdout, stderr := runMain(t, "status "+flags)
	for _, phrase := range phrases {
		if output := stdout + stderr; code != wantCode || !strings.Contains(output, phrase) || strings.Contains(output, viewerToken) {
			t.Errorf("status %s: want exit %d and %q, got %d:\n%s", flags, wantCode, phrase, code, output)
		}
	}
	return stdout
}

func TestAViewerIsToldWhatWasNotChecked(t *testing.T) {
	server := serveToViewer(t, nodesPath, "")
	text := wantStatus(t, "--kubeconfig team/config", 0, "Cluster prod v1.34.3", "w1 ", "Not checked: Nodes", "drift, backups", "The API shows no problem.")
	if strings.Contains(text, "is healthy") || strings.Contains(text, "Ready") {
		t.Errorf("it claims too much:\n%s", text)
	}
	var got status.Outside
	if err := json.Unmarshal([]byte(wantStatus(t, "--kubeconfig team/config -o json", 0, `"unchecked"`)), &got); err != nil {
		t.Fatal(err)
	}
	unknown := got.Drift == nil && got.HasBackup == nil && got.Nodes[0].Ready == nil
	if !unknown || got.Health != status.NoProblemSeen || !got.NextExpiry.Equal(server.Certificate().NotAfter) {
		t.Errorf("got %+v", got)
	}
	wantStatus(t, "--kubeconfig team/config --context mine --context expired", 1, "prod     no-problem-seen  v1.34.3   ?", "expired  unknown")
	server.Close()
	wantStatus(t, "--kubeconfig team/config -o json", 2, `"health": "unreachable"`, `"everything"`, "the API cannot be read")
}

func TestAViewerSeesWhatIsWrong(t *testing.T) {
	for want, c := range map[string]struct{ path, answer string }{
		"fails these checks: etcd":          {"/readyz", "[+]ping ok\n[-]etcd failed: reason withheld\nreadyz check failed"},
		"kube-proxy on w1: its pod is not":  {podsPath, systemPods("False", wholeControlPlane...)},
		"kube-scheduler on cp1: it has no ": {podsPath, systemPods("True", wholeControlPlane[:3]...)},
		"no pod of the control plane":       {podsPath, listOf()},
		"kube-proxy is missing":             {daemonSetsPath, listOf()},
		"coredns is missing":                {deploymentsPath, listOf(`{"metadata": {"name": "coredns"}, "spec": {"replicas": 0}}`)},
		"0 of 2 coredns pods are ready":     {deploymentsPath, listOf(`{"metadata": {"name": "coredns"}, "spec": {"replicas": 2}}`)},
		"node w2 is not Ready":              {nodesPath, listOf(`{"metadata": {"name": "w2"}}`)},
		"the API cannot be read":            {podsPath, "<html>"},
	} {
		t.Run(want, func(t *testing.T) {
			serveToViewer(t, c.path, c.answer)
			wantStatus(t, "--kubeconfig team/config", 2, "Needs attention:", want)
		})
	}
}

func TestAUserWithoutAccessLearnsThatAndNoVerdict(t *testing.T) {
	serveToViewer(t, podsPath, "")
	for _, name := range []string{"mine", "expired", "plugin"} {
		if stdout := wantStatus(t, "--kubeconfig team/config --context "+name, 1, "needs valid credentials, and the view role"); stdout != "" {
			t.Errorf("%s: %s", name, stdout)
		}
	}
}

func TestBadFlagsOfStatus(t *testing.T) {
	serveToViewer(t, nodesPath, "")
	clitest.SaveFile(t, "empty", "")
	clitest.SaveFile(t, "broken", "users: "+viewerToken+"\n\t[")
	for flags, want := range map[string]string{
		"--kubeconfig absent":                         "no such file",
		"--kubeconfig empty":                          "empty: it has no context",
		"--kubeconfig broken":                         "broken: it is no valid YAML near line 2",
		"--kubeconfig team/ca.crt":                    "ca.crt: it is no kubeconfig",
		"--kubeconfig=":                               "cannot be empty",
		"--kubeconfig team/config --context other":    `no context "other", only: dangling, expired, mine, plugin`,
		"--kubeconfig team/config --context dangling": `the cluster "gone", which it lacks`,
		"--kubeconfig team/config -f a.yaml":          "not both",
		"--context mine":                              "needs exactly one --kubeconfig",
		"-f a.yaml b.yaml":                            "a -f of its own",
		"-f a.yaml --timeout 1s":                      "is for several clusters",
		"-f a.yaml -f b.yaml --timeout -1s":           "cannot be negative",
	} {
		wantStatus(t, flags, 3, want)
	}
}

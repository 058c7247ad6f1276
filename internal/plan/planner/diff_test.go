package planner

import (
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
)

func TestTheDiffOfAnObjectHidesWhatLooksSecret(t *testing.T) {
	diff := diffObjects([]byte(`{"env": [{"name": "A"}, {"name": "PROXY", "value": "http://me:hunter2@proxy"}, {"name": "API_TOKEN", "value": "hunter2"}]}`), []byte(`{"env": [{"name": "A"}]}`))
	if strings.Contains(diff, "hunter2") || !strings.Contains(diff, "(secret)@proxy") || !strings.Contains(diff, "API_TOKEN") {
		t.Errorf("got\n%s", diff)
	}
}

func TestTheDiffOfAnObjectHidesEveryLineOfASecret(t *testing.T) {
	for name, value := range map[string]string{
		"block":  `-----BEGIN KEY-----\nhunter2\n\nhunter2\n`,
		"folded": strings.Repeat("hunter2 ", 30) + "end",
	} {
		live := `{"env": [{"name": "A"}, {"name": "TLS_KEY", "value": "` + value + `"}, {"name": "B", "value": "shown"}]}`
		diff := diffObjects([]byte(live), []byte(`{"env": [{"name": "A"}]}`))
		if strings.Contains(diff, "hunter2") || !strings.Contains(diff, "value: shown") {
			t.Errorf("%s: got\n%s", name, diff)
		}
	}
}

func podWith(variable, value, image string) string {
	return "spec:\n  containers:\n  - env:\n    - name: " + variable + "\n      value: " + value + "\n    image: " + image + "\n"
}

func TestTheDiffOfAFileHidesWhatThatOfAnObjectDoes(t *testing.T) {
	const hiddenChange = "a value changes that is (secret)\n"
	for _, c := range []struct{ before, after, want string }{
		{podWith("PROXY", "http://u:hunter2@proxy", "a"), podWith("PROXY", "http://u:hunter2@proxy", "b"), "http://(secret)@proxy"},
		{podWith("DB_PASSWORD", "hunter2", "a"), podWith("DB_PASSWORD", "hunter2", "b"), "+    image: b"},
		{podWith("DB_PASSWORD", "hunter2", "a"), podWith("DB_PASSWORD", "hunter3", "a"), hiddenChange},
		{"token: hunter2\n", "token: hunter3\n", hiddenChange},
		{podWith("VERSION", "one", "a"), podWith("VERSION", "two", "a"), "+      value: two"},
	} {
		file := func(content string) agentapi.File {
			return agentapi.File{Path: layout.Manifest(layout.OwnPodPrefix + "db"), Mode: 0o600, Content: []byte(content)}
		}
		if diff := diffFiles(file(c.before), file(c.after)); strings.Contains(diff, "hunter") || !strings.Contains(diff, c.want) {
			t.Errorf("want %q, got\n%s", c.want, diff)
		}
	}
}

func TestAValueThatMayHaveBecomeASecretIsNotShownAsItGoes(t *testing.T) {
	for _, c := range []struct {
		path    string
		mode    uint32
		content string
		shown   bool
	}{
		{layout.Config + "/slipway-service-app.env", 0o600, "DSN=\"hunter2\"\n", false},
		{layout.Manifest("kube-apiserver"), 0o600, podWith("DSN", "hunter2", "a"), false},
		{"/etc/app.conf", 0o600, "hunter2\n", false},
		{"/etc/app.conf", 0o640, "hunter2\n", false},
		{"/etc/app.conf", 0o644, "hunter2\n", true},
		{layout.Config + "/kubelet-registration.env", 0o644, "ARGS=\"hunter2\"\n", true},
		{layout.Config + "/admission.yaml", 0o600, "a: hunter2\n", true},
		{layout.KubeletConfig, 0o600, "a: hunter2\n", true},
		{layout.Manifest(layout.OwnPodPrefix + "db"), 0o600, podWith("DSN", "hunter2", "a"), true},
	} {
		before := agentapi.File{Path: c.path, Mode: c.mode, Content: []byte(c.content)}
		edited := agentapi.File{Path: c.path, Mode: c.mode, Content: []byte(strings.ReplaceAll(c.content, "hunter2", "other"))}
		for _, after := range []agentapi.File{{Path: c.path}, edited} {
			if diff := diffFiles(before, after); diff == "" || strings.Contains(diff, "hunter2") != c.shown {
				t.Errorf("%s with the mode %04o: got\n%s", c.path, c.mode, diff)
			}
		}
	}
}

func TestASecretHostsFileIsShownOnlyIfSlipwayRenderedIt(t *testing.T) {
	const notice = "# Written by Slipway. Edit the cluster file instead: apply replaces this one.\n"
	for content, want := range map[string]string{
		"[header]\nx-api-key = \"hunter2\"\n":                      "its content changes",
		"[host.\"https://reg.example/hunter2\"]\n":                 "its content changes",
		notice + "[header]\nx-api-key = \"hunter2\"\n":             "its content changes",
		notice + "[header]\nAuthorization = \"Basic hunter2==\"\n": "Authorization = (secret)",
	} {
		file := agentapi.File{Path: layout.Registries + "/reg.example/hosts.toml", Mode: 0o600, Secret: true, Content: []byte(content)}
		absent := agentapi.File{Path: file.Path}
		for _, diff := range []string{diffFiles(absent, file), diffFiles(file, absent)} {
			if strings.Contains(diff, "hunter2") || !strings.Contains(diff, want) {
				t.Errorf("want %q, got\n%s", want, diff)
			}
		}
	}
}

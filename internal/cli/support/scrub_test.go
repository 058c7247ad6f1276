package support

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/model/redact"
)

var nothingKnown scrubber = func(text string) string { return text }

const keyLine = "MHcCAQEEIB5x9Zk0c3VwcG9ydC1idW5kbGUtdGVzdC1ub3QtYS1rZXkwMTIzNDU2"

// leaks hold a secret that has the word "hunter" in it, or is keyLine.
var leaks = []string{
	"-----BEGIN EC PRIVATE KEY-----\n" + keyLine + "\nhunter==\n-----END EC PRIVATE KEY-----",
	"12:00 unit[1]: " + keyLine + "\n12:00 unit[1]: hunter==\n12:00 unit[1]: -----END PRIVATE KEY-----",
	`key="-----BEGIN RSA PRIVATE KEY-----\nhunter...`,
	"it has " + keyLine, "it has hunter0123456789ABCDEF==",
	"password: two hunter words", "DB_PASS=hunter", "AWS_SECRET_ACCESS_KEY=hunter", `{"apiKey":"hunter"}`, `err="{\"token\":\"hunter\"}"`,
	"auth = 'hunter'", "client-key-data: hunter", "secretID: hunter", "--client-cert-auth=true --oidc-client-secret=hunter",
	"run --token hunter", "- --db-password\n- hunter", "password: |\n  one\n\n  hunter\nnext: 1",
	"Authorization: Bearer hunter", "sent bearer hunter", "https://ops:hunter@proxy.example.com", "GET /x?access_token=hunter",
	"got eyJhbGciOiJSUzI1NiJ9.hunter.c2ln", "joins with abcdef.hunter0123456789", "hvs.hunter01234567890123456789", "AGE-SECRET-KEY-1hunter",
	"Env:[]EnvVar{EnvVar{Name:DSN,Value:hunter,ValueFrom:nil,},}", `{"name":"DSN","value":"hunter"}`, "- name: API_TOKEN\n  value: hunter",
}

func TestSecretsAreToldByNameOrShape(t *testing.T) {
	for _, text := range leaks {
		got := nothingKnown.text("before\n\n" + text + "\nafter")
		if strings.Contains(got, "hunter") || strings.Contains(got, keyLine[:12]) || !strings.HasPrefix(got, "before\n") || !strings.HasSuffix(got, "\nafter") {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestMaskingByValueAndByNameDoNotUndoEachOther(t *testing.T) {
	known := scrubber(redact.New("password", "API_", "hunter1 token=hunter2", "db://u:p@host/hunter3").Text)
	for _, text := range append([]string{"saw hunter1 token=hunter2", "db://u:p@host/hunter3", "https://hunter_token:x@host"}, leaks...) {
		if got := known.text(text); strings.Contains(got, "hunter") {
			t.Errorf("%q became %q", text, got)
		}
	}
	if got, want := known.text("login password=hunter2"), "login (secret)=(secret)"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOtherTextIsKept(t *testing.T) {
	for _, text := range []string{
		"- --kubelet-client-key=/etc/kubernetes/pki/apiserver-kubelet-client.key", "- --client-cert-auth=true", "- --authorization-mode=Node,RBAC",
		"authorization:\n  mode: Webhook", "sha256:" + strings.Repeat("0a", 32), "MutatingAdmissionWebhookConfigurationManager",
		"open /var/lib/kubelet/pods/0123456789/volumes/kubernetes.io: no such file",
	} {
		if got := nothingKnown.text(text); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func FuzzScrub(f *testing.F) {
	for _, text := range leaks {
		f.Add(text, text)
	}
	f.Fuzz(func(t *testing.T, before, after string) {
		if strings.Contains(before+after, "canary") {
			return
		}
		text := before + "\npassword=canary\n-----BEGIN PRIVATE KEY-----\ncanary\n-----END PRIVATE KEY-----\n" + after
		got, err := nothingKnown.json([]string{text})
		if err != nil || !json.Valid([]byte(got)) || strings.Contains(got, "canary") {
			t.Errorf("got %s, %v", got, err)
		}
	})
}

package cli

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/security"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/test/clitest"
)

func TestMistakesWithKubeconfig(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("HOME", t.TempDir())
	t.Setenv("KUBECONFIG", "mine")
	t.Setenv("SSH_AUTH_SOCK", "")
	// If a mistake got as far as a login, that would make no connection.
	clitest.SaveFile(t, os.Getenv("HOME")+"/.ssh/config", "ProxyCommand false\n")
	const jwt = "{issuer: {url: 'https://HOST', audiences: [k]}, claimMappings: {username: {claim: sub, prefix: ''}}}"
	clitest.SaveFile(t, "cluster.yaml", clitest.OneNodeFile)
	clitest.SaveFile(t, "two.yaml", clitest.OneNodeFile+"security: {authentication: {jwt: ["+
		strings.Replace(jwt, "HOST", "a.invalid", 1)+", "+strings.Replace(jwt, "HOST", "b.invalid", 1)+"]}}")
	clitest.SaveFile(t, "mine", "contexts: [{name: taken, context: {}}]")
	for flags, want := range map[string]string{
		"--merge -f -":                         "cannot be standard input",
		"--merge --oidc -f /dev/fd/0":          "cannot be standard input or a pipe",
		"--merge --context taken":              `"taken" that Slipway did not write`,
		"--merge --context=":                   "cannot be empty",
		"--merge --exec":                       "goes with neither",
		"--merge --ttl 721h":                   "needs --long-lived",
		"--context a":                          "needs --merge",
		"--exec -f moved.yaml":                 "If it has moved, run slipway kubeconfig --merge",
		"--oidc":                               "cluster.yaml has no OpenID Connect provider",
		"--oidc --user a":                      "leave out --user",
		"--oidc-scope a":                       "need --oidc",
		"--oidc -f two.yaml":                   "https://a.invalid, https://b.invalid",
		"--oidc -f two.yaml --oidc-issuer=idp": "must name one of",

		"--oidc -f two.yaml --oidc-issuer=https://b.invalid --merge --context=taken": "Slipway did not write",
	} {
		if code, stdout, stderr := runMain(t, "kubeconfig "+flags); code != command.ExitUsage || stdout != "" || !strings.Contains(stderr, want) {
			t.Errorf("%s: exits with %d, want %q: %s%s", flags, code, want, stdout, stderr)
		}
	}
}

func TestThePluginNeedsNeitherTheFolderNorTheShellOfTheMerge(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	self, err := os.Executable()
	if err == nil {
		err = os.Symlink(self, "slipway")
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir)
	t.Setenv(clusterfile.EnvSSHUser, "ops")
	t.Setenv(clusterfile.EnvSSHIdentity, "keys/ops")
	o := kubeconfigOptions{subject: state.Subject{CommonName: "-a b", Groups: []string{"x", "y"}}, ttl: time.Hour, longLived: true, context: "c"}
	file, _ := lastingPath("prod.yaml")
	got, err := o.plugin(file)
	want := &api.ExecConfig{
		APIVersion: "client.authentication.k8s.io/v1", InteractiveMode: "IfAvailable", ProvideClusterInfo: true,
		Command: filepath.Join(dir, "slipway"),
		Args: []string{
			"kubeconfig", "--exec", "--file=" + dir + "/prod.yaml", "--user=-a b", "--group=x", "--group=y", "--ttl=1h0m0s", "--long-lived", "--context=c",
		},
		Env: []api.ExecEnvVar{{Name: clusterfile.EnvSSHUser, Value: "ops"}, {Name: clusterfile.EnvSSHIdentity, Value: dir + "/keys/ops"}},
	}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
	t.Setenv("PATH", t.TempDir())
	if path, err := ownPath(); path != self {
		t.Errorf("off the PATH it is %s: %v", path, err)
	}
}

func TestKubeloginAsksForWhatTheAPIServerNeeds(t *testing.T) {
	oidc := security.OIDC{IssuerURL: "https://login.invalid", ClientID: "k8s", GroupsClaim: "groups"}
	args := func(scopes ...string) []string {
		return kubeloginArgs(security.Security{OIDC: oidc}.Authenticators().JWT[0], scopes)
	}
	plain := []string{"oidc-login", "get-token", "--oidc-issuer-url=https://login.invalid", "--oidc-client-id=k8s"}
	if got := args(); !slices.Equal(got, plain) {
		t.Errorf("got %q", got)
	}
	oidc.UsernameClaim, oidc.CACert = "email", "PEM"
	want := slices.Concat(plain, []string{"--oidc-extra-scope=email", "--oidc-extra-scope=groups", "--certificate-authority-data=UEVN"})
	for _, got := range [][]string{args("groups"), args("groups", "email")} {
		if !slices.Equal(got, want) {
			t.Errorf("got %q", got)
		}
	}
}

package cli

import (
	"strconv"
	"testing"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/redact"
)

// redactorOf has one secret.
func redactorOf(t *testing.T, secret string) *redact.Secrets {
	t.Helper()
	t.Chdir(t.TempDir())
	t.Setenv("TOKEN", secret)
	saveFile(t, "cluster.yaml", oneNodeFile+"components: {kubelet: {env: {A: {env: TOKEN}}}}\n")
	return loadSecrets(t, clusterfile.ForAll)
}

// loadSecrets returns what a command masks once it has loaded cluster.yaml.
func loadSecrets(t *testing.T, uses clusterfile.Use) *redact.Secrets {
	t.Helper()
	var secrets *redact.Secrets
	code, _, stderr := Run(t, &cobra.Command{RunE: func(cmd *cobra.Command, _ []string) error {
		secrets = secretsOf(cmd.Context())
		_, err := loadCluster(cmd.Context(), "cluster.yaml", uses)
		return err
	}}, "")
	if code != ExitOK {
		t.Fatal(stderr)
	}
	return secrets
}

func TestRedactorKnowsTheSpellingsOfASecret(t *testing.T) {
	// Go and JSON escape this differently.
	const odd = "pa\"ss\\<w>\x01rd"
	var long string
	for n := range agentapi.LogLineLimit {
		long += strconv.Itoa(n)
	}
	for name, c := range map[string]struct{ secret, log, want string }{
		"as it is":             {odd, "A=" + odd + " B", "A=(secret) B"},
		"quoted by Go":         {odd, `A="pa\"ss\\<w>\x01rd" B`, `A="(secret)" B`},
		"in JSON":              {odd, `{"A":"pa\"ss\\\u003cw\u003e\u0001rd"}`, `{"A":"(secret)"}`},
		"clipped in an escape": {odd, `{"A":"pa\"ss\\\u00...`, `{"A":"(secret)`},
		"clipped early":        {"hunter2", "A=hunt...", "A=(secret)"},
		"clipped late":         {"hunter2", "A=hunter...", "A=(secret)"},
		"longer than a line":   {long, ("=" + long)[:agentapi.LogLineLimit] + "...", "=(secret)"},
		"all of a line":        {long, long[:agentapi.LogLineLimit] + "...", "(secret)"},
		"too little of it":     {"hunter2", "A=hun...", "A=hun..."},
		"a word with its head": {"hunter2", "the hunter waits...", "the hunter waits..."},
	} {
		t.Run(name, func(t *testing.T) {
			if got := redactorOf(t, c.secret).Text(c.log); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

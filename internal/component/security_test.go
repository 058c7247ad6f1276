package component

import (
	"os"
	"strings"
	"testing"

	udiff "github.com/aymanbagabas/go-udiff"

	"github.com/slipway-k8s/slipway/internal/component/apiobject"
	"github.com/slipway-k8s/slipway/test/golden"
)

// TestGoldenSecurity has all that the keys under security change, on hosts and in the API.
func TestGoldenSecurity(t *testing.T) {
	show := func(s site) string { return showHost(s.host("cp1")) + showHost(s.host("w1")) + showAPI(s.api()) }
	all := "security:\n  " + strings.ReplaceAll(string(must(os.ReadFile("testdata/security.yaml"))), "\n", "\n  ")
	const oidc = "security: {oidc: {issuerURL: 'https://login.example.com/a', clientID: prod, groupsClaim: groups, requiredClaims: {b: 2, a: 1}}}"
	for name, edits := range map[string][2]string{"all": {"{}", all}, "oidc-1.33": {"kubernetes: v1.33.4", oidc}} {
		golden.Check(t, "testdata/security-"+name+".diff", changedLines(name, show(defaultSite(t, edits[0])), show(defaultSite(t, edits[:]...))))
	}
}

func changedLines(name, before, after string) string {
	var changed strings.Builder
	for line := range strings.Lines(udiff.Unified("default", name, before, after)) {
		if (line[0] == '+' || line[0] == '-') && !strings.Contains(line, "fingerprint") && !strings.Contains(line, apiobject.FieldsAnnotation) {
			changed.WriteString(line)
		}
	}
	return changed.String()
}

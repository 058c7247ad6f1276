package clusterfile

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func withSecretPatch(t *testing.T, patch string) (*Cluster, error) {
	t.Helper()
	c := mustParse(t, minimal+`runtime: {patches: ["a = 1", {env: PATCH}]}`)
	return c, c.Resolve("/work", workstation("/work", map[string]string{"PATCH": patch}))
}

func TestAPatchMayBeASecret(t *testing.T) {
	const patch = "[otel]\nheaders = {x-id = ['hunter2']}"
	c, err := withSecretPatch(t, patch)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "the patch", c.Nodes[0].Runtime.Patches[1].Reveal(), patch)
	equal(t, "whether its value is masked by itself", slices.Contains(c.SecretValues(), "hunter2"), true)
	other, _ := withSecretPatch(t, "b = 2")
	equal(t, "whether another value has the same digest", other.SecretsDigest() == c.SecretsDigest(), false)

	// Text has the form that older releases stored.
	const stored = `"patches":["a = 1",{"secret":{"env":"PATCH"}}]`
	if record := string(mustRecord(t, c)); !strings.Contains(record, stored) || strings.Contains(record, "hunter2") {
		t.Errorf("the record is %s", record)
	}
	rebuilt := mustParse(t, mustFormat(t, checkRecordRoundTrip(t, c)))
	equal(t, "the reference in a rebuilt file", rebuilt.Nodes[0].Runtime.Patches[1].Secret.String(), "{env: PATCH}")
}

func TestASecretPatchIsCheckedAndNotShown(t *testing.T) {
	for patch, want := range map[string]string{
		"a = 1\nb = hunter2":       "the secret is not TOML, at its line 2",
		"hunter2 = 1\nhunter2 = 2": "the secret is not TOML",
		"root = '/hunter2'":        "Slipway manages root",
	} {
		_, err := withSecretPatch(t, patch)
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%q: got %s, want %s", patch, got, want)
		}
	}
}

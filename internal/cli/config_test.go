package cli

import (
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/test/clitest"
)

func runWithInput(t *testing.T, input, line string) (code int, output string) {
	var out strings.Builder
	code = Main(t.Context(), strings.Fields(line), strings.NewReader(input), &out, &out)
	return code, out.String()
}

func TestTheFileOnStandardInput(t *testing.T) {
	t.Chdir(t.TempDir())
	clitest.SaveFile(t, "lib/base.yaml", clitest.OneNodeFile)
	clitest.SaveFile(t, "lib/bad.yaml", clitest.OneNodeFile+"zone: []")
	const file, needsYes = "extends: lib/base.yaml\n", "no answer can be read from it: pass --yes"
	for _, c := range []struct {
		input, line string
		code        int
		want        string
	}{
		{file, "validate -f -", command.ExitOK, "standard input is valid: cluster prod"},
		{file + "zone: []", "validate -f -", command.ExitUsage, "standard input:2:1: zone: must be text"},
		{"extends: lib/bad.yaml", "validate -f -", command.ExitUsage, "Error: lib/bad.yaml:6:1: zone: must be text"},
		{"extends: lib/bad.yaml", "validate -f - -o json", command.ExitUsage, `"file": "lib/bad.yaml"`},
		{"", "validate -f -", command.ExitUsage, "standard input:1:1: the file is empty"},
		{strings.Repeat("#", 9<<20), "validate -f -", command.ExitUsage, "standard input is larger than 8 MiB"},
		{file, "destroy prod -f -", command.ExitUsage, needsYes},
		{file, "remove w1 -f -", command.ExitUsage, needsYes},
		{file, "ssh w1 -f -", command.ExitUsage, "a shell would get no input"},
	} {
		if code, got := runWithInput(t, c.input, c.line); code != c.code || !strings.Contains(got, c.want) {
			t.Errorf("%s: got %d and %q, want %d and %q", c.line, code, got, c.code, c.want)
		}
	}
}

func TestConfigViewShowsNoSecret(t *testing.T) {
	t.Chdir(t.TempDir())
	clitest.SaveFile(t, "lib/password", "sesame")
	clitest.SaveFile(t, "lib/base.yaml", clitest.OneNodeFile+`
x-note: sesame # sesame
ssh: {password: {file: password}, sudoPassword: {env: NOT_SET}}
files: [{name: k, path: /k, content: "-----BEGIN PRIVATE KEY-----\nc2VzYW1l\n-----END PRIVATE KEY-----\n"}]`)
	for _, format := range []string{"text", "json"} {
		code, got := runWithInput(t, "extends: lib/base.yaml", "config view -f - -o "+format)
		if code != command.ExitOK || strings.Contains(got, "sesame") || strings.Contains(got, "c2VzYW1l") {
			t.Errorf("got %d and %s", code, got)
		}
		for _, want := range []string{"lib/password", "NOT_SET", "(secret)", "192.0.2.11"} {
			if !strings.Contains(got, want) {
				t.Errorf("%s lacks %s", got, want)
			}
		}
	}
}

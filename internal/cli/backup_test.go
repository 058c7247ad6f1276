package cli

import (
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/test/clitest"
)

func TestTheSourceOfBackupsDefaultsToTheFiles(t *testing.T) {
	released, err := filepath.Abs("../client/backup/testdata/released/88ad1d4")
	identity, keyErr := age.GenerateX25519Identity()
	if err != nil || keyErr != nil {
		t.Fatal(err, keyErr)
	}
	t.Chdir(t.TempDir())
	t.Setenv("HOME", t.TempDir())
	// Every file lacks its password, so no login is tried.
	backups := func(to string) string {
		return "backup: {to: " + to + ", recipients: [" + identity.Recipient().String() + "]}\nssh: {password: {file: lacking}}\n"
	}
	clitest.SaveFile(t, "prod.yaml", clitest.OneNodeFile+backups(released+"/backups"))
	clitest.SaveFile(t, "other.yaml", strings.Replace(clitest.OneNodeFile, "prod", "other", 1)+backups(released+"/backups"))
	clitest.SaveFile(t, "site/near.yaml", clitest.OneNodeFile+backups("kept"))
	clitest.SaveFile(t, "site/kept/notes.txt", "")
	clitest.SaveFile(t, "none.yaml", clitest.OneNodeFile+"ssh: {password: {file: lacking}}\n")
	verify := "backup verify --identity " + released + "/identity.txt"
	for line, want := range map[string]struct {
		code int
		text string
	}{
		"backup list -f prod.yaml":           {command.ExitOK, "prod-throwawa-20260314"},
		"backup list -f site/near.yaml":      {command.ExitOK, "site/kept"},
		"backup list -f prod.yaml site/kept": {command.ExitOK, "site/kept"},
		"backup list -f none.yaml":           {command.ExitFailed, "none.yaml has no backup.to"},
		verify + " -f none.yaml":             {command.ExitUsage, "none.yaml has no backup.to"},
		"backup list":                        {command.ExitUsage, "cluster.yaml does not exist"},
		"backup list -f prod.yaml --from=":   {command.ExitUsage, "name one source"},
		"backup list a --from b":             {command.ExitUsage, "name one source"},
		verify + " -f prod.yaml":             {command.ExitOK, "is verified"},
		verify + " -f other.yaml":            {command.ExitFailed, `no verified backup of cluster "other"`},
	} {
		if code, stdout, stderr := runMain(t, line); code != want.code || !strings.Contains(stdout+stderr, want.text) {
			t.Errorf("slipway %s exits with %d: %s%s", line, code, stdout, stderr)
		}
	}
}

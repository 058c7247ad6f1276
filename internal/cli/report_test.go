package cli

import (
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/test/clitest"
)

func TestEveryCommandIsInAGroup(t *testing.T) {
	root := Commands()
	root.InitDefaultHelpCmd()
	_, help, _ := runMain(t, "--help")
	for _, cmd := range root.Commands() {
		if !root.ContainsGroup(cmd.GroupID) || !strings.Contains(help, "\n  "+cmd.Name()+" ") {
			t.Errorf("%s is in no group of the help:\n%s", cmd.Name(), help)
		}
	}
}

func TestJSONHasTheCodeOfEachFindingAndError(t *testing.T) {
	closed, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	closed.Close()
	t.Chdir(t.TempDir())
	t.Setenv("HOME", t.TempDir())
	t.Setenv("SSH_AUTH_SOCK", "")
	clitest.SaveBundle(t, "bundle", "v1.34.3")
	clitest.SaveFile(t, "cluster.yaml", fmt.Sprintf("%sssh: {host: 127.0.0.1, port: %d}\nbundles: [bundle]", clitest.OneNodeFile, closed.Addr().(*net.TCPAddr).Port))

	for _, c := range []struct {
		line string
		exit int
		// lists are the fields whose items must have the code.
		lists        []string
		code         plan.Code
		error, plain bool
	}{
		{"status -o json", command.ExitAttention, []string{"findings"}, plan.CodePortClosed, false, false},
		{"check -o json", command.ExitRefused, []string{"findings"}, plan.CodePortClosed, false, false},
		{"plan -o json", command.ExitRefused, []string{"notes", "refusals"}, plan.CodePortClosed, true, true},
		{"apply -yo json", command.ExitRefused, nil, plan.CodePortClosed, true, true},
		{"queue list -o json", command.ExitRefused, nil, plan.CodePortClosed, true, true},
		{"validate -f missing -o json", command.ExitUsage, nil, plan.CodeInvalidInput, true, false},
		{"status -f missing -o json", command.ExitUsage, nil, plan.CodeInvalidInput, true, true},
		{"status --no-such-flag --output=json", command.ExitUsage, nil, plan.CodeInvalidInput, true, true},
	} {
		t.Run(c.line, func(t *testing.T) {
			exit, stdout, stderr := runMain(t, c.line)
			var object map[string]json.RawMessage
			if err := json.Unmarshal([]byte(stdout), &object); err != nil || exit != c.exit {
				t.Fatalf("exit %d, and not one object: %v\n%s%s", exit, err, stdout, stderr)
			}
			if strings.HasPrefix(stderr, "Error: ") != c.plain || (object["error"] != nil) != c.error {
				t.Errorf("stdout: %s\nstderr: %s", stdout, stderr)
			}
			lists := []json.RawMessage{}
			for _, field := range c.lists {
				lists = append(lists, object[field])
			}
			if c.error {
				lists = append(lists, slices.Concat([]byte("["), object["error"], []byte("]")))
			}
			for _, list := range lists {
				var items []struct {
					Code         plan.Code
					Node, Remedy string
				}
				if err := json.Unmarshal(list, &items); err != nil || len(items) == 0 {
					t.Errorf("%v in %s", err, stdout)
				}
				for _, item := range items {
					if item.Code != c.code || item.Remedy == "" || (item.Node != "") != (c.code == plan.CodePortClosed) {
						t.Errorf("got %+v, want the code %s", item, c.code)
					}
				}
			}
		})
	}
}

func TestOnlyARestoreAsksToReplaceTheData(t *testing.T) {
	if question := restoreQuestion("lab", "cp3", true); strings.Contains(question, "Replace") || !strings.Contains(question, "cp3, keeping the data") {
		t.Errorf("recover asks %q", question)
	}
	if question := restoreQuestion("lab", "backup.age", false); !strings.Contains(question, "Replace the data") {
		t.Errorf("restore asks %q", question)
	}
}

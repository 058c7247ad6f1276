package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/engine"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/redact"
	"github.com/slipway-k8s/slipway/internal/plan"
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
	saveBundle(t, "bundle", "v1.34.3")
	saveFile(t, "cluster.yaml", fmt.Sprintf("%sssh: {host: 127.0.0.1, port: %d}\nbundles: [bundle]", oneNodeFile, closed.Addr().(*net.TCPAddr).Port))

	for _, c := range []struct {
		line string
		exit int
		// lists are the fields whose items must have the code.
		lists        []string
		code         plan.Code
		error, plain bool
	}{
		{"status -o json", ExitAttention, []string{"findings"}, plan.CodePortClosed, false, false},
		{"check -o json", ExitRefused, []string{"findings"}, plan.CodePortClosed, false, false},
		{"plan -o json", ExitRefused, []string{"notes", "refusals"}, plan.CodePortClosed, true, true},
		{"apply -yo json", ExitRefused, nil, plan.CodePortClosed, true, true},
		{"queue list -o json", ExitRefused, nil, plan.CodePortClosed, true, true},
		{"validate -f missing -o json", ExitUsage, nil, plan.CodeInvalidInput, true, false},
		{"status -f missing -o json", ExitUsage, nil, plan.CodeInvalidInput, true, true},
		{"status --no-such-flag --output=json", ExitUsage, nil, plan.CodeInvalidInput, true, true},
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

func TestFailuresAreToldApartByTheirTypes(t *testing.T) {
	step := plan.CodedError{Code: plan.CodeStepFailed, Node: "w1", Remedy: "Correct hunter2", Err: errors.New("hunter2")}
	refused := plan.Refused([]plan.Refusal{{Code: plan.CodeBadSettings, Node: "w1", Reason: "hunter2", Remedy: "Correct hunter2"}})
	ended, end := context.WithCancel(t.Context())
	end()
	for _, c := range []struct {
		ctx  context.Context
		err  error
		code plan.Code
		node string
	}{
		{t.Context(), errors.New("anything"), plan.CodeFailed, ""},
		{t.Context(), fmt.Errorf("%w: someone", engine.ErrLocked), plan.CodeLocked, ""},
		{t.Context(), fmt.Errorf("ssh: %w", agentapi.ErrHostKey), plan.CodeHostKeyUntrusted, ""},
		{t.Context(), errors.Join(step, errors.New("a remark")), plan.CodeStepFailed, "w1"},
		{t.Context(), refused, plan.CodeBadSettings, "w1"},
		{ended, step, plan.CodeInterrupted, ""},
	} {
		got := describeFailure(c.ctx, c.err, redact.New("hunter2"))
		if got.Code != c.code || got.Node != c.node || got.Remedy == "" || strings.Contains(fmt.Sprint(*got), "hunter2") {
			t.Errorf("%v: got %+v, want %s", c.err, got, c.code)
		}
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

package command

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/engine"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/redact"
	"github.com/slipway-k8s/slipway/internal/plan"
)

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

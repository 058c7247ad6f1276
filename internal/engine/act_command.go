package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/lib/output"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

func runForNode(ctx context.Context, c *clusterfile.Cluster, a action.RunCommand) error {
	if err := c.MayRunFor(a.Node, a.Command); err != nil {
		return err
	}
	command, err := a.Node.Fill(a.Command)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, a.Timeout)
	defer cancel()
	n := a.Node
	env := []string{
		"SLIPWAY_NODE=" + n.Name,
		"SLIPWAY_NODE_ADDRESS=" + n.IP().String(),
		"SLIPWAY_NODE_ROLE=" + string(n.Role),
		"SLIPWAY_NODE_ZONE=" + n.Zone,
	}
	if err := runLocally(ctx, c, command, env...); err != nil {
		return fmt.Errorf("%s failed: %w", command[0], err)
	}
	return nil
}

func runGate(ctx context.Context, c *clusterfile.Cluster, a action.RunGate) error {
	if a.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, a.Timeout, fmt.Errorf("it did not end within %s", a.Timeout))
		defer cancel()
	}
	if err := runLocally(ctx, c, a.Command, "SLIPWAY_NODES="+strings.Join(a.Nodes, ",")); err != nil {
		return fmt.Errorf("%s did not pass before %s: %w", a.Command[0], strings.Join(a.Nodes, ", "), errors.Join(context.Cause(ctx), err))
	}
	return nil
}

// runLocally runs a command of the cluster file on this machine, without a shell. Its error has the last lines of output.
func runLocally(ctx context.Context, c *clusterfile.Cluster, command []string, env ...string) error {
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Dir, cmd.WaitDelay = c.Dir(), 5*time.Second
	cmd.Env = append(append(os.Environ(), "SLIPWAY_CLUSTER="+c.Name), env...)
	var printed output.Tail
	cmd.Stdout, cmd.Stderr = &printed, &printed
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%w\n  %s", err, strings.Join(printed.Lines(12), "\n  "))
	}
	return nil
}

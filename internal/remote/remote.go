// Package remote is the CLI's side of the helper: it starts one on a host.
package remote

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/slipway-k8s/slipway/internal/remote/login"
	"github.com/slipway-k8s/slipway/internal/spec"
	"github.com/slipway-k8s/slipway/internal/wire"
)

// Dialer reaches helpers over SSH.
type Dialer struct{ *login.Dialer }

// NewDialer returns a Dialer. terminal is nil if there is none.
func NewDialer(terminal login.Terminal) Dialer {
	return Dialer{login.NewDialer(login.Options{NodeAgent: findNodeAgent, Terminal: terminal})}
}

// Dial starts the helper on a node's host.
func (d Dialer) Dial(ctx context.Context, node spec.Node) (*wire.Client, error) {
	conn, err := d.Start(ctx, node.SSH)
	if err != nil {
		return nil, err
	}
	return wire.NewClient(conn)
}

// findNodeAgent looks beside this program.
func findNodeAgent(arch string) (string, error) {
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	if err != nil {
		return "", err
	}
	names := []string{"slipway-node-linux-" + arch}
	if runtime.GOOS == "linux" && runtime.GOARCH == arch {
		names = append(names, "slipway-node")
	}
	for _, name := range names {
		path := filepath.Join(filepath.Dir(self), name)
		if _, err := os.Stat(path); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("there is no %s beside %s: build it from ./cmd/slipway-node for linux/%s", names[len(names)-1], self, arch)
}

// Package remote is the CLI's side of the node agent: it starts one on a host.
package remote

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/slipway-k8s/slipway/internal/client/remote/login"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

// Dialer reaches node agents over SSH.
type Dialer struct{ *login.Dialer }

// NewDialer returns a Dialer. terminal is nil if there is none.
func NewDialer(terminal login.Terminal) Dialer {
	return Dialer{login.NewDialer(login.Options{NodeAgent: findNodeAgent, Terminal: terminal})}
}

// Dial starts the node agent on a node's host.
func (d Dialer) Dial(ctx context.Context, node clusterfile.Node) (*agentapi.Client, error) {
	conn, err := d.Start(ctx, node.SSH)
	if err != nil {
		return nil, err
	}
	return agentapi.NewClient(conn)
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

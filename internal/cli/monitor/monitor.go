// Package monitor has the commands that keep watch over one cluster or several: status and serve. Each cluster is
// followed by itself, so that one which is down holds up no other.
package monitor

import (
	"context"
	"fmt"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

// followedFile is a cluster file that may change while a command runs.
type followedFile struct {
	path string
	// written is the last that could be read.
	written *clusterfile.Cluster
}

// reread takes the file as it is now, with the hosts that its source has now. It must still describe the same cluster.
func (f *followedFile) reread(ctx context.Context) error {
	file, err := command.LoadFile(ctx, f.path, command.ToCompare)
	if err != nil {
		return err
	}
	if file.Name != f.written.Name {
		return fmt.Errorf("%s now describes cluster %s; start slipway serve again to keep that one", f.path, file.Name)
	}
	f.written = file
	return nil
}

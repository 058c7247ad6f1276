//go:build linux

package etcddata

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/agent/inventory"
	"github.com/slipway-k8s/slipway/internal/client/etcd"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// captureFile loses its name before it gets any content, so its space comes back
// however the agent ends.
const captureFile = ".backup.db"

// Capture takes and verifies a snapshot for a backup. It attaches the data to the call, and returns the keys and
// records that belong with it.
func (m *Manager) Capture(ctx context.Context, _ agentapi.None, call *agentapi.Call) (c agentapi.Captured, err error) {
	inv, err := m.store.Inventory()
	if err != nil {
		return c, err
	}
	if inv.Identity == nil {
		return c, errors.New("this host belongs to no cluster")
	}
	c.Identity, c.Taken = *inv.Identity, time.Now().UTC()
	if c.Applied, err = hostfs.ReadRecord[state.Applied](m.store.Records, inventory.AppliedRecord); err != nil {
		return c, err
	}
	if c.Keys, err = m.keys.ExportKeys(ctx, slices.Collect(maps.Keys(inv.Identity.Digests))); err != nil {
		return c, err
	}
	file, err := os.OpenFile(filepath.Join(m.store.Records, captureFile), os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return c, err
	}
	call.Attach(file)
	if err := os.Remove(file.Name()); err != nil {
		return c, err
	}
	call.Progress("reading the snapshot from etcd")
	if err := streamEtcd(ctx, io.NewOffsetWriter(file, 0)); err != nil {
		return c, fmt.Errorf("save the snapshot in %s: %w", m.store.Records, err)
	}
	call.Progress("checking its pages and its Secrets")
	c.Snapshot, err = etcd.VerifySnapshot(ctx, file, c.Keys[layout.EncryptionConfig])
	return c, err
}

//go:build linux

package node

import (
	"context"
	"errors"

	"github.com/slipway-k8s/slipway/internal/wire"
)

// release leaves all that runs, but for one unit. The ledger goes last, so that running
// it again finishes one that was interrupted.
func (h *agent) release(ctx context.Context, req wire.ReleaseRequest) error {
	l, err := h.store.Inventory()
	if err != nil {
		return err
	}
	if l.Identity == nil || !l.Identity.Releasing {
		return errors.New("this host has not been prepared for its release")
	}
	if err := h.units.stop(ctx, req.Unit+".service"); err != nil {
		return err
	}
	if err := errors.Join(h.store.RemoveFiles(ctx, req.Paths), h.units.reload(ctx)); err != nil {
		return err
	}
	trees, err := newTreeRemover()
	if err != nil {
		return err
	}
	if err := h.store.RemoveAllButInventory(trees); err != nil {
		return err
	}
	return trees.remove(h.store.records)
}

//go:build linux

package node

import (
	"context"
	"errors"

	"github.com/slipway-k8s/slipway/internal/wire"
)

// release leaves all that runs, but for one unit. The ledger goes last, so that running
// it again finishes one that was interrupted.
func (h *host) release(ctx context.Context, req wire.ReleaseRequest) error {
	l, err := h.disk.ledger()
	if err != nil {
		return err
	}
	if l.Identity == nil || !l.Identity.Releasing {
		return errors.New("this host has not been prepared for its release")
	}
	if err := h.init.stop(ctx, req.Unit+".service"); err != nil {
		return err
	}
	if err := errors.Join(h.disk.remove(ctx, req.Paths), h.init.reload(ctx)); err != nil {
		return err
	}
	trees, err := newTreeRemover()
	if err != nil {
		return err
	}
	if err := errors.Join(h.disk.copies().removeRecord(ledgerRecord), trees.empty(h.disk.records, []string{ledgerRecord})); err != nil {
		return err
	}
	return trees.remove(h.disk.records)
}

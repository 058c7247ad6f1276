//go:build linux

package node

import (
	"context"
	"slices"

	"github.com/slipway-k8s/slipway/internal/release"
)

func bootID() string { return readLine("/proc/sys/kernel/random/boot_id") }

func wantsReboot() bool {
	return slices.ContainsFunc([]string{"/run/reboot-required", "/run/reboot-needed"}, exists)
}

// quiesce lets the API server hand its clients over. A shutdown would stop its etcd at the same moment.
func (h *host) quiesce(ctx context.Context, pods []string) error {
	if err := h.init.stop(ctx, release.Kubelet+".service"); err != nil {
		return err
	}
	for _, stage := range stopOrder(pods) {
		if err := h.cri.stopStatic(ctx, stage); err != nil {
			return err
		}
	}
	return nil
}

func (h *host) reboot(ctx context.Context, boot string) error {
	if bootID() != boot {
		return nil
	}
	conn, err := h.init.connect(ctx)
	if err == nil {
		_, err = conn.StartUnitContext(ctx, "reboot.target", "replace-irreversibly", nil)
	}
	return err
}

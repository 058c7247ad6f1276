//go:build e2e

package e2e

import (
	"fmt"
	"strings"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

const snapshotsDir = "/var/lib/slipway/snapshots"

// scheduledSnapshots names those on a host, oldest first.
func scheduledSnapshots(h rig.Host) []string {
	return strings.Fields(h.Try("sh", "-c", "ls "+snapshotsDir+" | grep ^scheduled-").Stdout)
}

// upgradeSnapshots names the others, which were taken before changes of version.
func upgradeSnapshots(h rig.Host) []string {
	return strings.Fields(h.Try("sh", "-c", "ls "+snapshotsDir+" | grep -v ^scheduled-").Stdout)
}

func awaitSnapshots(r *rig.Rig, h rig.Host, count int) (names []string) {
	r.Helper()
	r.Eventually("the snapshots on "+h.Name, func() error {
		if names = scheduledSnapshots(h); len(names) != count {
			return fmt.Errorf("it has %v, want %d", names, count)
		}
		return nil
	})
	return names
}

// signalUpkeep signals each upkeep while it does not have its host's lock.
func signalUpkeep(r *rig.Rig, signal string) {
	for _, h := range r.ControlPlanes() {
		h.Run("flock", "/run/slipway.lock", "systemctl", "kill", "--signal="+signal, "slipway-upkeep")
	}
}

// testUnaskedSnapshots expects of a default cluster that each control-plane host takes one, and that backup list shows them.
func testUnaskedSnapshots(r *rig.Rig) {
	for _, h := range r.ControlPlanes() {
		name := awaitSnapshots(r, h, 1)[0]
		r.Slipway("backup", "list").Exits(rig.Done, name, h.Name)
		rig.Equal(r, "who may read the snapshot", h.Run("stat", "--format=%a %U", snapshotsDir+"/"+name+"/etcd.db"), "600 root\n")
	}
}

// testListenerAdmits expects a listener to answer only the control plane.
func testListenerAdmits(r *rig.Rig) {
	cp, worker := r.Host("cp1"), r.Host("w1")
	greeting := func(from, to rig.Host, credentials ...string) string {
		ask := []string{"curl", "--silent", "--insecure", "--http0.9", "--max-time", "3", "https://" + to.Address + ":7450"}
		return from.Try(append(ask, credentials...)...).Stdout
	}
	const kubelet = "/var/lib/kubelet/pki/kubelet-client-current.pem"
	r.Contains("the answer to the control plane", greeting(cp, worker, "--cert", pkiDir+"/apiserver-kubelet-client.crt", "--key", pkiDir+"/apiserver-kubelet-client.key"), "ready")
	rig.Equal(r, "the answer to a node", greeting(worker, cp, "--cert", kubelet), "")
	rig.Equal(r, "the answer without a certificate", greeting(worker, cp), "")
}

//go:build e2e

package e2e

import (
	"os"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

// testBootstrapRefusals lists a sound host beside each fault, and expects both
// to stay blank.
func testBootstrapRefusals(r *rig.Rig) {
	blank := r.Snapshots(agentsDir)
	refusal := func(name string, test func(r *rig.Rig, spare rig.Host)) {
		r.Case(name, func(r *rig.Rig) {
			r = r.Elsewhere()
			r.Edit(func(f *rig.File) { f.Nodes = append(f.Nodes, r.Spares()...) })
			test(r, r.Host("spare1"))
			for _, h := range r.Hosts() {
				expectBlank(r, h, blank[h.Name])
			}
		})
	}

	refusal("an unknown host key", func(r *rig.Rig, spare rig.Host) {
		r.Edit(func(f *rig.File) {
			known, err := os.ReadFile(f.SSH.KnownHostsFile)
			r.NoError(err)
			others := slices.DeleteFunc(slices.Collect(strings.Lines(string(known))), func(line string) bool { return strings.Contains(line, spare.Address) })
			r.WriteFile("known_hosts", strings.Join(others, ""))
			f.SSH.KnownHostsFile = "known_hosts"
		})
		r.Apply().Exits(rig.Refused, spare.Name, "host key is unknown", "SHA256:")
		rig.Equal(r, "the helper is on the unknown host", spare.Exists(agentsDir), false)
	})

	refusal("a damaged bundle", func(r *rig.Rig, _ rig.Host) {
		r.Edit(func(f *rig.File) {
			bundle, err := os.ReadFile(f.Bundles[0])
			r.NoError(err)
			bundle[len(bundle)/2] ^= 1
			r.NoError(os.WriteFile(r.Path("flipped"), bundle, 0o600))
			f.Bundles = []string{"flipped"}
		})
		r.Apply().Exits(rig.Failed, "flipped", "is damaged")
		r.NoError(os.Truncate(r.Path("flipped"), 1<<20))
		r.Apply().Exits(rig.BadUsage, "flipped", "truncated")
	})

	refusal("kubeadm's leftovers", func(r *rig.Rig, spare rig.Host) {
		const leftover = "/etc/kubernetes/kubelet.conf"
		spare.Write(leftover, "from kubeadm join")
		r.Apply().Exits(rig.Refused, spare.Name, leftover)
		rig.Equal(r, "the leftover", spare.Read(leftover), "from kubeadm join")
		spare.Run("rm", leftover)
		spare.Run("rmdir", "/etc/kubernetes")
	})

	refusal("an unreachable host", func(r *rig.Rig, spare rig.Host) {
		spare.Stop()
		defer spare.Start()
		r.Apply().Exits(rig.Refused, spare.Name, "every host")
	})
}

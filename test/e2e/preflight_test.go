//go:build e2e

package e2e

import (
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

// testPreflight spoils a spare host in every way that the lab allows, and wipes it afterwards.
func testPreflight(r *rig.Rig) {
	r = r.Elsewhere()
	cp1, spare := r.Host("cp1"), r.Host("spare1")
	addSpares(r, asControlPlane, spare.Name)
	r.Slipway("check").Exits(rig.Done, "Nothing is wrong")
	defer spare.Wipe()

	spare.Write("/etc/machine-id", cp1.Read("/etc/machine-id"))
	spare.Write("/etc/fstab", "/swap.img none swap sw 0 0\n")
	spare.Write("/etc/resolv.conf", "nameserver 127.0.0.1\n")
	spare.Run("mkdir", "-p", "/var/lib/etcd")
	spare.Run("mount", "--types=tmpfs", "--options=size=100m", "small", "/var/lib/etcd")
	spare.Run("rm", "/usr/bin/umount")
	spare.Run("systemd-run", "--unit=squatter", "--socket-property=ListenStream=2379", "true")
	// A rejection looks like a port that nothing listens on.
	spare.Run("nft", "add table inet wall; add chain inet wall in { type filter hook input priority 0; policy drop; }; "+
		"add rule inet wall in tcp dport 2380 reject; add rule inet wall in tcp dport != 10250 accept")
	before := r.Snapshots(agentsDir)

	says := []string{
		"spare1 has the machine ID of cp1", "cp1 has the machine ID of spare1", "name server 127.0.0.1",
		"100 MiB of the 768 MiB that it needs for /var/lib/etcd", "lacks programs that it needs: umount", "2379 by /usr/lib/systemd/systemd (PID 1)",
		spare.Address + ":2380 from cp1: connection refused", spare.Address + ":10250 from cp1: no answer",
	}
	r.Lacks("the findings", r.Slipway("check").Exits(rig.Refused, append(says, "the chain in of the table wall", "/swap.img in /etc/fstab")...).Output(), ":6443")
	r.Apply().Exits(rig.Refused, append(says, "waive: [resolver]")...)
	for _, h := range r.Hosts() {
		expectBlank(r, h, before[h.Name])
	}

	r.Edit(func(f *rig.File) {
		f.Preflight.Waive = []string{"machine-id", "swap", "resolver", "disk", "tools", "ports-in-use", "ports-blocked"}
	})
	type finding struct{ Check, Severity, Node, Reason, Remedy string }
	findings := rig.Decode[struct {
		Cluster  string
		Findings []finding
	}](r, r.Slipway("check", "--output=json").OK()).Findings
	standing := slices.DeleteFunc(slices.Clone(findings), func(f finding) bool { return f.Severity == "waived" })
	if len(findings) != len(says)+2 || len(standing) != 1 || standing[0].Check != "firewall" || standing[0].Severity != "warning" {
		r.Errorf("with all but the firewall waived, the findings are %+v", findings)
	}
	r.Slipway("plan").Exits(rig.Done, "Note: spare1 has a firewall")

	key := cp1.Run("ssh-keygen", "-y", "-f", "/etc/ssh/ssh_host_ed25519_key")
	r.Edit(func(f *rig.File) {
		f.Node(spare).SSH = rig.SSH{Host: "localhost", Port: f.Node(cp1).SSH.Port, HostKeys: []string{strings.TrimSpace(key)}}
	})
	r.Apply().Exits(rig.Refused, "spare1 at "+spare.Address+" is the same machine as cp1")
}

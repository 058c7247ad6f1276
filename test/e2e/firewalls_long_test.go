//go:build e2e && long

package e2e

import (
	"errors"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

// hardened is /etc/nftables.conf as Debian's wiki has people write it.
const hardened = `flush ruleset
table inet filter {
	chain input {
		type filter hook input priority filter; policy drop;
		iif lo accept
		ct state established,related accept
		tcp dport 22 accept
	}
	chain forward { type filter hook forward priority filter; policy drop; }
}
`

// TestLongFirewalls turns on each of Debian's firewalls on all hosts of a running cluster, with only SSH allowed.
// Docker has run on w1 before the install.
func TestLongFirewalls(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 1, Workers: 2, Spares: 1})
	r.Stage("Docker's rules", func(r *rig.Rig) {
		runDocker(r, r.Host("w1"))
		r.Slipway("check").Exits(rig.Done, "w1 has a firewall (the chain FORWARD of the table filter)")
		installWithPods(r)
		expectNoRouter(r, r.Host("w1"))
	})
	for _, h := range nodes(r) {
		h.Unpack([]string{"ufw", "firewalld"})
		h.Write("/etc/nftables.conf", hardened)
		h.Run("systemd-run", "--unit=e2e-private", "--socket-property=ListenStream=9999", "sleep", "infinity")
	}
	for _, f := range []struct{ name, on, reload, off string }{
		{"ufw", "ufw allow ssh && ufw --force enable", "ufw default reject routed && ufw reload", "ufw disable"},
		{"firewalld", "systemctl start firewalld && firewall-cmd --state", "firewall-cmd --reload", "systemctl stop firewalld"},
		{"nftables.service", "systemctl start nftables", "systemctl reload nftables", "true"},
	} {
		r.Stage(f.name, func(r *rig.Rig) {
			for _, command := range []string{f.on, f.reload} {
				onAllNodes(r, command)
				expectOnlyTheClustersTraffic(r)
			}
			onAllNodes(r, f.off)
		})
	}
	r.Stage("the tunnel, and kube-proxy's iptables mode", func(r *rig.Rig) {
		r.Edit(func(f *rig.File) { f.Network.Tunnel, f.Network.KubeProxy = "always", "iptables" })
		r.Apply().OK()
		rig.Equal(r, "the MTU", inside(r, "exec", "far", "--", "/workload", "cat", "/sys/class/net/eth0/mtu").OK(), "1450\n")
		onAllNodes(r, "systemctl reload nftables")
		expectOnlyTheClustersTraffic(r)
	})
	r.Case("destroy", func(r *rig.Rig) {
		r.Contains("w1's rules", r.Host("w1").Run("iptables-save"), "KUBE-SERVICES")
		r.Slipway("destroy", r.File().Name, "--yes").OK()
		for _, h := range nodes(r) {
			expectNoNetworkLeft(r, h)
			r.Contains("the firewall of "+h.Name, h.Run("nft", "list", "table", "inet", "filter"), "policy drop", "tcp dport 22 accept")
		}
	})
}

// TestLongFirewalldOwningItsTable runs on Debian 13, whose firewalld lets no other program change its rules.
func TestLongFirewalldOwningItsTable(t *testing.T) {
	r := rig.UpWith(t, "trixie", rig.Size{ControlPlanes: 1, Workers: 2, Spares: 1})
	r.Stage("install", func(r *rig.Rig) {
		installWithPods(r)
		for _, h := range nodes(r) {
			h.Unpack([]string{"firewalld"})
			h.Run("systemd-run", "--unit=e2e-private", "--socket-property=ListenStream=9999", "sleep", "infinity")
		}
	})
	r.Stage("a rule that was never saved is not lost", func(r *rig.Rig) {
		w2 := r.Host("w2")
		w2.Run("sh", "-ec", `systemctl stop slipway-pod-network; systemctl start firewalld
			firewall-cmd --add-port=8888/tcp; systemctl start slipway-pod-network`)
		r.Contains("firewalld's table", w2.Run("nft", "list", "table", "inet", "firewalld"), "flags owner")
		r.Eventually("status to name the cause", func() error {
			if status := r.Slipway("status").Output(); !strings.Contains(status, "firewall-cmd --runtime-to-permanent") {
				return errors.New(status)
			}
			return nil
		})
		w2.Run("firewall-cmd", "--query-port=8888/tcp")
		w2.Run("firewall-cmd", "--runtime-to-permanent")
		expectTraffic(r)
		w2.Run("firewall-cmd", "--query-port=8888/tcp")
	})
	r.Stage("started, reloaded and restarted", func(r *rig.Rig) {
		for _, command := range []string{"systemctl start firewalld && firewall-cmd --state", "firewall-cmd --reload", "systemctl restart firewalld"} {
			onAllNodes(r, command)
			expectOnlyTheClustersTraffic(r)
		}
	})
	r.Case("destroy", func(r *rig.Rig) {
		r.Slipway("destroy", r.File().Name, "--yes").OK()
		for _, h := range nodes(r) {
			expectNoNetworkLeft(r, h)
			r.Lacks("firewalld's files on "+h.Name, h.Run("find", "/etc/firewalld"), "slipway")
			h.Run("firewall-cmd", "--state")
		}
	})
}

func onAllNodes(r *rig.Rig, command string) {
	r.Helper()
	for _, h := range nodes(r) {
		h.Run("sh", "-c", command)
	}
}

// runDocker starts Debian's dockerd for as long as it takes to make its rules.
func runDocker(r *rig.Rig, h rig.Host) {
	h.Unpack([]string{"docker.io"}, "etc/containerd", "*.service", "*.socket")
	h.Run("sysctl", "--write", "net.ipv4.ip_forward=0")
	h.Run("systemd-run", "--unit=dockerd", "--service-type=notify", "dockerd", "--storage-driver=vfs", "--group=root")
	h.Run("systemctl", "stop", "dockerd")
	h.Run("sh", "-c", "rm -rf /usr/bin/containerd* /usr/bin/ctr /opt/containerd /run/containerd")
	r.Contains("Docker's rules", h.Run("iptables", "--list-rules"), "-P FORWARD DROP", "-j DOCKER-USER")
}

// inside runs kubectl on a node. The lab's way to the API is from outside the cluster, so a firewall is right to close it.
func inside(r *rig.Rig, args ...string) rig.Result {
	r.Helper()
	return r.Host("cp1").Try(append([]string{"/opt/slipway/bin/kubectl", "--kubeconfig=/etc/kubernetes/admin.conf"}, args...)...)
}

func expectOnlyTheClustersTraffic(r *rig.Rig) {
	r.Helper()
	for from, to := range map[string]string{"near": "far", "far": "near", "beside": "near"} {
		r.Eventually(from+" to reach "+to, func() error {
			return inside(r, "exec", from, "--", "/workload", "get", "http://"+to+".default.svc.cluster.local").Err()
		})
	}
	awaitHostPort(r)
	awaitHealthy(r)
	expectNoRouter(r, r.Host("w1"))
	connects := func(from rig.Host, to, port string) error {
		return from.Try("timeout", "2", "bash", "-c", "</dev/tcp/"+r.Host(to).Address+"/"+port).Err()
	}
	stranger, node := r.Host("spare1"), r.Host("w1")
	r.NoError(errors.Join(connects(stranger, "cp1", "22"), connects(node, "cp1", "6443"), connects(node, "w1", "9999")))
	for _, port := range []string{"6443", "2379", "10250"} {
		if connects(stranger, "cp1", port) == nil {
			r.Errorf("a host outside the cluster reaches port %s", port)
		}
	}
	for _, port := range []string{"9999", "2379", "2380"} {
		if connects(node, "cp1", port) == nil {
			r.Errorf("a worker reaches port %s, which it has no need of", port)
		}
	}
}

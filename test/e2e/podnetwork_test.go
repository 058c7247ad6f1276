//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

const podRange = "10.244.0.0/16"

// TestPodNetwork does to a running cluster what real hosts and networks do, and runs no command to repair it.
// w2 has no iptables. The pods "near" and "beside" are on w1, and "far" is on w2, with a hostPort.
func TestPodNetwork(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 1, Workers: 2})
	r.Host("w2").Run("sh", "-c", "rm /usr/sbin/iptables* /usr/sbin/ip6tables*")
	r.Case("overlapping ranges are named", testOverlap)
	r.Stage("install", installWithPods)
	r.Case("a hostPort takes only its own node's traffic", testHostPort)
	r.Case("a flushed ruleset", testFlush)
	r.Case("FORWARD drops", testForwardDrops)
	r.Case("forwarding is turned off", testForwardingOff)
	r.Case("Docker turns forwarding on first", testDockerFirst)
	r.Case("a broken path is named", testBrokenPath)
	r.Case("NetworkPolicy", testPolicy)
	r.Case("a subnet that drops pod addresses", testDroppingSubnet)
	r.Case("destroy", func(r *rig.Rig) {
		r.Slipway("destroy", r.File().Name, "--yes").OK()
		for _, h := range r.Hosts() {
			expectNoNetworkLeft(r, h)
		}
	})
}

func tolerateAll(pod *corev1.PodSpec) {
	pod.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
}

func installWithPods(r *rig.Rig) {
	r.Apply().OK()
	r.Slipway("status").Exits(rig.Done, "other nodes' pods from 3 of 3 nodes", "the kubernetes Service from 3 of 3", "cluster DNS from 3 of 3")
	kube := r.Kube()
	kube.Serve("near", r.Host("w1"))
	kube.Serve("beside", r.Host("w1"))
	kube.Serve("far", r.Host("w2"), func(pod *corev1.PodSpec) {
		pod.Containers[0].Ports = []corev1.ContainerPort{{Name: "web", ContainerPort: 8080, HostPort: 8080}}
	})
	expectTraffic(r)
}

// expectTraffic waits until real pods reach each other through DNS and Services, and status agrees.
func expectTraffic(r *rig.Rig) {
	r.Helper()
	began, kube := time.Now(), r.Kube()
	kube.AwaitReach("near", "far")
	kube.AwaitReach("far", "near")
	r.Logf("pods reached each other after %s", time.Since(began).Round(100*time.Millisecond))
	awaitHealthy(r)
}

func podURL(r *rig.Rig, pod string) string {
	r.Helper()
	return "http://" + r.Kube().Run("get", "pod", pod, "--output=jsonpath={.status.podIP}") + ":8080"
}

func testOverlap(r *rig.Rig) {
	w := r.Host("w1")
	resolver := w.Read("/etc/resolv.conf")
	w.Run("ip", "address", "add", "10.244.8.1/24", "dev", "eth0")
	defer w.Run("ip", "address", "delete", "10.244.8.1/24", "dev", "eth0")
	w.Write("/etc/resolv.conf", "nameserver 10.100.0.2\n")
	defer w.Write("/etc/resolv.conf", resolver)
	says := []string{"w1 has the network 10.244.8.0/24 on eth0, which network.podCIDRs", "w1 has the name server 10.100.0.2, which network.serviceCIDRs"}
	r.Slipway("check").Exits(rig.Refused, says...)
	r.Apply().Exits(rig.Refused, says...)
}

func testHostPort(r *rig.Rig) {
	w2 := r.Host("w2")
	r.Contains("the tables of a host without iptables", w2.Run("nft", "list", "tables"), "cni_hostport")
	awaitHostPort(r)
	rig.Equal(r, "the answer from another pod's port of that number", w2.Curl(podURL(r, "near")).Body, "near\n")
	rig.Equal(r, "and to a pod", r.Kube().Run("exec", "far", "--", "/workload", "get", podURL(r, "near")), "near\n")
}

func awaitHostPort(r *rig.Rig) {
	r.Helper()
	r.Eventually("the hostPort to answer", func() error {
		if answer := r.Host("cp1").Curl("http://"+r.Host("w2").Address+":8080", "--max-time", "2"); answer.Body != "far\n" {
			return errors.New(answer.Body)
		}
		return nil
	})
}

// testFlush does it several times, since the kubelet would wait ever longer for a kube-proxy that seemed to crash.
func testFlush(r *rig.Rig) {
	for range 3 {
		r.Host("w2").Run("nft", "flush", "ruleset")
		expectTraffic(r)
		awaitHostPort(r)
	}
	r.Lacks("the events", r.Kube().Run("get", "events", "--namespace=kube-system"), "Back-off restarting failed container kube-proxy")
}

func testForwardDrops(r *rig.Rig) {
	w := r.Host("w1")
	w.Run("iptables", "--policy", "FORWARD", "DROP")
	expectTraffic(r)
	r.Kube().AwaitReach("near", "beside")
	expectNoRouter(r, w)
	// A second apply finds nothing to do, and the opening goes when it is no longer needed.
	rig.Equal(r, "the plan", r.Plan(), nil)
	w.Run("iptables", "--policy", "FORWARD", "ACCEPT")
	r.Eventually("the opening to go", func() error {
		if rules := w.Run("iptables", "--list-rules"); strings.Contains(rules, "Slipway") {
			return errors.New(rules)
		}
		return nil
	})
	w.Run("iptables", "--policy", "FORWARD", "DROP") // for destroy to find
}

// expectNoRouter has w2 send through a host what is not the cluster's: a request to cp1's SSH port.
func expectNoRouter(r *rig.Rig, via rig.Host) {
	r.Helper()
	from, to := r.Host("w2"), r.Host("cp1")
	if via.Name == from.Name {
		from = r.Host("w1")
	}
	connect := []string{"timeout", "2", "bash", "-c", "</dev/tcp/" + to.Address + "/22"}
	from.Run(connect...)
	from.Run("sh", "-ec", "ip route add "+to.Address+" via "+via.Address+" table 22; ip rule add dport 22 table 22")
	defer from.Run("sh", "-ec", "ip rule delete dport 22 table 22; ip route flush table 22")
	if from.Try(connect...).Code == 0 {
		r.Errorf("%s forwards traffic that is not the cluster's", via.Name)
	}
}

func testForwardingOff(r *rig.Rig) {
	w := r.Host("w1")
	w.Write("/etc/sysctl.d/99-hardening.conf", "net.ipv4.ip_forward = 0\n")
	w.Run("systemctl", "restart", "systemd-sysctl")
	rig.Equal(r, "ip_forward after all files were read", w.Read("/proc/sys/net/ipv4/ip_forward"), "1\n")
	w.Run("sysctl", "--load", "/etc/sysctl.d/99-hardening.conf")
	expectTraffic(r)
}

// slowDocker does at its start what dockerd does, and late. TestLongDockerHost has the real one.
const slowDocker = `[Service]
Type=oneshot
ExecStart=sh -c 'sleep 5; grep -q 1 /proc/sys/net/ipv4/ip_forward || { sysctl net.ipv4.ip_forward=1; iptables --policy FORWARD DROP; }'
[Install]
WantedBy=multi-user.target
`

func testDockerFirst(r *rig.Rig) {
	w := r.Host("w1")
	w.Run("rm", "--force", "/etc/sysctl.d/99-hardening.conf")
	w.Write("/etc/systemd/system/docker.service", slowDocker)
	w.Run("systemctl", "enable", "docker.service")
	defer w.Run("systemctl", "disable", "docker.service")
	w.Run("iptables", "--policy", "FORWARD", "ACCEPT")
	w.Run("sync")
	w.Stop()
	w.Start()
	w.Run("systemctl", "start", "kubelet")
	r.Contains("the rules after a boot", w.Run("iptables", "--list-rules", "FORWARD"), "-P FORWARD DROP")
	expectTraffic(r)
	expectNoRouter(r, w)
}

// deny drops what a host forwards, by a rule that Slipway does not overrule.
func deny(h rig.Host, match string) (undo func()) { return filter(h, "forward", match+" drop") }

// filter has one nftables rule judge a host's packets at a hook.
func filter(h rig.Host, hook, rule string) (undo func()) {
	h.Run("nft", "add table inet wall; add chain inet wall through { type filter hook "+hook+" priority 0; }; add rule inet wall through "+rule)
	return func() { h.Run("nft", "delete table inet wall") }
}

func testBrokenPath(r *rig.Rig) {
	undo := deny(r.Host("w1"), "ip saddr "+podRange)
	status := r.Slipway("status").Exits(rig.Attention, "pods on w1 cannot reach pods on w2, cp1", "pods on w1 cannot reach the kubernetes Service",
		"pods on w1 cannot reach cluster DNS", "Likely cause: a firewall rule on this host, in the chain through of the table inet wall")
	r.Lacks("the status", status.Output(), "healthy and matches", "pods on w2 cannot reach pods")
	undo()

	undo = deny(r.Host("w1"), "meta length > 1200")
	r.Slipway("status").Exits(rig.Attention, "pods on w1 cannot reach pods on w2, cp1: no answer to full-size packets", "smaller MTU")
	undo()
	awaitHealthy(r)
	r.Lacks("w1's routes", r.Host("w1").Run("ip", "route"), "slipway-vx")
}

// dropPodAddresses has the host's port of the switch pass only packets between nodes' addresses, as a cloud's does.
func dropPodAddresses(h rig.Host) {
	h.Run("nft", fmt.Sprintf(`add table netdev cloud; add chain netdev cloud in { type filter hook ingress device eth0 priority 0; };
		add rule netdev cloud in ip saddr %s drop; add rule netdev cloud in ip daddr %[1]s drop`, podRange))
}

func podMTU(r *rig.Rig, pod string) string {
	r.Helper()
	return strings.TrimSpace(r.Kube().Run("exec", pod, "--", "/workload", "cat", "/sys/class/net/eth0/mtu"))
}

func testDroppingSubnet(r *rig.Rig) {
	rig.Equal(r, "the MTU before", podMTU(r, "near"), "1500")
	for _, h := range r.Hosts() {
		h.Run("sysctl", "--write", "net.ipv4.conf.all.rp_filter=1")
		dropPodAddresses(h)
	}
	expectTraffic(r)
	rig.Equal(r, "the MTU of a pod that was running", podMTU(r, "near"), "1450")
	large := podURL(r, "far") + "/" + strings.Repeat("x", 5000)
	rig.Equal(r, "the answer to several full packets", r.Kube().Run("exec", "near", "--", "/workload", "get", large), "far\n")

	// The choice stands when direct routes work again, and when the daemon starts anew.
	for _, h := range r.Hosts() {
		h.Run("nft", "delete table netdev cloud")
		h.Run("systemctl", "restart", "slipway-pod-network")
	}
	expectTraffic(r)
	for _, h := range r.Hosts() {
		rig.Equal(r, "the routes into the tunnel on "+h.Name, strings.Count(h.Run("ip", "route", "show", "proto", "173"), "slipway-vx"), 2)
		rig.Equal(r, "the routes that "+h.Name+" has ever replaced", strings.Count(h.Run("journalctl", "--unit=slipway-pod-network"), "route deleted"), 2)
	}
}

func expectNoNetworkLeft(r *rig.Rig, h rig.Host) {
	r.Helper()
	left := h.Run("sh", "-c", "ip link; ip route; nft list ruleset; ls /run /run/sysctl.d /opt/cni/bin; iptables-legacy-save; true")
	r.Lacks("the network of "+h.Name, strings.ReplaceAll(left, "slipway.lock", ""), "lipway", "kube-proxy", "KUBE-", "CNI-", "cni_hostport", "10.244.")
}

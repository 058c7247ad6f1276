//go:build e2e && long

package e2e

import (
	"fmt"
	"net"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

// rackAddresses are a host's on the control plane's subnets, or for a worker on those of another rack.
func rackAddresses(h rig.Host) (v4, v6 string) {
	last := strings.TrimPrefix(path.Ext(h.Address), ".")
	if strings.HasPrefix(h.Name, "w") {
		return "172.32.0." + last, "fd32::" + last
	}
	return h.Address, "fd30::" + last
}

// routeRacks makes spare1 the router between two racks. It knows nothing of pods' ranges.
func routeRacks(r *rig.Rig) {
	router := r.Host("spare1")
	via4, via6 := rackAddresses(router)
	otherRack := func(v4, v6 string) []string {
		return []string{"ip link add eth1 up mtu 1400 link eth0 type macvlan", "ip address add " + v4 + "/24 dev eth1", "ip address add " + v6 + "/64 dev eth1 nodad"}
	}
	// The racks share a wire, on which no interface may answer for another.
	quiet := "sysctl --write net.ipv4.conf.all.arp_ignore=1"
	router.AtEveryBoot(append(otherRack("172.32.0.1", "fd32::1"), quiet, "ip address add "+via6+"/64 dev eth0 nodad",
		"sysctl --write net.ipv4.ip_forward=1 net.ipv6.conf.all.forwarding=1")...)
	worker := r.Host("w1")
	commands := append(otherRack(rackAddresses(worker)), quiet, "ip route add fd30::/64 via fd32::1")
	for _, h := range r.ControlPlanes() {
		_, v6 := rackAddresses(h)
		h.AtEveryBoot("ip address add "+v6+"/64 dev eth0 nodad", "ip route add 172.32.0.0/24 via "+via4, "ip route add fd32::/64 via "+via6)
		commands = append(commands, "ip route add "+h.Address+" via 172.32.0.1")
	}
	worker.AtEveryBoot(commands...)
}

// TestLongNetworks has a dual-stack cluster in two routed racks, with a virtual address.
func TestLongNetworks(t *testing.T) {
	const virtual = "172.30.0.200"
	r := rig.Up(t, rig.Size{ControlPlanes: 3, Workers: 1, Spares: 1})
	routeRacks(r)
	r.Edit(func(f *rig.File) {
		f.Network.NodeCIDRMaskSizeIPv4 = 26
		for _, h := range append(r.ControlPlanes(), r.Workers()...) {
			v4, v6 := rackAddresses(h)
			f.Node(h).Address = rig.Address(v6 + "," + v4)
		}
	})
	r.Stage("pods across subnets", func(r *rig.Rig) {
		router := r.Host("spare1")
		router.Run("nft", "add table inet wall; add chain inet wall through { type filter hook forward priority 0; }; add rule inet wall through udp dport 4789 drop")
		r.Apply().Exits(rig.Refused, ":4789 from w1: no answer", "Open UDP port 4789")
		router.Run("nft", "delete table inet wall")
		r.ApplyAsPlanned()
		expectRacksJoined(r, 2, 1400-50)
		r.Contains("w1's ranges", r.Kube().Run("get", "node", "w1", "--output=jsonpath={.spec.podCIDRs}"), `/26","fd00:10:244:`)
		routes := r.Host("cp1").Run("ip", "route", "show", "proto", "173")
		r.Contains("cp1's routes", routes, "via "+r.Host("cp2").Address+" dev eth0", "dev slipway-vx")
	})
	r.Case("a policy holds in both families", testDualStackPolicy)
	r.Stage("a virtual address is added", func(r *rig.Rig) {
		r.Edit(func(f *rig.File) { f.API.VirtualIP = "172.32.0.200" })
		r.Slipway("check").Exits(rig.Refused, "cp1 is not on the subnet of api.virtualIP", "cp3 is not")
		r.Edit(func(f *rig.File) { f.API.VirtualIP = virtual })
		r.ApplyAsPlanned()
		r.Slipway("plan", "--exit-code").OK()
		other := r.Elsewhere()
		other.Edit(func(f *rig.File) { f.API.ExternalURL = "" })
		other.Slipway("kubeconfig").Exits(rig.Done, "server: https://"+virtual+":6443")
	})
	r.Stage("it moves from a host that stops", func(r *rig.Rig) { expectMove(r, virtual, rig.Host.Stop, rig.Host.Start) })
	r.Stage("a host that is cut off drops it", func(r *rig.Rig) {
		expectMove(r, virtual, rig.Host.Cut, func(h rig.Host) {
			r.Lacks("the addresses of the host that is cut off", h.Run("ip", "address"), virtual)
			h.Heal()
		})
	})
	r.Case("it is removed", func(r *rig.Rig) {
		r.Edit(func(f *rig.File) { f.API.VirtualIP = "" })
		r.Apply().OK()
		for _, h := range r.ControlPlanes() {
			r.Lacks(h.Name, h.Run("ip", "address")+h.Run("ls", "/etc/slipway", "/etc/systemd/system", pkiDir), virtual, "virtual-ip")
		}
	})
	r.Case("destroy", func(r *rig.Rig) {
		r.Slipway("destroy", r.File().Name, "--yes").OK()
		r.Lacks("w1", r.Host("w1").Run("ip", "link")+r.Host("w1").Run("nft", "list", "tables"), "slipway", "kube-proxy")
	})
}

// TestLongIPv6 has the same racks and a virtual address, with no IPv4 in the cluster.
func TestLongIPv6(t *testing.T) {
	const virtual = "fd30::200"
	r := rig.Up(t, rig.Size{ControlPlanes: 2, Workers: 1, Spares: 1})
	routeRacks(r)
	r.Edit(func(f *rig.File) {
		f.API.VirtualIP = virtual
		for _, h := range append(r.ControlPlanes(), r.Workers()...) {
			_, v6 := rackAddresses(h)
			f.Node(h).Address = rig.Address(v6)
		}
	})
	r.Stage("install", func(r *rig.Rig) {
		r.ApplyAsPlanned()
		r.Slipway("plan", "--exit-code").OK()
		expectRacksJoined(r, 1, 1400-70)
	})
	r.Case("the virtual address is handed over", func(r *rig.Rig) {
		unit := func(verb string) func(rig.Host) {
			return func(h rig.Host) { h.Run("systemctl", verb, "slipway-virtual-ip") }
		}
		expectMove(r, virtual, unit("stop"), unit("start"))
	})
}

// expectRacksJoined has pods and hosts reach pods in the other rack, at each of their addresses.
func expectRacksJoined(r *rig.Rig, families, mtu int) {
	kube, cp, w := r.Kube(), r.Host("cp1"), r.Host("w1")
	kube.Serve("here", cp, tolerateAll)
	kube.Serve("there", w)
	kube.AwaitReach("here", "there")
	kube.AwaitReach("there", "here")
	addresses := func(pod string) []string {
		return strings.Fields(kube.Run("get", "pod", pod, "--output=jsonpath={.status.podIPs[*].ip}"))
	}
	sources, targets := addresses("here"), addresses("there")
	rig.Equal(r, "the pods' families", []int{len(sources), len(targets)}, []int{families, families})
	for i, target := range targets {
		// It takes several full packets.
		url := "http://" + net.JoinHostPort(target, "8080") + "/" + strings.Repeat("x", 5000)
		rig.Equal(r, "the answer to a pod", kube.Run("exec", "here", "--", "/workload", "get", url), "there\n")
		rig.Equal(r, "the answer to a host", cp.Curl(url).Body, "there\n")
		r.Contains("the pod's log", kube.Run("logs", "there"), "from "+strings.TrimSuffix(net.JoinHostPort(sources[i], "0"), "0"))
	}
	rig.Equal(r, "the pod's MTU", kube.Run("exec", "there", "--", "/workload", "cat", "/sys/class/net/eth0/mtu"), fmt.Sprintln(mtu))
}

func testDualStackPolicy(r *rig.Rig) {
	kube := r.Kube()
	addresses := func(pod string) []string {
		return strings.Fields(kube.Run("get", "pod", pod, "--output=jsonpath={.status.podIPs[*].ip}"))
	}
	sources, targets := addresses("here"), addresses("there")
	for open, bits := range []string{"/32", "/128"} {
		applyPolicy(r, "there", fmt.Sprintf(`{podSelector: {matchLabels: {app: there}}, ingress: [{from: [{ipBlock: {cidr: %q}}]}]}`, sources[open]+bits))
		for i, target := range targets {
			awaitAnswer(r, "here", "http://"+net.JoinHostPort(target, "8080"), i == open)
		}
	}
	kube.Run("delete", "networkpolicy", "there")
}

// expectMove does something to the holder of the virtual address, and has a client outside the cluster find the next.
func expectMove(r *rig.Rig, virtual string, harm, repair func(rig.Host)) {
	client, url := r.Host("spare1"), "https://"+net.JoinHostPort(virtual, "6443")+"/api/v1/namespaces/default"
	options := append(r.Kube().CurlOptions(client), "--max-time", "1")
	holder := func(among []rig.Host) (found rig.Host) {
		r.Eventually("one host to serve at "+virtual, func() error {
			holders := slices.DeleteFunc(slices.Clone(among), func(h rig.Host) bool { return !strings.Contains(h.Run("ip", "address"), virtual+"/") })
			if len(holders) > 1 {
				r.Fatalf("%v all have %s", hostNames(holders), virtual)
			}
			if answer := client.Curl(url, options...); len(holders) == 0 || answer.Status != 200 {
				return fmt.Errorf("%d have it, and the answer is %+v", len(holders), answer)
			}
			found = holders[0]
			return nil
		})
		return found
	}
	first := holder(r.ControlPlanes())
	harm(first)
	began := time.Now()
	next := holder(slices.DeleteFunc(r.ControlPlanes(), func(h rig.Host) bool { return h.Name == first.Name }))
	r.Logf("%s answered %s after %s had gone", next.Name, time.Since(began).Round(100*time.Millisecond), first.Name)
	repair(first)
	awaitHealthy(r)
	holder(r.ControlPlanes())
}

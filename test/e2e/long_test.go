//go:build e2e && long

package e2e

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

// TestLongMembership takes a control plane from one node to three, five, three
// and one, which is none of those that it began with, and through faults on the way.
func TestLongMembership(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 1, Spares: 4})
	setRole := func(r *rig.Rig, role string, names ...string) {
		r.Edit(func(f *rig.File) {
			for _, name := range names {
				f.Node(r.Host(name)).Role = role
			}
		})
	}
	expectVoters := func(r *rig.Rig, names ...string) {
		r.Helper()
		rig.Equal(r, "the voters", etcdVoters(r, r.Host(names[0])), names)
		r.Kube().Run("get", "secret", "kept")
	}
	r.Stage("one", func(r *rig.Rig) {
		addSpares(r, "worker", "spare3")
		r.Apply().OK()
		r.Kube().Run("create", "secret", "generic", "kept", "--from-literal=key=value")
		r.Slipway("remove", "--yes", "cp1").Exits(rig.Refused, "only member")
		r.Edit(func(f *rig.File) { f.Components.Etcd.Args = map[string]rig.Arg{"snapshot-count": {"9000"}} })
		r.Apply().Exits(rig.Refused, "--allow outage")
		r.ApplyAsPlanned("--allow=outage")
		rig.Equal(r, "etcd's flag", r.Host("cp1").Process("etcd").Flag("snapshot-count"), []string{"9000"})
	})
	r.Stage("the CA bundle and the API's names change", testTrustAndNames)
	r.Stage("three", func(r *rig.Rig) {
		addSpares(r, asControlPlane, "spare1", "spare2")
		r.KillApply(func(e rig.Event) bool {
			return e.Kind == "waiting" && e.Component == "etcd" && strings.Contains(e.Message, "peer port")
		})
		r.Apply().OK()
		expectVoters(r, "cp1", "spare1", "spare2")
	})
	r.Stage("the power fails during a swap", testPowerLossInSwap)
	r.Stage("an API server that hangs is restarted", testHungAPIServer)
	r.Stage("addresses change", testNewAddresses)
	r.Stage("five", func(r *rig.Rig) {
		setRole(r, asControlPlane, "spare3")
		addSpares(r, asControlPlane, "spare4")
		r.ApplyAsPlanned()
		expectVoters(r, "cp1", "spare1", "spare2", "spare3", "spare4")
	})
	r.Stage("three again", func(r *rig.Rig) {
		setRole(r, "worker", "cp1", "spare1")
		r.ApplyAsPlanned()
		expectVoters(r, "spare2", "spare3", "spare4")
		rig.Equal(r, "whether a worker has a CA key", r.Host("cp1").Exists(pkiDir+"/ca.key"), false)
	})
	r.Stage("all hosts lose power", func(r *rig.Rig) {
		for _, h := range r.Hosts() {
			h.Stop()
		}
		for _, h := range r.Hosts() {
			h.Start()
		}
		awaitHealthy(r)
	})
	r.Stage("one again", func(r *rig.Rig) {
		r.Host("spare2").Stop()
		r.Eventually("the others to serve", func() error { return r.Kube().Try("get", "--raw=/readyz").Err() })
		r.Slipway("remove", "--yes", "spare2").Exits(rig.Done)
		r.Slipway("remove", "--yes", "spare3").Exits(rig.Done)
		r.Apply().OK()
		expectVoters(r, "spare4")
		r.Slipway("history").Exits(rig.Done, "apply --allow=outage", "remove spare3")
	})
	r.Case("a blank control-plane host never starts a second cluster", func(r *rig.Rig) {
		r.Host("spare4").Stop()
		// The file still lists spare3, which its removal left blank.
		r.Apply().Exits(rig.Refused, "keys are on no control-plane host", "restore")
		r.Host("cp1").Stop()
		r.Host("spare1").Stop()
		r.Apply().Exits(rig.Refused, "until every host can be reached")
		rig.Equal(r, "whether it got a CA", r.Host("spare3").Exists(caCert), false)
	})
}

func testTrustAndNames(r *rig.Rig) {
	const name = "api.slipway.test"
	cp1, worker := r.Host("cp1"), r.Host("spare3")
	for _, server := range []rig.Host{cp1, worker} {
		// Each bundle has one server's certificate, and the second replaces the first.
		startTLSServer(r, server)
		r.Edit(func(f *rig.File) { f.Trust.CABundle = extraCA })
		r.ApplyAsPlanned("--allow=outage")
	}
	expectTrust(r, worker, worker, true)
	expectTrust(r, cp1, worker, false)

	r.Edit(func(f *rig.File) {
		f.Trust, f.API.ExtraNames, f.API.Endpoint = rig.Trust{}, []string{name}, cp1.Address+":6443"
	})
	r.ApplyAsPlanned("--allow=outage")
	rig.Equal(r, "the answer under the new name", cp1.Curl("https://"+name+":6443/readyz", "--cacert", caCert, "--resolve", name+":6443:127.0.0.1").Body, "ok")
	r.Contains("kube-proxy's kubeconfig", worker.Read(worker.Process("kube-proxy").Path("/var/lib/kube-proxy/kubeconfig.conf")), cp1.Address)
	r.Edit(func(f *rig.File) { f.API.Endpoint = "" })
	r.ApplyAsPlanned("--allow=outage")
	r.Lacks("kube-proxy's kubeconfig", worker.Read(worker.Process("kube-proxy").Path("/var/lib/kube-proxy/kubeconfig.conf")), cp1.Address)
}

func testPowerLossInSwap(r *rig.Rig) {
	edited := r.Elsewhere()
	edited.Edit(func(f *rig.File) { f.Components.Etcd.Args = map[string]rig.Arg{"snapshot-count": {"8000"}} })
	h := r.Host(edited.KillApply(func(e rig.Event) bool { return e.Kind == "waiting" && e.Message == "stopping kube-apiserver" }).Node)
	h.Stop() // the old manifest is out, and the new one is not yet proved
	h.Start()
	r.Eventually("the host to serve again, with no command run", func() error {
		if answer := h.Curl("https://127.0.0.1:6443/readyz", "--cacert", caCert); answer.Body != "ok" {
			return fmt.Errorf("it answers %+v", answer)
		}
		return nil
	})
	rig.Equal(r, "etcd's flag", h.Process("etcd").Flag("snapshot-count"), []string{"9000"})
	rig.Equal(r, "restarts", rig.Batches(r.Apply("--output=json").Exits(rig.Done).Events(), "restart:"), nil)
}

func testHungAPIServer(r *rig.Rig) {
	h := r.Host("cp1")
	hung := h.Process("kube-apiserver").PID
	h.Run("kill", "-STOP", strconv.Itoa(hung))
	r.Apply().Exits(rig.Done, "restart if it stays unready")
	if h.Process("kube-apiserver").PID == hung {
		r.Error("the API server was not restarted")
	}
}

func testNewAddresses(r *rig.Rig) {
	moved := map[string]string{}
	original := r.File()
	r.Edit(func(f *rig.File) {
		for _, name := range []string{"spare1", "spare3"} {
			h := r.Host(name)
			octets := netip.MustParseAddr(h.Address).As4()
			octets[3] += 100
			moved[name] = netip.AddrFrom4(octets).String()
			h.Run("ip", "address", "add", moved[name]+"/24", "dev", "eth0")
			f.Node(h).Address = rig.Address(moved[name])
		}
	})
	r.Apply().OK()
	r.Contains("etcd's members", r.Host("cp1").Etcdctl("member", "list").OK(), "https://"+moved["spare1"]+":2380")
	for name, address := range moved {
		r.Contains("the Node "+name, r.Kube().Run("get", "node", name, "--output=jsonpath={.status.addresses}"), address)
	}
	awaitHealthy(r) // kube-proxy restarts itself when its node's address changes
	r.Save(original)
	r.Apply().OK()
	awaitHealthy(r)
}

// TestLongLiveCluster has the write probe on w2 for as long as no host is lost.
func TestLongLiveCluster(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 3, Workers: 2, Spares: 1})
	r.Stage("install", func(r *rig.Rig) {
		r.Apply().OK()
		r.Kube().StartProbe(r.Host("w2"))
	})
	r.Case("restart", testRestart)
	r.Stage("a control-plane node comes and goes", testGrowAndShrink)
	r.Stage("a lost control-plane host returns blank", testLostMember)
	r.Stage("a dead worker is removed", testDeadWorker)
}

// TestLongBatches rolls a kubelet setting over eight workers in two zones.
func TestLongBatches(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 1, Workers: 8})
	r.Edit(func(f *rig.File) {
		f.Rollout.MaxUnavailable, f.Groups = "25%", map[string]rig.Settings{"workers": {}}
		for i, h := range r.Workers() {
			f.Node(h).Zone, f.Node(h).Groups = []string{"a", "b"}[i/4], []string{"workers"}
		}
	})
	r.Apply().OK()
	setKubelet := func(kubelet rig.Kubelet) {
		r.Edit(func(f *rig.File) { f.Groups["workers"] = rig.Settings{Components: rig.Components{Kubelet: kubelet}} })
	}
	setKubelet(rig.Kubelet{Config: rig.KubeletConfig{MaxPods: 50}})
	rig.Equal(r, "batches", rig.Batches(r.ApplyAsPlanned(), "restart"), [][]string{{"w1"}, {"w2", "w3"}, {"w4"}, {"w5", "w6"}, {"w7", "w8"}})

	setKubelet(rig.Kubelet{Component: rig.Component{Args: map[string]rig.Arg{"no-such-flag": {"1"}}}})
	failed := r.Apply("--output=json").Exits(rig.Failed, "unknown flag: --no-such-flag", "reverted")
	rig.Equal(r, "the hosts that a bad flag reached", slices.Concat(rig.Batches(failed.Events(), "restart")...), []string{"w1"})
	rig.Equal(r, "maxPods on the host that was reverted", liveKubeletConfig(r, "w1").MaxPods, 50)
}

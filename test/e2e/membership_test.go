//go:build e2e

package e2e

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

const asControlPlane = "control-plane"

func nodeNames(r *rig.Rig) []string {
	r.Helper()
	var names []string
	for _, node := range rig.Get[corev1.NodeList](r.Kube(), "nodes").Items {
		names = append(names, node.Name)
	}
	return names
}

// addSpares lists more of the lab's spare hosts.
func addSpares(r *rig.Rig, role string, names ...string) {
	r.Helper()
	r.Edit(func(f *rig.File) {
		for _, node := range r.Spares() {
			if node.Role = role; slices.Contains(names, node.Name) {
				f.Nodes = append(f.Nodes, node)
			}
		}
	})
}

func testGrowAndShrink(r *rig.Rig) {
	kube, cp1, spare := r.Kube(), r.Host("cp1"), r.Host("spare1")
	three := []string{"cp1", "cp2", "cp3"}
	addSpares(r, asControlPlane, "spare1")
	spare.Run("iptables", "-A", "INPUT", "-p", "tcp", "--dport", "2380", "-j", "DROP")
	before := pids(nodes(r)...)
	r.Apply().Exits(rig.Refused, "spare1 cannot be reached at "+spare.Address+":2380 from cp1, cp2, cp3")
	waived := r.Elsewhere()
	waived.Edit(func(f *rig.File) { f.Preflight.Waive = []string{"ports-blocked"} })
	kube.WithoutFailedWrite(cp1, func() {
		waived.Apply().Exits(rig.Failed, "cannot connect to its peer port 2380")
		r.Lacks("etcd's members after a failed join", cp1.Etcdctl("member", "list").OK(), spare.Address)

		spare.Run("iptables", "-D", "INPUT", "-p", "tcp", "--dport", "2380", "-j", "DROP")
		r.ApplyAsPlanned()
		rig.Equal(r, "the voters", etcdVoters(r, cp1), append(three, "spare1"))
		rig.Equal(r, "processes on the other hosts", pids(nodes(r)...), before)

		r.Slipway("remove", "--yes", "nobody").Exits(rig.Failed, `no node is known as "nobody"`)
		r.Slipway("remove", "--yes", spare.Address).Exits(rig.Done, "Removed")
	})
	rig.Equal(r, "the voters after the removal", etcdVoters(r, cp1), three)
	rig.Equal(r, "Nodes", nodeNames(r), hostNames(nodes(r)))
	r.Lacks("the kubernetes Service", kube.Run("get", "endpointslice", "kubernetes", "--output=yaml"), spare.Address)
	for _, h := range nodes(r) {
		r.Lacks("the balancer on "+h.Name, h.Curl("http://127.0.0.1:7446/backends").Body, spare.Address)
	}
	rig.Equal(r, "processes on the removed host", pids(spare)["spare1"], nil)
	rig.Equal(r, "whether it still has a CA key", spare.Exists(pkiDir+"/ca.key"), false)

	r.Apply().Exits(rig.Done, "spare1 was removed and stays out")
	rig.Equal(r, "Nodes after an apply of a file that lists it", nodeNames(r), hostNames(nodes(r)))
	kube.StopProbe()

	r.Edit(func(f *rig.File) {
		f.Node(spare).Role, f.Node(spare).Taints = "worker", []corev1.Taint{{Key: "new", Effect: corev1.TaintEffectNoSchedule}}
	})
	before = pids(nodes(r)...)
	r.ApplyAsPlanned("--rejoin=spare1")
	rig.Equal(r, "Nodes after the rejoin", nodeNames(r), hostNames(r.Hosts()))
	rig.Equal(r, "the taints that it registered with", spare.Process("kubelet").Flag("register-with-taints"), []string{"new=:NoSchedule"})
	rig.Equal(r, "processes on the other hosts", pids(nodes(r)...), before)
}

func testLostMember(r *rig.Rig) {
	cp1, cp2, cp3 := r.Host("cp1"), r.Host("cp2"), r.Host("cp3")
	ca := cp1.Read(caCert)
	cp3.Stop()
	r.Eventually("the others to serve", func() error { return r.Kube().Try("get", "--raw=/readyz").Err() })
	before := []int{cp1.Process("etcd").PID, cp2.Process("etcd").PID}
	edited := r.Elsewhere()
	edited.Edit(func(f *rig.File) { f.Components.Etcd.Args = map[string]rig.Arg{"snapshot-count": {"7000"}} })
	edited.Apply().Exits(rig.Refused, "1 of 3 members serving", "cp3 cannot be reached")
	r.Slipway("restart", "etcd", "--yes").Exits(rig.Refused, "1 of 3 members serving")
	r.Slipway("remove", "--yes", "cp2").Exits(rig.Refused, "1 of 2 members serving")

	cp3.Wipe()
	r.ApplyAsPlanned()
	rig.Equal(r, "the voters", etcdVoters(r, cp3), []string{"cp1", "cp2", "cp3"})
	rig.Equal(r, "the CA on the host that came back", cp3.Read(caCert), ca)
	rig.Equal(r, "the PIDs of the other members", []int{cp1.Process("etcd").PID, cp2.Process("etcd").PID}, before)
}

func testDeadWorker(r *rig.Rig) {
	spare, w2 := r.Host("spare1"), r.Host("w2")
	wrong := r.Elsewhere()
	wrong.Edit(func(f *rig.File) { f.SSH.User = "nobody" })
	before := pids(r.Hosts()...)
	expectAdvice(wrong, "login-failed", "accepted no key", "Correct the login")
	renamed := r.Elsewhere()
	renamed.Edit(func(f *rig.File) { f.Node(w2).Name = "other" })
	renamed.Slipway("remove", "--yes", "other").Exits(rig.Refused, "the name of node w2 cannot change")
	rig.Equal(r, "processes after the refusals", pids(r.Hosts()...), before)

	// A deleted line removes nothing, and the node can still be removed by name.
	r.Edit(func(f *rig.File) { f.Delete(spare) })
	r.Apply().Exits(rig.Done, "spare1 is in the cluster and not in the file")
	rig.Equal(r, "Nodes", nodeNames(r), hostNames(r.Hosts()))
	guardPod(r, "stays", spare)
	held := func(e rig.Event) bool { return e.Kind == "waiting" && strings.Contains(e.Message, "default/stays") }
	blocked := r.Kill(held, "remove", "spare1", prunePods)
	r.Contains("what a drain says while it waits", blocked.Message, "keep-one")
	r.Kube().Run("delete", "poddisruptionbudget", "keep-one")
	removal := r.Slipway("remove", "--yes", "spare1", prunePods, "--output=json").Exits(rig.Done)
	rig.Equal(r, "drains", drained(removal.Events()), []string{"spare1"})
	rig.Equal(r, "the volume", spare.Read(guardedVolume+"/data"), "precious")
	rig.Equal(r, "processes on the unlisted host", pids(spare)["spare1"], nil)

	// A host that hangs, unlike one that is off, leaves the connection open.
	w2.Run("systemctl", "kill", "--signal=STOP", "ssh")
	r.Slipway("status").Exits(rig.Attention, "w2 is skipped, since it is unreachable", "no answer within 10s")
	w2.Stop()
	r.Edit(func(f *rig.File) { f.Components.KubeProxy.Args = map[string]rig.Arg{"v": {"1"}} })
	r.Apply().Exits(rig.Failed, "w2 is skipped, since it is unreachable")
	for _, h := range append(r.ControlPlanes(), r.Host("w1")) {
		rig.Equal(r, "kube-proxy's flag on "+h.Name, h.Process("kube-proxy").Flag("v"), []string{"1"})
	}
	r.Slipway("remove", "--yes", "w2").Exits(rig.Done, "w2 cannot be cleaned")
	rig.Equal(r, "Nodes after both removals", nodeNames(r), []string{"cp1", "cp2", "cp3", "w1"})
	r.Apply().Exits(rig.Done)

	w2.Start()
	r.Slipway("remove", "--yes", "w2").Exits(rig.Done)
	rig.Equal(r, "processes on a removed host that came back", pids(w2)["w2"], nil)
	rig.Equal(r, "Nodes after it was cleaned", nodeNames(r), []string{"cp1", "cp2", "cp3", "w1"})
}

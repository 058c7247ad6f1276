//go:build e2e && long

package e2e

import (
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

const (
	handEdited = "max-requests-inflight"
	stubZone   = "corp.slipway.test:53 {\n    forward . 127.0.0.1:5353\n}\n"
)

// TestLongAdopt takes over a cluster that kubeadm built, and upgrades it.
func TestLongAdopt(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 3, Workers: 2, Spares: 1})
	var theirs rig.Kube
	r.Stage("kubeadm builds a cluster, and people edit it", func(r *rig.Rig) {
		theirs = r.BuildWithKubeadm(rig.Previous, r.Host("spare1"))
		editKubeadmCluster(r, theirs)
	})
	r.Case("apply refuses it", func(r *rig.Rig) {
		setVersion(r, rig.Previous)
		r.Apply().Exits(rig.Refused, "cp1 belongs to kubeadm", "w2 belongs to kubeadm", "--adopt")
		r.Apply("--adopt").Exits(rig.Refused, "cluster-cidr")
	})
	r.Case("a missing CA key is refused", func(r *rig.Rig) {
		cp2 := r.Host("cp2")
		cp2.Run("mv", pkiDir+"/etcd/ca.key", "/root/ca.key")
		defer cp2.Run("mv", "/root/ca.key", pkiDir+"/etcd/ca.key")
		for _, through := range []string{"cp1", "cp2"} {
			r.Adopt(r.Host(through), "--file=-").Exits(rig.Refused, "etcd/ca.key is missing")
		}
		r.Adopt(r.Host("w1"), "--file=-").Exits(rig.Refused, "no control-plane host")
	})
	r.Stage("adopt describes it, and changes nothing", testDescribe)
	r.Case("a file that would lose something is refused", func(r *rig.Rig) {
		for want, edit := range map[string]func(*rig.File){
			"--" + handEdited:                    func(f *rig.File) { delete(f.Components.APIServer.Args, handEdited) },
			"k8s.slipway.test in api.extraNames": func(f *rig.File) { f.API.ExtraNames = nil },
			"w2 is not in the file":              func(f *rig.File) { f.Delete(r.Host("w2")) },
			"pod network of its own":             func(f *rig.File) { f.Network.CNI = "" },
			"runs Kubernetes " + rig.Previous:    func(f *rig.File) { f.Kubernetes = rig.Kubernetes },
		} {
			other := r.Elsewhere()
			other.Edit(edit)
			other.Apply("--adopt").Exits(rig.Refused, want)
		}
	})
	r.Stage("apply --adopt takes it over", func(r *rig.Rig) { testTakeOver(r, theirs.In(r)) })
	r.Case("each member was saved first", func(r *rig.Rig) {
		for _, h := range r.ControlPlanes() {
			rig.Equal(r, "whether "+h.Name+" has the snapshot", h.Exists("/var/lib/slipway/snapshots/"+rig.Previous+"-1/etcd.db"), true)
		}
	})
	r.Case("get", testGet)
	r.Case("a lost file is rebuilt", testRebuild)
	r.Stage("the upgrade keeps the hand edit", func(r *rig.Rig) {
		kube := theirs.In(r)
		setVersion(r, rig.Kubernetes)
		kube.WithoutFailedWrite(r.Host("cp1"), func() { r.ApplyAsPlanned() })
		expectVersions(r, versions{controlPlane: rig.Kubernetes, nodes: rig.Kubernetes, etcd: "3.6"})
		expectEditsKept(r, kube)
	})
	r.Case("kubeadm's encryption key is backed up and rotated", func(r *rig.Rig) {
		takeBackup(r, "backups/", ageKeyPair(r, "key.txt"))
		r.Slipway("rotate", "encryption-key", "--yes").OK()
		r.Contains("the Secret in etcd", r.Host("cp1").Etcdctl("get", "/registry/secrets/default/from-before").OK(), "k8s:enc:secretbox:v1:key2-")
		expectEditsKept(r, theirs.In(r))
	})
	r.Case("remove leaves the host's own runtime", func(r *rig.Rig) {
		w1 := r.Host("w1")
		runtime := w1.Process("containerd").PID
		r.Slipway("remove", "w1", "--yes").OK()
		w1.AwaitGone("kube-proxy")
		rig.Equal(r, "containerd's PID", w1.Process("containerd").PID, runtime)
		rig.Equal(r, "whether the kubelet's credentials are left", w1.Exists("/etc/kubernetes/kubelet.conf"), false)
	})
}

// editKubeadmCluster does what years of operation would.
func editKubeadmCluster(r *rig.Rig, kube rig.Kube) {
	kube.Run("create", "secret", "generic", "from-before", "--from-literal=key=value")
	for _, h := range r.ControlPlanes() {
		h.Write(rig.Scratch+"/edited.yaml", strings.Replace(h.Read(apiManifest), "    - kube-apiserver\n", "    - kube-apiserver\n    - --"+handEdited+"=777\n", 1))
		h.Run("mv", rig.Scratch+"/edited.yaml", apiManifest)
	}
	for _, h := range r.ControlPlanes() {
		r.Eventually("the edited API server on "+h.Name, func() error {
			if err := h.Try("pgrep", "--full", "--", "--"+handEdited+"=777").Err(); err != nil {
				return err
			}
			return h.Try("curl", "--fail", "--silent", "--insecure", "https://"+h.Address+":6443/readyz").Err()
		})
	}
	w1, w2 := r.Host("w1"), r.Host("w2")
	w1.Write("/etc/default/kubelet", `KUBELET_EXTRA_ARGS="--node-ip=`+w1.Address+` --max-pods 77"`+"\n")
	w1.Write("/var/lib/kubelet/kubeadm-flags.env", "KUBELET_KUBEADM_ARGS=--container-runtime-endpoint=unix://"+rig.OwnSocket+"\n")
	w1.Run("systemctl", "restart", "kubelet")
	w2.Write("/var/lib/kubelet/kubeadm-flags.env", "")
	kube.Run("label", "node", "w1", "disk=ssd", "someone.example/theirs=1")

	system := func(args ...string) string { return kube.Run(append(args, "--namespace=kube-system")...) }
	shared := system("get", "configmap", "kubelet-config", "--output=jsonpath={.data.kubelet}")
	for minor, maxPods := range map[string]string{"21": "21", "23": "23", "99": "99"} {
		system("create", "configmap", "kubelet-config-1."+minor, "--from-literal=kubelet="+shared+"maxPods: "+maxPods+"\n")
	}
	system("delete", "configmap/kubelet-config", "role/kubeadm:kubelet-config", "rolebinding/kubeadm:kubelet-config")
	r.WriteJSON("corefile.json", corev1.ConfigMap{Data: map[string]string{"Corefile": system("get", "configmap", "coredns", "--output=jsonpath={.data.Corefile}") + stubZone}})
	system("patch", "configmap", "coredns", "--patch-file=corefile.json")
	kube.Replicate(app)
	kube.StartProbe(w2)
	r.Eventually("the control plane to be whole", func() error {
		return kube.Try("wait", "--namespace=kube-system", "--for=condition=Ready", "pods", "--all", "--timeout=10s").Err()
	})
}

func testDescribe(r *rig.Rig) {
	r.NoError(os.Remove(r.Path(rig.ClusterFile)))
	unwatched := append([]string{"/opt/slipway", "/var/log"}, rig.ClusterData...)
	before := r.Snapshots(unwatched...)
	res := r.Adopt(r.Host("cp1")).Exits(rig.Done, "containerd at "+rig.OwnSocket+" stays", "10-theirs.conflist stays", "another maxPods")
	r.Log(res.Output(), r.Local("cat", rig.ClusterFile).OK())
	for _, h := range r.Hosts() {
		rig.Equal(r, "what changed on "+h.Name, before[h.Name].Changes(h.Snapshot(unwatched...)), nil)
	}
	r.Adopt(r.Host("cp1")).Exits(rig.BadUsage, "never overwritten")

	f, w1 := r.File(), r.Host("w1")
	rig.Equal(r, "the name and version", []string{f.Name, f.Kubernetes}, []string{"inherited", rig.Previous})
	rig.Equal(r, "api", f.API, rig.API{Endpoint: r.Host("spare1").Address + ":6443", ExtraNames: []string{"k8s.slipway.test"}})
	rig.Equal(r, "network", f.Network, rig.Network{PodCIDRs: []string{"10.200.0.0/16"}, CNI: "none"})
	rig.Equal(r, "the API server", f.Components.APIServer, rig.Component{Args: map[string]rig.Arg{handEdited: {"777"}}})
	rig.Equal(r, "w1's flags", f.Node(w1).Components.Kubelet.Args, map[string]rig.Arg{"max-pods": {"77"}})
	rig.Equal(r, "w1's labels", f.Node(w1).Labels, map[string]string{"disk": "ssd"})
	r.Contains("the Corefile", f.DNS.Corefile, stubZone)
	r.Contains("the legacy configuration", r.Slipway("get", "kubelet-config").OK(), "maxPods: 23")
	r.Edit(func(f *rig.File) { f.API.ExternalURL = r.LabFile().API.ExternalURL })
}

func testTakeOver(r *rig.Rig, kube rig.Kube) {
	cp1 := r.Host("cp1")
	members := func() string { return cp1.Etcdctl("member", "list").OK() }
	running, ca, voters, runtime := containers(kube), cp1.Read(pkiDir+"/ca.crt"), members(), cp1.Process("containerd").PID
	r.Contains("the plan", r.Slipway("plan", "--verbose", "--adopt").Output(), "-    - --encryption-provider-config=/etc/kubernetes/enc/keys.yaml")
	firstStop := func(e rig.Event) bool { return strings.Contains(e.Component, "kube-apiserver") }
	kube.WritesFailOnlyDuring(firstStop, func() []rig.Event {
		r.KillApply(func(e rig.Event) bool { return e.Kind == "done" && e.Component == "adoption" }, "--adopt")
		r.Apply().Exits(rig.Refused, "--adopt")
		r.KillApply(func(e rig.Event) bool { return e.Kind == "done" && e.Component == "kubelet" }, "--adopt")
		return r.ApplyAsPlanned("--adopt")
	})
	rig.Equal(r, "the app's containers and the Nodes", containers(kube), running)
	rig.Equal(r, "the CA", cp1.Read(pkiDir+"/ca.crt"), ca)
	rig.Equal(r, "etcd's members", members(), voters)
	rig.Equal(r, "containerd's PID", cp1.Process("containerd").PID, runtime)
	rig.Equal(r, "what verifies kubelets", cp1.Process("kube-apiserver").Flag("kubelet-certificate-authority"), []string{pkiDir + "/ca.crt"})
	cp1.Run("grep", "--recursive", "--quiet", handEdited, "/var/lib/slipway/saved")
	expectEditsKept(r, kube)
	r.Slipway("status").Exits(rig.Done)
	r.Apply().Exits(rig.Done, "Nothing to do")

	rig.Equal(r, "whether a node may read kubelet-config",
		kube.Run("auth", "can-i", "get", "configmap/kubelet-config", "--namespace=kube-system", "--as=system:node:new", "--as-group=system:nodes"), "yes\n")
	r.Contains("cluster-info", kube.Run("get", "configmap", "cluster-info", "--namespace=kube-public", "--output=yaml"), r.Host("spare1").Address+":6443")
	r.Contains("kubeadm-config", r.Slipway("get", "kubeadm-config").OK(), "ControlPlaneKubeletLocalMode: false", handEdited, "RSA-2048", "/var/log/kubernetes/audit")

	w1 := r.Host("w1")
	w1.Stop()
	w1.Start()
	r.Eventually("w1 to come back from a power cut by itself", func() error { return w1.Try("pgrep", "--full", "^/opt/slipway/bin/kubelet").Err() })
	for _, node := range rig.Get[corev1.NodeList](kube, "nodes").Items {
		if node.Name != w1.Name { // the test's own pod network keeps no routes
			w1.Run("ip", "route", "replace", node.Spec.PodCIDR, "via", r.Host(node.Name).Address)
		}
	}
	awaitHealthy(r)
	kube.Run("rollout", "status", "deployment", app, "--timeout=3m")
}

// expectEditsKept takes a user from before the adoption.
func expectEditsKept(r *rig.Rig, kube rig.Kube) {
	r.Helper()
	for _, h := range r.ControlPlanes() {
		rig.Equal(r, "the hand-edited flag on "+h.Name, h.Process("kube-apiserver").Flag(handEdited), []string{"777"})
	}
	rig.Equal(r, "the kubelet's flag", r.Host("w1").Process("kubelet").Flag("max-pods"), []string{"77"})
	rig.Equal(r, "a Secret from before", kube.Run("get", "secret", "from-before", "--output=jsonpath={.data.key}"), "dmFsdWU=")
	r.Contains("the Corefile", kube.Run("get", "configmap", "coredns", "--namespace=kube-system", "--output=jsonpath={.data.Corefile}"), stubZone)
	r.Contains("w1's labels", kube.Run("get", "node", "w1", "--show-labels"), "disk=ssd", "someone.example/theirs=1")
	r.Eventually("a pod to reach the app by name", func() error {
		return kube.Try("exec", "daemonset/write-probe", "--", "/workload", "get", "http://"+app+".default.svc.cluster.local/").Err()
	})
}

// TestLongHandBack lets kubeadm work on a cluster of Slipway's, and then gives it the cluster.
func TestLongHandBack(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 1, Workers: 1, Spares: 1})
	r.Stage("Slipway builds a cluster", func(r *rig.Rig) {
		setVersion(r, rig.Previous)
		r.Apply().OK()
		r.Slipway("release", "--yes").Exits(rig.Refused, "api.endpoint")
		r.Edit(func(f *rig.File) { f.API.Endpoint = r.Host("cp1").Address + ":6443" })
		r.Apply("--allow=outage").OK()
		r.Kube().Run("create", "secret", "generic", "from-before", "--from-literal=key=value")
		r.Kube().Serve("first", r.Host("w1"))
		r.Host("cp1").GiveKubeadm(rig.Previous)
	})
	r.Case("kubeadm reads it", func(r *rig.Rig) {
		cp1 := r.Host("cp1")
		r.Contains("the certificates", cp1.Run("kubeadm", "certs", "check-expiration"), "apiserver-etcd-client", "front-proxy-ca")
		r.Host("w1").GiveKubeadm(rig.Kubernetes) // its health check runs the new pause image
		cp1.GiveKubeadm(rig.Kubernetes)
		defer cp1.GiveKubeadm(rig.Previous)
		res := cp1.Try("kubeadm", "upgrade", "plan", rig.Kubernetes, unavoidable)
		r.Contains("the plan", res.OK(), "kubeadm upgrade apply "+rig.Kubernetes)
		r.Lacks("its warnings", res.Stderr, "strict decoding", "unknown field")
	})
	r.Stage("a worker that kubeadm joins is adopted", func(r *rig.Rig) {
		spare := r.Host("spare1")
		spare.PrepareForKubeadm(rig.Previous)
		spare.JoinWithKubeadm(r.Host("cp1"))
		r.Edit(func(f *rig.File) { f.Nodes = append(f.Nodes, r.Spares()[0]) })
		r.Apply().Exits(rig.Refused, "spare1 belongs to kubeadm")
		r.ApplyAsPlanned("--adopt")
		r.Kube().Serve("joined", spare)
		r.Kube().AwaitReach("joined", "first")
		r.Kube().AwaitReach("first", "joined")
	})
	r.Stage("release, killed twice", func(r *rig.Rig) {
		running := containers(r.Kube())
		r.Kill(func(e rig.Event) bool { return e.Kind == "done" && strings.Contains(e.Component, "kubelet") }, "release")
		r.Kill(func(e rig.Event) bool { return e.Kind == "done" && strings.Contains(e.Message, "has begun") }, "release")
		r.Apply().Exits(rig.Refused)
		r.Slipway("release", "--yes").OK()
		expectReleased(r)
		rig.Equal(r, "the containers and the Nodes", containers(r.Host("cp1").Admin()), running)
		r.Slipway("release", "--yes").Exits(rig.Done, "Nothing to do")
		r.Apply().Exits(rig.Refused, "belongs to kubeadm")
	})
	r.Stage("it is adopted again", func(r *rig.Rig) {
		kube := r.Host("cp1").Admin()
		running := containers(kube)
		r.NoError(os.Remove(r.Path(rig.ClusterFile)))
		r.Log(r.Adopt(r.Host("cp1")).OK(), r.Local("cat", rig.ClusterFile).OK())
		r.ApplyAsPlanned("--adopt", "--allow=outage")
		rig.Equal(r, "the containers and the Nodes", containers(kube), running)
		r.Host("cp1").Run("test", "-s", "/var/lib/slipway/snapshots/"+rig.Previous+"-1/etcd.db")
		r.Slipway("status").Exits(rig.Done)
		r.Slipway("release", "--yes").Exits(rig.Done, "stops renewing", "scheduler.crt")
		expectReleased(r)
	})
	r.Stage("kubeadm upgrades it", func(r *rig.Rig) {
		cp1 := r.Host("cp1")
		for _, h := range r.Hosts() {
			h.GiveKubeadm(rig.Kubernetes)
		}
		// kubeadm cannot migrate a CoreDNS that is newer than itself, as the lab's is.
		cp1.Run("kubeadm", "upgrade", "apply", rig.Kubernetes, "--yes", unavoidable, "--skip-phases=addon/coredns")
		r.Host("w1").Run("kubeadm", "upgrade", "node", "--skip-phases=preflight")
		r.Contains("the API server", runningVersion(cp1, "kube-apiserver", "/usr/local/bin/kube-apiserver"), rig.Kubernetes)
		for _, h := range r.Hosts() {
			h.Stop()
			h.Start()
		}
		kube := cp1.Admin()
		kube.AwaitReach("joined", "first")
		rig.Equal(r, "a Secret from before", kube.Run("get", "secret", "from-before", "--output=jsonpath={.data.key}"), "dmFsdWU=")
	})
}

// unavoidable are kubeadm's checks that the lab cannot pass: its kernel has no config to
// read, its CoreDNS is newer than kubeadm, and it has no registry.
const unavoidable = "--ignore-preflight-errors=SystemVerification,CoreDNSUnsupportedPlugins,CoreDNSMigration,ImagePull"

func expectReleased(r *rig.Rig) {
	r.Helper()
	endpoint := "server: https://" + r.Host("cp1").Address + ":6443"
	r.Contains("admin.conf", r.Host("cp1").Read("/etc/kubernetes/admin.conf"), endpoint)
	for _, h := range r.Hosts() {
		h.AwaitGone("slipway-node balancer")
		h.Run("openssl", "x509", "-in", "/var/lib/kubelet/pki/kubelet.crt", "-noout", "-checkend", "100000000") // three years
		r.Contains("kubelet.conf on "+h.Name, h.Read("/etc/kubernetes/kubelet.conf"), endpoint)
		rig.Equal(r, "whether "+h.Name+" has records, or the balancer's unit",
			h.Exists("/var/lib/slipway") || h.Exists("/etc/systemd/system/slipway-balancer.service"), false)
	}
	r.Host("cp1").Admin().AwaitReach("joined", "first")
}

// TestLongOwnNetwork installs a cluster whose pod network comes afterwards.
func TestLongOwnNetwork(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 1})
	cp1 := r.Host("cp1")
	r.Edit(func(f *rig.File) { f.Network.CNI = "none" })
	r.Apply().Exits(rig.Done, "cp1 is not Ready until it has a pod network")

	// A pod network's installer brings its own copies of the plugins.
	cp1.Run("cp", "/opt/cni/bin/bridge", rig.Scratch+"-bridge")
	cp1.Run("mv", rig.Scratch+"-bridge", "/opt/cni/bin/bridge")
	cp1.AddPodNetwork("10.244.0.0/24")
	r.Kube().Serve("first", cp1)
	r.Kube().AwaitReach("first", "first")
	r.Apply().Exits(rig.Done, "Nothing to do")

	awaitHealthy(r)
	r.Slipway("status").Exits(rig.Done, "the kubernetes Service from 1 of 1", "cluster DNS from 1 of 1")
	cp1.Run("nft", "add table inet wall; add chain inet wall out { type filter hook output priority -150; };"+
		"add rule inet wall out ip daddr 10.96.0.0/12 drop")
	r.Slipway("status").Exits(rig.Attention, "cp1 cannot reach the kubernetes Service", "cp1 cannot reach cluster DNS")
	cp1.Run("nft", "delete table inet wall")

	r.Edit(func(f *rig.File) { f.Network.CNI = "" })
	r.Apply().Exits(rig.Refused, "network.cni cannot change")
}

//go:build e2e && long

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

var movedData = rig.Paths{Etcd: "/var/data/etcd", Containerd: "/var/data/images", Kubelet: "/var/data/kubelet"}

// secondAddress is that of a host's second interface.
func secondAddress(h rig.Host) string { return strings.Replace(h.Address, "172.30.", "172.31.", 1) }

// makeAwkward gives a blank host all that field reports have had go wrong, at once.
func makeAwkward(h rig.Host) {
	h.Run("rm", "/etc/os-release", "/usr/bin/apt-get", "/usr/bin/dpkg")
	h.Write("/etc/os-release", "ID=homegrown\n")
	h.Write("/etc/sudoers.d/umask", "Defaults umask=0077, umask_override\n")
	h.Write("/home/ops/.bashrc", "umask 077\n")
	h.Write("/run/systemd/resolve/resolv.conf", h.Read("/etc/resolv.conf"))
	h.Write("/etc/resolv.conf", "nameserver 127.0.0.53\n")
	commands := []string{
		"ip link add eth1 up link eth0 type macvlan", "ip address add " + secondAddress(h) + "/24 dev eth1",
		"mount --bind --options ro /usr /usr", "mount --options remount,bind,noexec /run",
	}
	for _, dir := range []string{"/tmp", "/var/tmp", "/home"} {
		commands = append(commands, "mount --bind --options noexec "+dir+" "+dir)
	}
	h.AtEveryBoot(commands...)
}

// TestLongHosts follows a cluster on awkward hosts, with its data on other paths.
func TestLongHosts(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 1, Workers: 1})
	r.Edit(func(f *rig.File) {
		f.Kubernetes, f.Paths = rig.Previous, movedData
		for _, h := range r.Hosts() {
			makeAwkward(h)
			f.Node(h).Address = rig.Address(secondAddress(h))
		}
	})
	r.Stage("install", testAwkwardInstall)
	r.Case("a disk fills", testFullDisk)
	r.Stage("upgrade", func(r *rig.Rig) {
		r.Kube().Run("delete", "pods", "--all", "--now")
		r.Edit(func(f *rig.File) { f.Kubernetes = rig.Kubernetes })
		r.Apply("--allow=outage").OK()
		rig.Equal(r, "the kubelets", r.Kube().Run("get", "nodes", "--output=jsonpath={..kubeletVersion}"), rig.Kubernetes+" "+rig.Kubernetes)
	})
	r.Stage("restore on a blank host", func(r *rig.Rig) {
		r.Kube().Run("create", "configmap", "kept")
		r.Slipway("backup", "--to=one.age", "--recipient", ageKeyPair(r, "key.txt")).OK()
		r.Host("cp1").Wipe()
		makeAwkward(r.Host("cp1"))
		r.Slipway("restore", "--yes", "--from=one.age", "--identity=key.txt").OK()
		r.Kube().Run("get", "configmap", "kept")
		rig.Equal(r, "whether the member is on its path", r.Host("cp1").Exists(movedData.Etcd+"/member"), true)
	})
	r.Stage("kube-proxy goes over to iptables", testIptables)
	r.Stage("another pod network takes over", testNetworkTakeOver)
	r.Stage("destroy", func(r *rig.Rig) {
		r.Host("cp1").Write(movedData.Etcd+"/my-snapshot.db", "mine")
		r.Slipway("destroy", r.File().Name, "--yes").OK()
		rig.Equal(r, "what is left on cp1", r.Host("cp1").Run("find", "/var/data"), "/var/data\n/var/data/etcd\n/var/data/etcd/my-snapshot.db\n")
		r.Lacks("/var and /var/lib on w1", r.Host("w1").Run("ls", "/var", "/var/lib"), "data", "kubelet", "containerd")
	})
	r.Case("without kube-proxy", func(r *rig.Rig) {
		r.Edit(func(f *rig.File) {
			f.Nodes, f.Network, f.Files, f.Components.KubeProxy = f.Nodes[:1], rig.Network{KubeProxy: "none"}, nil, rig.KubeProxy{}
		})
		r.Apply().Exits(rig.Refused, "cp1 already has something at "+movedData.Etcd)
		r.Host("cp1").Run("rm", movedData.Etcd+"/my-snapshot.db")
		r.Apply().Exits(rig.Done, "CoreDNS is not ready until Services work")
		rig.Equal(r, "the DaemonSets", r.Kube().Run("get", "daemonsets", "--all-namespaces", "--output=name"), "")
	})
}

func testAwkwardInstall(r *rig.Rig) {
	cp, w := r.Host("cp1"), r.Host("w1")
	w.Run("mkdir", "/var/lib/kubelet")
	r.Apply().Exits(rig.Refused, "w1 already has something at /var/lib/kubelet")
	w.Run("rmdir", "/var/lib/kubelet")
	r.ApplyAsPlanned()
	r.Slipway("plan", "--exit-code").OK()

	kube := r.Kube()
	kube.Serve("first", cp, tolerateAll)
	kube.Serve("second", w)
	kube.AwaitReach("first", "second")
	rig.Equal(r, "the Nodes", kube.Run("get", "nodes", `--output=jsonpath={..labels.slipway/os} {..addresses[?(@.type=="InternalIP")].address}`),
		"homegrown homegrown "+secondAddress(cp)+" "+secondAddress(w))
	rig.Equal(r, "etcd's and the API server's addresses", append(cp.Process("etcd").Flag("listen-peer-urls"), cp.Process("kube-apiserver").Flag("advertise-address")...),
		[]string{"https://" + secondAddress(cp) + ":2380", secondAddress(cp)})
	r.Contains("the API server's certificate", cp.Run("openssl", "x509", "-noout", "-text", "-in", pkiDir+"/apiserver.crt"), secondAddress(cp))
	r.Contains("the pod routes", w.Run("ip", "route", "show", "proto", "173"), "via "+secondAddress(cp)+" dev eth1")
	r.Contains("the kubelet's configuration", w.Read("/var/lib/kubelet/config.yaml"), "resolvConf: /run/systemd/resolve/resolv.conf")
	rig.Equal(r, "modes and owners", cp.Run("stat", "--format=%a %U", "/opt/slipway", "/opt/slipway/bin", "/etc/kubernetes", caCert, pkiDir+"/ca.key", movedData.Etcd),
		"755 root\n755 root\n755 root\n644 root\n600 root\n700 etcd\n")
	cp.Run("test", "-d", movedData.Etcd+"/member/wal", "-a", "-d", movedData.Containerd+"/io.containerd.content.v1.content", "-a", "-d", movedData.Kubelet+"/pods")

	other := r.Elsewhere()
	other.Edit(func(f *rig.File) { f.Paths.Etcd, f.Paths.Kubelet = "/var/other", "" })
	other.Apply().Exits(rig.Refused, "paths.etcd of cp1 cannot change", "paths.kubelet of w1 cannot change")
}

func testFullDisk(r *rig.Rig) {
	const disk, path = "/var/small", "/var/small/etc/table"
	r = r.Elsewhere()
	w := r.Host("w1")
	w.Run("mount", "--mkdir", "--types=tmpfs", "--options=size=64k", "small", disk)
	declare := func(content string) {
		r.Edit(func(f *rig.File) {
			f.Files = []rig.HostFile{{Name: "table", Path: path, Content: rig.Value{Text: content}, Nodes: []string{w.Name}}}
		})
	}
	declare("whole")
	r.Apply().OK()
	declare(strings.Repeat("too much\n", 10_000))
	r.Apply().Exits(rig.Failed, "w1", "the disk mounted at "+disk+" is full")
	rig.Equal(r, "the file, and all beside it", w.Read(path)+" "+w.Run("ls", "-A", disk+"/etc"), "whole table\n")
}

func testIptables(r *rig.Rig) {
	r.Edit(func(f *rig.File) { f.Network.KubeProxy = "iptables" })
	r.Apply().OK()
	kube, w := r.Kube(), r.Host("w1")
	kube.Serve("first", r.Host("cp1"), tolerateAll)
	kube.Serve("second", w)
	kube.AwaitReach("first", "second")
	r.Contains("the rules", w.Run("iptables-save"), "default/second cluster IP")
	r.Lacks("the tables", w.Run("nft", "list", "tables"), "kube-proxy")
}

func testNetworkTakeOver(r *rig.Rig) {
	kube := r.Kube()
	r.Edit(func(f *rig.File) { f.Network.CNI = "none" })
	r.Apply().Exits(rig.Done, "the built-in pod network stays until yours is on w1")
	kube.Serve("third", r.Host("w1"))
	kube.AwaitReach("first", "third")

	// Its name sorts after Slipway's, so it gets pods only if that gives way.
	r.Edit(func(f *rig.File) {
		for i, h := range r.Hosts() {
			f.Files = append(f.Files, rig.HostFile{Name: h.Name, Nodes: []string{h.Name}, Path: "/etc/cni/net.d/50-mine.conflist", Content: rig.Value{Text: fmt.Sprintf(
				`{"cniVersion": "1.0.0", "name": "mine", "plugins": [{"type": "bridge", "bridge": "mine0", "isDefaultGateway": true,
				"ipam": {"type": "host-local", "subnet": "10.99.%d.0/24"}}]}`, i)}})
		}
	})
	r.Apply().Exits(rig.Done, "the built-in pod network stays")
	kube.AwaitReach("first", "third")
	for _, h := range r.Hosts() {
		r.Eventually("the built-in network to give way", func() error { return h.Try("test", "!", "-e", "/etc/cni/net.d/10-slipway.conflist").Err() })
	}
	kube.Run("delete", "pods", "--all-namespaces", "--field-selector=spec.hostNetwork=false")
	kube.Serve("fourth", r.Host("w1"))
	r.Contains("the new pod's address", kube.Run("get", "pod", "fourth", "--output=jsonpath={.status.podIP}"), "10.99.1.")
	r.Lacks("the output", r.Apply().Exits(rig.Done, "slipway-pod-network", "stop and remove").Output(), "pod network stays")
	for _, h := range r.Hosts() {
		r.Lacks(h.Name, h.Run("ip", "link")+h.Run("nft", "list", "tables")+h.Run("ls", "/etc/slipway", "/etc/systemd/system"), "slipway0", "ip slipway", "pod-network")
	}
}

//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

func testInit(r *rig.Rig) {
	lab, cp := r.LabFile(), r.Host("cp1")
	bundle := lab.Bundles[slices.IndexFunc(lab.Bundles, func(path string) bool { return strings.HasSuffix(path, rig.Kubernetes[1:]) })]
	r.NoError(os.Remove(r.Path(rig.ClusterFile)))
	r.Slipway("init", "--name=solo", "--control-planes="+cp.Address, "--kubernetes="+rig.Kubernetes,
		"--bundle="+bundle, "--ssh-user="+lab.SSH.User, "--ssh-identity="+lab.SSH.IdentityFile).OK()
	r.Slipway("validate").OK()

	r.Edit(func(f *rig.File) {
		f.API, f.Components, f.SSH.KnownHostsFile = lab.API, lab.Components, lab.SSH.KnownHostsFile
		f.Node(cp).SSH = lab.Node(cp).SSH
	})
	r.Slipway("validate").OK()
}

func testBadFlag(r *rig.Rig) {
	r.Edit(func(f *rig.File) { f.Components.APIServer.Args = map[string]rig.Arg{"audit-log-maxaeg": {"60"}} })
	r.Apply().Exits(rig.Refused, "kube-apiserver", "unknown flag: --audit-log-maxaeg")

	// The API server looks at this value only as it starts.
	r.Edit(func(f *rig.File) {
		f.Components.APIServer.Args = map[string]rig.Arg{"tls-min-version": {"VersionTLS99"}}
	})
	// "keeps exiting" shows that the crash loop ended the wait, and no timeout.
	r.Apply().Exits(rig.Failed, "kube-apiserver", "keeps exiting", "VersionTLS99")
	r.Slipway("status").Exits(rig.Attention, "kube-apiserver")

	r.Edit(func(f *rig.File) { f.Components.APIServer.Args = map[string]rig.Arg{"audit-log-maxage": {"60"}} })
	r.Apply().Exits(rig.Done, "is ready")
	r.Slipway("status").Exits(rig.Done)
	rig.Equal(r, "the voters", etcdVoters(r, r.Host("cp1")), []string{"cp1"})
}

func testSingleNodeWorkloads(r *rig.Rig) {
	kube := r.Kube()
	kube.Serve("first", r.Host("cp1"))
	kube.Serve("second", r.Host("cp1"))
	kube.AwaitReach("first", "second")
	kube.AwaitReach("first", "first")
}

func testOutage(r *rig.Rig) {
	h := r.Host("cp1")
	etcd := h.Process("etcd").PID
	r.Edit(func(f *rig.File) { f.Components.APIServer.Args["audit-log-maxage"] = rig.Arg{"90"} })
	expectUntouched(r, func() {
		r.Slipway("plan").Exits(rig.Done, "OUTAGE", "--allow outage")
		r.Apply().Exits(rig.Refused, "--allow outage")
	})
	r.Apply("--allow", "outage").OK()
	rig.Equal(r, "the running flag", h.Process("kube-apiserver").Flag("audit-log-maxage"), []string{"90"})
	rig.Equal(r, "etcd's PID", h.Process("etcd").PID, etcd)
	r.Kube().Run("get", "--raw=/readyz")
}

func testMending(r *rig.Rig) {
	const manifest = "/etc/kubernetes/manifests/kube-scheduler.yaml"
	h := r.Host("cp1")
	content, api := h.Read(manifest), h.Process("kube-apiserver").PID
	h.Run("rm", manifest)
	h.AwaitGone("kube-scheduler")
	h.Run("systemctl", "stop", "kubelet")
	r.Slipway("status").Exits(rig.Attention, "kubelet on cp1", "kube-scheduler on cp1: its manifest "+manifest+" is missing")

	r.Apply().OK()
	rig.Equal(r, "the manifest", h.Read(manifest), content)
	running := h.Processes()
	rig.Equal(r, "kubelets and schedulers", []int{len(running["kubelet"]), len(running["kube-scheduler"])}, []int{1, 1})
	rig.Equal(r, "the API server's PID", running["kube-apiserver"], []int{api})
	awaitHealthy(r)
}

func testUnitsRestart(r *rig.Rig) {
	h := r.Host("cp1")
	for _, name := range []string{"kubelet", "slipway-node balancer"} {
		killed := h.Process(name).PID
		h.Run("kill", "-KILL", strconv.Itoa(killed))
		r.Eventually("systemd to start "+name, func() error {
			if now := h.Processes()[name]; len(now) != 1 || now[0] == killed {
				return fmt.Errorf("it has the PIDs %v", now)
			}
			return nil
		})
	}
	awaitHealthy(r)

	const dropIn = "/etc/systemd/system/kubelet.service.d/override.conf"
	h.Write(dropIn, "[Service]\nExecStart=\nExecStart=/opt/slipway/bin/kubelet\n")
	r.Slipway("status").Exits(rig.Attention, dropIn)
	r.Apply().Exits(rig.Failed, dropIn+" on cp1 replaces the command")
	h.Write(dropIn, "[Service]\nExecStartPre=/bin/true\n")
	awaitHealthy(r) // the new kubelet may only now be probing its pods, and calling them unready
	h.Run("rm", dropIn)
}

var (
	// liveUpload is a line of the live view: a host, a bar, and bytes of a total.
	liveUpload = regexp.MustCompile(`spare1 .*[━─].* \d+\.\d/\d+\.\d MiB`)
	cursorUp   = regexp.MustCompile(`\x1b\[\d*[AF]`)
)

func testJoinOnTerminal(r *rig.Rig) {
	cp, spare := r.Host("cp1"), r.Host("spare1")
	before := cp.Processes()
	r.Edit(func(f *rig.File) { f.Nodes = append(f.Nodes, r.Spares()...) })

	apply := r.OnTerminal("apply")
	apply.Await("Apply this plan to cluster solo? [y/N]")
	rig.Equal(r, "the spare has records before the answer", spare.Exists("/var/lib/slipway"), false)
	apply.Answer("y")
	shown := apply.Wait().Exits(rig.Done, "to upload", "is ready").Stdout
	if !liveUpload.MatchString(shown) || !cursorUp.MatchString(shown) {
		r.Errorf("the terminal showed no live upload: %q", shown)
	}

	testNodesReady(r)
	after := cp.Processes()
	for _, name := range []string{"containerd", "kubelet", "etcd", "kube-apiserver", "kube-proxy", "coredns", "slipway-node balancer", "slipway-node pod-network"} {
		rig.Equal(r, "the PID of "+name+" on cp1", after[name], before[name])
	}
	kube := r.Kube()
	kube.Serve("newcomer", spare)
	kube.AwaitReach("newcomer", "first")

	// CoreDNS rolls although only one node will have it.
	kube.Run("taint", "node", spare.Name, "dedicated=other:NoExecute")
	r.Edit(func(f *rig.File) { f.DNS.Corefile = "# edited\n" + component.Corefile("cluster.local") })
	r.Apply().OK()
	r.Eventually("the old CoreDNS to go", func() error {
		if now := cp.Processes()["coredns"]; len(now) != 1 || slices.Equal(now, before["coredns"]) {
			return fmt.Errorf("cp1 runs %v", now)
		}
		return nil
	})
}

// testLeakedAddress leaves what a run does that is killed while the API creates
// the DNS Service: its address, allocated to a Service that is not there.
func testLeakedAddress(r *rig.Rig) {
	kube := r.Kube()
	address := kube.Run("get", "service", "kube-dns", "--namespace=kube-system", "--output=jsonpath={.spec.clusterIP}")
	kube.Run("delete", "service", "kube-dns", "--namespace=kube-system")
	kube.Apply(&networkingv1.IPAddress{
		TypeMeta: metav1.TypeMeta{APIVersion: "networking.k8s.io/v1", Kind: "IPAddress"}, ObjectMeta: metav1.ObjectMeta{Name: address},
		Spec: networkingv1.IPAddressSpec{ParentRef: &networkingv1.ParentReference{Resource: "services", Namespace: "kube-system", Name: "kube-dns"}},
	})
	r.Apply().Exits(rig.Done, "an attempt that was cut short")
	kube.Run("get", "service", "kube-dns", "--namespace=kube-system")
}

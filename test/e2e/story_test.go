//go:build e2e

package e2e

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

const storyPassword = "kept through it all"

// TestYearsOfUse takes one cluster of three control-plane nodes and two workers through each
// operation that could lose it. The long tests add the faults and refusals of each.
func TestYearsOfUse(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 3, Workers: 2})
	r.Stage("a cluster with an app and add-ons", installForStory)
	r.Case("serve repairs it", testServeInStory)
	r.Case("hosts reboot", func(r *rig.Rig) {
		rig.Equal(r, "the hosts that rebooted", rebootedBy(r, func() {
			withoutFailedWrite(r, func() { r.Slipway("reboot", "cp2", "w1", "--yes").OK() })
		}), []string{"cp2", "w1"})
		expectWhole(r, r.ControlPlanes()...)
	})
	r.Case("a killed rotation of the CAs finishes", testRotationInStory)
	r.Stage("a backup brings back wiped control planes", testRestoreInStory)
	r.Stage("two control planes are removed", func(r *rig.Rig) {
		for _, h := range r.ControlPlanes()[1:] {
			r.Slipway("remove", h.Name, "--yes").OK()
			rig.Equal(r, "whether "+h.Name+" still has the CA's key", h.Exists(pkiDir+"/ca.key"), false)
			r.Edit(func(f *rig.File) { f.Delete(h) })
		}
		r.Apply().OK()
		rig.Equal(r, "the voters", etcdVoters(r, r.Host("cp1")), []string{"cp1"})
		expectWhole(r, r.Host("cp1"))
	})
	r.Stage("it is released and adopted again", testHandBackInStory)
}

func installForStory(r *rig.Rig) {
	r.Apply().OK()
	r.Kube().Replicate(app)
	r.Kube().StartProbe(r.Host("w2"))
	makeSecrets(r)
	r.NoError(os.CopyFS(r.Path("shop"), os.DirFS("testdata/addons/shop")))
	r.WriteFile("password", storyPassword)
	r.WriteFile("settings.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {colour: red}}")
	r.Edit(func(f *rig.File) {
		f.Addons = []rig.Addon{
			{Name: "settings", Manifests: "settings.yaml"},
			{Name: "shop", Namespace: "shop", Chart: "shop", SecretValues: map[string]rig.Value{"login.password": {File: "password"}}},
		}
	})
	r.ApplyAsPlanned()
	r.Apply().Exits(rig.Done, "Nothing to do")
}

// expectWhole expects a healthy cluster, whose control planes serve all that it was given.
func expectWhole(r *rig.Rig, controlPlanes ...rig.Host) {
	r.Helper()
	awaitHealthy(r)
	expectSecrets(r, controlPlanes...)
	kube := r.Kube()
	rig.Equal(r, "the add-on's setting", kube.Run("get", "configmap", "settings", "--output=jsonpath={.data.colour}"), "red")
	rig.Equal(r, "the chart's secret", kube.Run("get", "secret", "shop", "--namespace=shop", "--output=go-template={{base64decode .data.password}}"), storyPassword)
}

func testServeInStory(r *rig.Rig) {
	const manifest = "/etc/kubernetes/manifests/kube-scheduler.yaml"
	s, cp2, w1 := r.StartServe("--interval=2s"), r.Host("cp2"), r.Host("w1")
	s.AwaitShown(">healthy<")
	cp2.Run("rm", manifest)
	w1.Run("systemctl", "stop", "kubelet")
	r.Eventually("both to be back", func() error {
		return errors.Join(cp2.Try("test", "-e", manifest).Err(), w1.Try("systemctl", "is-active", "kubelet").Err())
	})
	awaitHealthy(r)
	s.AwaitShown("kube-scheduler.yaml is missing") // in the history
	s.AwaitShown(">healthy<")
	s.Terminate()
}

func testRotationInStory(r *rig.Rig) {
	old, firstLine := r.Kube(), strings.Split(r.Host("w1").Read(caCert), "\n")[2]
	withoutFailedWrite(r, func() {
		r.Kill(inSecondRestart(), "rotate", "ca", "--pods=restart")
		r.Slipway("rotate", "ca", "--pods=restart", "--yes").OK()
	})
	for _, h := range nodes(r) {
		r.Lacks("the trust file of "+h.Name, h.Read(caCert), firstLine)
	}
	old.Try("get", "nodes", "--insecure-skip-tls-verify").Exits(1, "You must be logged in")
	expectWhole(r, r.ControlPlanes()...)
}

func testRestoreInStory(r *rig.Rig) {
	r.Kube().StopProbe()
	takeBackup(r, "backup.age", ageKeyPair(r, "key.txt"))
	r.Kube().Run("create", "configmap", "after-the-backup")
	for _, h := range r.ControlPlanes() {
		h.Wipe()
	}
	expectAdvice(r, "control-plane-lost", "every control-plane host is blank", "slipway restore --from BACKUP")
	r.Slipway("restore", "--yes", "--from=backup.age", "--identity=key.txt").Exits(rig.Done, "is back")
	rig.Equal(r, "the voters", etcdVoters(r, r.Host("cp1")), hostNames(r.ControlPlanes()))
	r.Kube().Try("get", "configmap", "after-the-backup").Exits(1, "NotFound")
	expectWhole(r, r.ControlPlanes()...)
	expectWorkloads(r, "after-restore")
}

func testHandBackInStory(r *rig.Rig) {
	cp1 := r.Host("cp1")
	r.Edit(func(f *rig.File) { f.API.Endpoint = cp1.Address + ":6443" })
	r.Apply("--allow=outage").OK()
	running := containers(r.Kube())
	r.Slipway("release", "--yes").OK()
	rig.Equal(r, "whether cp1 still has records", cp1.Exists("/var/lib/slipway"), false)
	r.Apply().Exits(rig.Refused, "belongs to kubeadm")

	r.NoError(os.Remove(r.Path(rig.ClusterFile)))
	r.Adopt(cp1).OK()
	r.Edit(func(f *rig.File) { f.API.ExternalURL = r.LabFile().API.ExternalURL })
	r.Apply("--adopt", "--allow=outage").OK()
	rig.Equal(r, "the containers and the Nodes", containers(r.Kube()), running)
	expectWhole(r, cp1)
}

func withoutFailedWrite(r *rig.Rig, work func()) {
	r.Helper()
	r.Kube().WithoutFailedWrite(r.Host("cp1"), work)
}

// rebootedBy names the hosts that have another boot ID after work.
func rebootedBy(r *rig.Rig, work func()) (names []string) {
	r.Helper()
	before := map[string]string{}
	for _, h := range r.Hosts() {
		before[h.Name] = h.BootID()
	}
	work()
	for _, h := range r.Hosts() {
		if h.BootID() != before[h.Name] {
			names = append(names, h.Name)
		}
	}
	return names
}

// containers has the ID of each container outside kube-system, and the UID of each Node.
func containers(kube rig.Kube) []string {
	const ids = `--output=jsonpath={range .items[*]}{.metadata.name}:{.metadata.uid}:{.status.containerStatuses[*].containerID} {end}`
	return slices.Sorted(slices.Values(strings.Fields(kube.Run("get", "pods,nodes", ids))))
}

// inSecondRestart accepts an event from the middle of a restart, once another host has had its own.
func inSecondRestart() func(rig.Event) bool {
	var first string
	restarts := map[int]bool{}
	return func(e rig.Event) bool {
		if e.Kind == "started" && strings.HasPrefix(e.Message, "restart") {
			if first == "" {
				first = e.Node
			}
			restarts[e.Step] = e.Node != first
		}
		return e.Kind == "waiting" && restarts[e.Step]
	}
}

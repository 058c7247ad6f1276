package agent

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-k8s/slipway/internal/agent/inventory"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/test/fakes/hosttest"
)

func TestUnitsAreAllOfSlipwaysAndNoOthers(t *testing.T) {
	inv := inventory.New()
	for _, runner := range []state.Runner{{Name: "slipway-service-a"}, {Name: "etcd", Pod: true}, {Name: "containerd", Probe: state.Probe{Only: true}}} {
		inv.Processes[runner.Name] = inventory.ProcessEntry{Runner: runner}
	}
	for _, name := range []string{"slipway-boot.service", "slipway-service-a.service", "users.service"} {
		inv.Entries[layout.Units+"/"+name] = inventory.Entry{Kind: inventory.KindFile}
	}
	if diff := cmp.Diff([]string{"kubelet", "slipway-boot", "slipway-service-a"}, units(inv)); diff != "" {
		t.Errorf("units (-want +got):\n%s", diff)
	}
}

func TestOnlyCopiesOfSlipwaysPodsAreStray(t *testing.T) {
	r := hosttest.NewDir(t)
	const etcd, own = "metadata: {name: etcd, namespace: kube-system}", "metadata: {name: a, annotations: {slipway/fingerprint: f}}"
	for name, content := range map[string]string{
		"etcd.yaml": etcd, "etcd.yaml.bak": etcd, ".etcd.yaml.swp": etcd, "pod-a.yaml": own, "pod-a.yaml~": own,
		"vip.yaml": "metadata: {name: vip, namespace: kube-system}", "notes": "{",
	} {
		r.ByHand("pods/"+name, content)
	}
	got := strayManifests(r.Path("pods"), func(path string) bool { return path == r.Path("pods/pod-a.yaml") })
	if diff := cmp.Diff([]string{r.Path("pods/etcd.yaml.bak"), r.Path("pods/pod-a.yaml~")}, got); diff != "" {
		t.Errorf("stray manifests (-want +got):\n%s", diff)
	}
}

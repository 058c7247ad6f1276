//go:build e2e && long

package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

// TestLongFailingSteps has edits pass the steps that fail for want of them, and ends with the removal of a node that is not Ready.
func TestLongFailingSteps(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 1, Workers: 1})
	r.Stage("install", func(r *rig.Rig) {
		writeQuota(r, 0)
		writeBudget(r, 0)
		r.WriteFile("app.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: former}}")
		r.Edit(func(f *rig.File) {
			f.Kubernetes, f.Rollout.DrainTimeout = rig.Previous, "45s"
			f.Addons = []rig.Addon{{Name: "app", Manifests: "app.yaml"}, {Name: "budget", Manifests: "budget.yaml"}, {Name: "quota", Manifests: "quota.yaml"}}
		})
		r.Apply().OK()
		startTolerantApp(r, r.Host("w1"))
		r.Kube().Run("rollout", "status", "deployment/tolerant", "--timeout=2m")
	})
	r.Case("a later add-on's quota is raised for an earlier one", testQuotaPassesAddon)
	r.Case("a later add-on brings the namespace of an earlier one", testNamespacePassesAddon)
	r.Case("a later add-on that deletes is edited for an earlier one", testDeletionPassesAddon)
	r.Stage("an upgrade pauses for the edit that a service needs", testUpgradePauses)
	r.Stage("an add-on's budget is opened for the upgrade's drain", func(r *rig.Rig) {
		writeBudget(r, 1)
		r.Apply("--allow=outage").Exits(rig.Done, "cannot be evicted")
		expectVersions(r, versions{controlPlane: rig.Kubernetes, nodes: rig.Kubernetes, etcd: "3.6"})
	})
	r.Stage("a node that is not Ready is removed with its pods named", testRemoveNotReady)
}

// TestLongFailingJoin grows a control plane whose first member shares no TLS version with the new ones.
func TestLongFailingJoin(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 3})
	all, cp1 := r.File().Nodes, r.Host("cp1")
	r.Edit(func(f *rig.File) {
		f.Delete(r.Host("cp2"))
		f.Delete(r.Host("cp3"))
		f.Components.Etcd.Args = map[string]rig.Arg{"tls-max-version": {"TLS1.2"}}
	})
	r.Apply().OK()

	r.Edit(func(f *rig.File) {
		f.Nodes, f.Components.Etcd.Args = all, map[string]rig.Arg{"tls-min-version": {"TLS1.3"}}
	})
	r.Apply().Exits(rig.Failed, "cp2: etcd", "cannot restart etcd", "--allow outage")
	rig.Equal(r, "the voters", etcdVoters(r, cp1), []string{"cp1"})

	r.Apply("--allow=outage").Exits(rig.Done, "OUTAGE", "if a join fails")
	rig.Equal(r, "the voters", etcdVoters(r, cp1), []string{"cp1", "cp2", "cp3"})
}

func writeQuota(r *rig.Rig, services int) {
	r.WriteFile("quota.yaml", fmt.Sprintf("{apiVersion: v1, kind: ResourceQuota, metadata: {name: few, namespace: kube-public}, spec: {hard: {services: %d}}}", services))
}

func writeBudget(r *rig.Rig, maxUnavailable int) {
	r.WriteFile("budget.yaml", fmt.Sprintf(
		"{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: tolerant}, spec: {maxUnavailable: %d, selector: {matchLabels: {app: tolerant}}}}", maxUnavailable))
}

func testQuotaPassesAddon(r *rig.Rig) {
	r.WriteFile("login.yaml", "{apiVersion: v1, kind: Service, metadata: {name: login, namespace: kube-public}, spec: {ports: [{port: 80}]}}")
	r.WriteFile("app.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: app}}")
	r.Edit(func(f *rig.File) {
		f.Addons = slices.Insert(f.Addons, 0, rig.Addon{Name: "login", Manifests: "login.yaml"})
	})
	r.Apply().Exits(rig.Failed, "exceeded quota", "The add-on app waits, since it deletes objects")
	rig.Equal(r, "the add-on after the failed one", r.Kube().Run("get", "configmap", "app", "--ignore-not-found"), "")

	writeQuota(r, 1)
	r.Apply().Exits(rig.Done, "exceeded quota")
	created := func(args ...string) int {
		return rig.Decode[int](r, r.Kube().Run(append([]string{"get", "--output=jsonpath={.metadata.resourceVersion}"}, args...)...))
	}
	rig.Equal(r, "whether the other two kept their order", created("service", "login", "--namespace=kube-public") < created("configmap", "app"), true)
}

func testNamespacePassesAddon(r *rig.Rig) {
	r.WriteFile("settings.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: team}}")
	r.WriteFile("team.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: team}}")
	r.Edit(func(f *rig.File) {
		f.Addons = append(f.Addons, rig.Addon{Name: "settings", Manifests: "settings.yaml"}, rig.Addon{Name: "team", Manifests: "team.yaml"})
	})
	r.Apply().Exits(rig.Done, `"team" not found`)
	r.Kube().Run("get", "configmap", "settings", "--namespace=team")
}

func testDeletionPassesAddon(r *rig.Rig) {
	service := func(name string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {clusterIP: 10.96.0.77, ports: [{port: 80}]}}", name)
	}
	r.WriteFile("shop.yaml", service("shop"))
	r.Edit(func(f *rig.File) { f.Addons = append(f.Addons, rig.Addon{Name: "shop", Manifests: "shop.yaml"}) })
	r.Apply().OK()

	r.WriteFile("store.yaml", service("store"))
	r.Edit(func(f *rig.File) {
		f.Addons = slices.Insert(f.Addons, len(f.Addons)-1, rig.Addon{Name: "store", Manifests: "store.yaml"})
	})
	r.Apply().Exits(rig.Failed, "already allocated")

	r.WriteFile("shop.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: shop}}")
	r.Apply().Exits(rig.Done, "if it fails again, go on with shop")
	r.Kube().Run("get", "service", "store")
	r.Slipway("plan", "--exit-code").OK()
}

// testUpgradePauses ends where the budget holds the worker's drain.
func testUpgradePauses(r *rig.Rig) {
	w1 := r.Host("w1")
	r.Edit(func(f *rig.File) {
		f.Kubernetes = rig.Kubernetes
		f.Services = []rig.Service{{
			Name: "audit", Nodes: []string{"worker"}, Command: []string{"sh", "-c", "grep -q 'maxPods.*50' /var/lib/kubelet/config.yaml && exec sleep infinity"},
		}}
	})
	r.Apply("--allow=outage").Exits(rig.Failed, "audit", "keeps exiting")
	r.Contains("the API server", r.Kube().Run("get", "--raw=/version"), rig.Previous)

	r.Edit(func(f *rig.File) { f.Node(w1).Components.Kubelet.Config.MaxPods = 50 })
	r.Apply("--allow=outage").Exits(rig.Failed, "the drain", "cannot be evicted")
	r.Contains("the API server", r.Kube().Run("get", "--raw=/version"), rig.Kubernetes)
	r.Contains("the worker", r.Kube().Run("get", "node", "w1"), rig.Previous)
	rig.Equal(r, "its maxPods", liveKubeletConfig(r, "w1").MaxPods, 50)
}

func testRemoveNotReady(r *rig.Rig) {
	kube, w1 := r.Kube(), r.Host("w1")
	kube.Serve("bare", w1)
	w1.Run("systemctl", "stop", "kubelet")
	kube.Run("wait", "node/w1", "--for=condition=Ready=Unknown", "--timeout=2m")
	r.Slipway("remove", "w1", "--yes").Exits(rig.Refused, "default/bare", "--allow prune-data")
	w1.Stop()
	r.Slipway("remove", "w1", "--yes").Exits(rig.Done, "deletes default/bare")
	rig.Equal(r, "Nodes", nodeNames(r), []string{"cp1"})
}

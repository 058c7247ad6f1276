//go:build e2e && long

package e2e

import (
	"encoding/json"
	"testing"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

// TestLongMistakes follows an install of 1.33 from mistakes in its flags to a DNS Service whose address has leaked.
func TestLongMistakes(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 1})
	blank := r.Host("cp1").Snapshot(agentsDir)
	for _, version := range []string{rig.Kubernetes, rig.Previous} {
		setVersion(r, version)
		r.Case("flags are tried on "+version, func(r *rig.Rig) { testInstallTrials(r, blank) })
	}
	r.Stage("the corrected file is applied", func(r *rig.Rig) {
		r.Edit(func(f *rig.File) {
			f.Components.APIServer.Args["feature-gates"] = rig.Arg{"DisableAllocatorDualWrite=false"}
		})
		r.Apply().Exits(rig.Done, "is ready")
	})
	r.Stage("an edit passes the step that it fixes", testLeakInOlderAllocator)
}

type flags = map[string]rig.Arg

// setFlags gives each program its flags, in the order etcd, API server, controller manager, scheduler, kubelet and kube-proxy.
func setFlags(r *rig.Rig, each ...flags) {
	r.Edit(func(f *rig.File) {
		c := &f.Components
		for i, part := range []*rig.Component{
			&c.Etcd, &c.APIServer, &c.ControllerManager, &c.Scheduler.Component, &c.Kubelet.Component, &c.KubeProxy.Component,
		} {
			part.Args = each[i]
		}
	})
}

func testInstallTrials(r *rig.Rig, blank rig.Snapshot) {
	setFlags(r, flags{"no-a": {"1"}}, flags{"no-b": {"1"}}, flags{"no-c": {"1"}}, flags{"no-d": {"1"}}, flags{"no-e": {"1"}}, flags{"no-f": {"1"}})
	r.Apply().Exits(rig.Refused, "not defined: -no-a", "flag: --no-b", "flag: --no-c", "flag: --no-d", "flag: --no-e", "flag: --no-f")

	setFlags(r, flags{"heartbeat-interval": {"900"}}, flags{"enable-admission-plugins": {"NoPlugin"}}, flags{"controllers": {"no-controller"}},
		flags{"v": {"loud"}}, flags{"runtime-request-timeout": {"soon"}}, flags{"logging-format": {"no-format"}})
	r.Apply().Exits(rig.Refused, "heartbeat-interval", `"NoPlugin" is unknown`, "no-controller", "loud", `"soon"`, "no-format")

	proxyConfig := r.File().Components.KubeProxy.Config
	setFlags(r, nil, flags{"feature-gates": {"NoB=true"}}, flags{"feature-gates": {"NoC=true"}}, flags{"feature-gates": {"NoD=true"}}, nil, nil)
	r.Edit(func(f *rig.File) {
		f.Components.Kubelet.Config.FeatureGates = map[string]bool{"NoE": true}
		f.Components.KubeProxy.Config = json.RawMessage(`{"featureGates": {"NoF": true}}`)
	})
	r.Apply().Exits(rig.Refused, "gate: NoB", "gate: NoC", "gate: NoD", "gate: NoE", "gate: NoF")

	quiet := flags{"v": {"1"}}
	setFlags(r, flags{"snapshot-count": {"20000"}}, quiet, quiet, quiet, quiet, quiet)
	r.Edit(func(f *rig.File) {
		f.Components.Kubelet.Config.FeatureGates, f.Components.KubeProxy.Config = nil, proxyConfig
	})
	r.Lacks("the plan", r.Slipway("plan", "--verbose").Exits(rig.Done).Output(), "cannot ask")
	expectBlank(r, r.Host("cp1"), blank)
}

// testLeakInOlderAllocator leaves what a create that is cut short does: the address in the bitmap, and no Service or IPAddress.
func testLeakInOlderAllocator(r *rig.Rig) {
	kube := r.Kube()
	address := kube.Run("get", "service", "kube-dns", "--namespace=kube-system", "--output=jsonpath={.spec.clusterIP}")
	r.Host("cp1").Etcdctl("del", "/registry/services/specs/kube-system/kube-dns").OK()
	kube.Run("delete", "ipaddress", address, "--ignore-not-found")
	r.Apply().Exits(rig.Failed, "provided IP is already allocated", "older allocator")

	r.Edit(func(f *rig.File) { delete(f.Components.APIServer.Args, "feature-gates") })
	r.Apply("--allow", "outage").Exits(rig.Done, "already allocated")
	kube.Run("get", "service", "kube-dns", "--namespace=kube-system")
	r.Slipway("status").Exits(rig.Done)
}

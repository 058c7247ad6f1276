//go:build e2e && long

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

// TestLongDataPath shows what a broken path stops, and what it does not. Each failure takes its 90 seconds.
func TestLongDataPath(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 1, Workers: 2})
	r.Stage("an install on a subnet that drops pod addresses", func(r *rig.Rig) {
		for _, h := range r.Hosts() {
			dropPodAddresses(h)
		}
		installWithPods(r)
		rig.Equal(r, "the MTU", podMTU(r, "far"), "1450")
	})
	r.Case("a path that was broken fails an apply, and blocks no change", testBrokenBefore)
	r.Case("a restart that breaks a path is reverted", testBreakingRestart)
	r.Case("so is a kube-proxy that does", testBreakingProxy)
	r.Case("policies outlast a reboot without the API", testPolicyAfterReboot)
	r.Case("reboots stop at a node that has lost a path", testBreakingReboot)
}

func testBrokenBefore(r *rig.Rig) {
	w1 := r.Host("w1")
	undo := deny(w1, "udp dport 7449")
	defer undo()
	serve := r.StartServe()
	serve.AwaitShown("pods on w1 cannot reach pods on")
	metrics, err := serve.TryGet("/metrics")
	r.NoError(err)
	r.Contains("the metrics", metrics, `slipway_data_path_working{cluster="lab",node="w1",path="pods"} 0`, `node="w1",path="dns"} 1`)
	serve.Terminate()

	r.Edit(func(f *rig.File) { f.Components.Kubelet.Config.MaxPods = 99 })
	r.Apply().Exits(rig.Failed, "pods on w1 cannot reach pods on", "the table inet wall")
	for _, h := range r.Hosts() {
		r.Contains("the kubelet's settings on "+h.Name, h.Read("/var/lib/kubelet/config.yaml"), "maxPods: 99")
	}
}

// testBreakingRestart changes a service of the user's on the workers, so that it blocks pod traffic while it runs.
func testBreakingRestart(r *rig.Rig) {
	guard := func(rule string) func(*rig.File) {
		rules := "add table inet guard; add chain inet guard through { type filter hook forward priority 0; }; add rule inet guard through " + rule
		return func(f *rig.File) {
			f.Services = []rig.Service{{
				Name: "guard", Nodes: []string{"w1", "w2"}, Command: []string{"/bin/sh", "-c", "nft '" + rules + "' && exec sleep infinity"},
				AfterStop: []string{"/usr/sbin/nft", "delete table inet guard"},
			}}
		}
	}
	r.Edit(guard("counter"))
	r.Apply().OK()
	const unit = "slipway-service-guard"
	untouched, bad := r.Host("w2").MainPID(unit), r.Elsewhere()
	bad.Edit(guard("ip saddr " + podRange + " drop"))
	bad.Apply().Exits(rig.Failed, "w1", "the change broke the node's data path", "the table inet guard", "was reverted")
	rig.Equal(r, "the service on the next worker", r.Host("w2").MainPID(unit), untouched)
	r.Apply().OK()
	expectTraffic(r)
}

// testBreakingProxy gives kube-proxy a mark for masquerading that the hosts drop. Its own health check passes.
func testBreakingProxy(r *rig.Rig) {
	for _, h := range r.Hosts() {
		defer deny(h, "meta mark & 0x100000 != 0")()
	}
	before, bad := pids(r.Hosts()...), r.Elsewhere()
	bad.Edit(func(f *rig.File) {
		config := rig.Decode[map[string]any](r, string(f.Components.KubeProxy.Config))
		config["nftables"] = map[string]any{"masqueradeAll": true, "masqueradeBit": 20}
		text, err := json.Marshal(config)
		r.NoError(err)
		f.Components.KubeProxy.Config = text
	})
	bad.Apply().Exits(rig.Failed, "cannot reach the kubernetes Service", "was reverted")
	r.Apply().OK()
	touched := 0
	for _, h := range r.Hosts() {
		if h.Process("kube-proxy").PID != before[h.Name]["kube-proxy"][0] {
			touched++
		}
	}
	rig.Equal(r, "the hosts that were affected", touched, 1)
	rig.Equal(r, "the DaemonSet's strategy",
		r.Kube().Run("get", "daemonset", "kube-proxy", "--namespace=kube-system", "--output=jsonpath={.spec.updateStrategy.type}"), "RollingUpdate")
}

// testPolicyAfterReboot has a static pod, since no other starts without the API.
func testPolicyAfterReboot(r *rig.Rig) {
	cp, w1, w2 := r.Host("cp1"), r.Host("w1"), r.Host("w2")
	w1.Write("/etc/kubernetes/manifests/static.yaml", fmt.Sprintf(`{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "static",
		"labels": {"app": "static"}}, "spec": {"containers": [{"name": "web", "image": %q, "imagePullPolicy": "Never"}]}}`, rig.WorkloadImage))
	defer w1.Run("rm", "/etc/kubernetes/manifests/static.yaml")
	applyPolicy(r, "static", `{podSelector: {matchLabels: {app: static}}, ingress: [{from: [{ipBlock: {cidr: `+w2.Address+`/32}}]}]}`)
	r.Eventually("the node to have stored the pod", func() error {
		return w1.Try("grep", "--quiet", "static-w1", "/var/lib/slipway/podnet-pods.json").Err()
	})
	w1.Run("systemctl", "stop", "slipway-pod-network") // a shutdown does that too
	cp.Run("nft", "add table inet outage; add chain inet outage in { type filter hook input priority 0; }; add rule inet outage in tcp dport 6443 reject")
	w1.Stop()
	w1.Start()
	var url string
	r.Eventually("the pod to answer the client that is allowed", func() error {
		records := w1.Try("sh", "-c", "grep -l static-w1 /run/slipway-pod-network/attachments/*").Stdout
		url = "http://" + strings.TrimSuffix(records[strings.LastIndex(records, "/")+1:], ".json\n") + ":8080"
		if records == "" || w2.Curl(url, "--max-time", "2").Status != 200 {
			return errors.New("it does not, at " + url)
		}
		return nil
	})
	r.Contains("the answer to another client", cp.Curl(url, "--max-time", "2").Body, "timed out")
	cp.Run("nft", "delete table inet outage")
	r.Eventually("the API to answer", func() error { return r.Kube().Try("delete", "networkpolicy", "static").Err() })
	expectTraffic(r)
}

func testBreakingReboot(r *rig.Rig) {
	awaitHealthy(r)
	r.Kube().Run("delete", "pods", "near", "beside", "far")
	r.Edit(func(f *rig.File) { f.Reboot.Timeout = "1m" })
	r.Apply().OK()
	for _, h := range r.Workers() {
		h.Write("/etc/nftables.conf", "table inet saved { chain through { type filter hook forward priority 0; ip saddr "+podRange+" drop; }; }\n")
		h.Run("systemctl", "enable", "nftables")
	}
	rig.Equal(r, "the hosts that rebooted", rebootedBy(r, func() {
		r.Slipway("reboot", "w1", "w2", "--yes").Exits(rig.Failed, "the reboot of w1 has failed", "it no longer reaches", "the table inet saved")
	}), []string{"w1"})
}

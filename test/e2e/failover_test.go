//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

// testFailover stops each control-plane host in turn, and so etcd's leader too.
func testFailover(r *rig.Rig) {
	for i, name := range hostNames(r.ControlPlanes()) {
		r.Stage(name, func(r *rig.Rig) { testStoppedHost(r, r.Host(name), i == 0) })
	}
}

func testStoppedHost(r *rig.Rig, h rig.Host, pastGracePeriod bool) {
	kube := r.Kube()
	write := writerThroughBalancer(r, kube, r.Host("w1"))
	since := readySince(r, kube, h)

	h.Stop()
	stopped := time.Now()
	// A write may be lost while etcd elects a leader and the balancer notices.
	r.Eventually("a write to succeed", write)
	if pastGracePeriod {
		// The controller gives up on a node once the grace period has passed, so
		// by then it would have given up on any other that had gone quiet.
		awaitReadiness(r, kube, h, corev1.ConditionUnknown)
		stopped = time.Now()
	}
	awaitLeases(r, kube, stopped, func(node string) bool { return node != h.Name })
	for range 10 {
		r.NoError(write())
	}
	// A node that has no name in the file is still known by its own, from the membership.
	called := h.Name + " is skipped, since it is unreachable"
	_, attention, _ := strings.Cut(r.Slipway("status").Exits(rig.Attention).Stdout, "Needs attention")
	r.Contains("what needs attention", attention, called)
	r.Apply().Exits(rig.Failed, "could not be updated", called)

	h.Start()
	awaitLeases(r, kube, time.Now(), func(node string) bool { return node == h.Name })
	awaitHealthy(r)
	rig.Equal(r, "sysctls after the boot", h.Run("sysctl", "--values", "net.ipv4.ip_forward", "net.bridge.bridge-nf-call-iptables"), "1\n1\n")
	// The lab's hosts share a kernel, and cannot load modules themselves.
	r.Contains("the modules to load at boot", h.Read("/etc/modules-load.d/slipway.conf"), "br_netfilter", "overlay")
	routes := h.Run("ip", "route")
	for _, node := range rig.Get[corev1.NodeList](kube, "nodes").Items {
		if node.Name != h.Name {
			r.Contains("the routes after the boot", routes, node.Spec.PodCIDR+" via "+r.Host(node.Name).Address)
		}
	}
	rig.Equal(r, "since when the other nodes are Ready", readySince(r, kube, h), since)
}

// writerThroughBalancer returns a function that makes one ConfigMap from a host.
func writerThroughBalancer(r *rig.Rig, kube rig.Kube, from rig.Host) func() error {
	r.Helper()
	options := append(kube.CurlOptions(from), "--json", `{"metadata": {"generateName": "write-"}}`)
	return func() error {
		if response := from.Curl(balancerURL+"/api/v1/namespaces/default/configmaps", options...); response.Status != http.StatusCreated {
			return fmt.Errorf("a write through the balancer of %s: %+v", from.Name, response)
		}
		return nil
	}
}

// readySince expects all nodes but one to be Ready, and says when each became so.
func readySince(r *rig.Rig, kube rig.Kube, except rig.Host) map[string]time.Time {
	r.Helper()
	since := map[string]time.Time{}
	for _, node := range rig.Get[corev1.NodeList](kube, "nodes").Items {
		if ready := readyCondition(node); node.Name != except.Name {
			rig.Equal(r, "the readiness of "+node.Name, ready.Status, corev1.ConditionTrue)
			since[node.Name] = ready.LastTransitionTime.Time
		}
	}
	return since
}

func awaitReadiness(r *rig.Rig, kube rig.Kube, h rig.Host, want corev1.ConditionStatus) {
	r.Helper()
	r.Eventually(fmt.Sprintf("the readiness of %s to be %s", h.Name, want), func() error {
		node, err := rig.TryGet[corev1.Node](kube, "node", h.Name)
		if ready := readyCondition(node); err == nil && ready.Status != want {
			err = fmt.Errorf("it is %s: %s", ready.Status, ready.Message)
		}
		return err
	})
}

// awaitLeases waits until each of the chosen nodes has renewed its lease after
// a moment. The hosts share this machine's clock.
func awaitLeases(r *rig.Rig, kube rig.Kube, after time.Time, chosen func(node string) bool) {
	r.Helper()
	r.Eventually("leases to be renewed", func() error {
		leases, err := rig.TryGet[coordinationv1.LeaseList](kube, "leases", "--namespace=kube-node-lease")
		if err != nil {
			return err
		}
		renewed := map[string]time.Time{}
		for _, lease := range leases.Items {
			renewed[lease.Name] = lease.Spec.RenewTime.Time
		}
		for _, name := range hostNames(r.Hosts()) {
			if chosen(name) && !renewed[name].After(after) {
				return fmt.Errorf("%s last renewed at %s", name, renewed[name])
			}
		}
		return nil
	})
}

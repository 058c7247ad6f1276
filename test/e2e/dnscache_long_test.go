//go:build e2e && long

package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

const (
	cachePods   = "slipway/workload=coredns-cache"
	centralPods = "slipway/workload=kube-dns"
	// textName has a TXT record, for which nothing else in the cluster asks.
	textName = "dns-version.cluster.local."
	// onlyDNS is the usual rule for DNS. It takes the pods of an app, and their ports.
	onlyDNS = `{podSelector: {matchExpressions: [{key: app, operator: In, values: [%s]}]}, policyTypes: [Egress], egress: [{ports: [%s],
 to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}, podSelector: {matchLabels: {k8s-app: kube-dns}}}]}]}`
)

// TestLongDNSCache turns the cache on each node on and off, under pods that were there before and that may only ask CoreDNS.
func TestLongDNSCache(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 1, Workers: 1})
	r.Edit(func(f *rig.File) { f.DNS.Replicas = 1 })
	r.Apply().OK()
	kube, hosts := r.Kube(), []rig.Host{r.Host("cp1"), r.Host("w1")}
	central := systemPods(r, centralPods, "{.items[*].metadata.uid}")
	// A node that runs CoreDNS shares its queries between that and its cache.
	near, far := hosts[0], hosts[1]
	if systemPods(r, centralPods, "{.items[*].spec.nodeName}") == far.Name {
		near, far = far, near
	}
	applyPolicy(r, "no-egress", `{podSelector: {}, policyTypes: [Egress]}`)
	applyPolicy(r, "by-number", fmt.Sprintf(onlyDNS, "lookups-cp1, lookups-w1", "{port: 53, protocol: UDP}, {port: 53, protocol: TCP}"))
	applyPolicy(r, "by-name", fmt.Sprintf(onlyDNS, "before, during", "{port: dns, protocol: UDP}"))
	// The caches keep the first name, and never the second.
	kube.StartLookups([]string{"kube-dns.kube-system.svc.cluster.local.", "kubernetes.default.svc.cluster.local."}, hosts...)
	kube.Serve("before", far, tolerateAll)
	kube.Serve("closed", far, tolerateAll)
	stage := func(name string, test func(*rig.Rig)) {
		r.Stage(name, func(r *rig.Rig) { r.Kube().WithoutFailedLookup(hosts, func() { test(r) }) })
	}

	stage("a cache that cannot reach CoreDNS gets no query", testCacheCutOff)
	stage("on", func(r *rig.Rig) {
		r.Apply().OK()
		r.Slipway("status").Exits(rig.Done, "cluster DNS from 2 of 2")
		r.Apply().Exits(rig.Done, "Nothing to do")
		r.Contains("the cache's log", r.Slipway("logs", far.Name, "coredns-cache").OK(), "https://.:8053")
		r.Kube().Serve("during", far, tolerateAll)
	})
	stage("the node's own cache answers", func(r *rig.Rig) {
		r.Kube().Run(append([]string{"exec", "before", "--", "/workload", "txt"}, slices.Repeat([]string{textName}, 20)...)...)
		rig.Equal(r, "the queries at the node's cache", textQueries(r, cachePods, far), 20)
		rig.Equal(r, "the queries at the other cache", textQueries(r, cachePods, near), 0)
		rig.Equal(r, "the queries at CoreDNS", textQueries(r, centralPods, near), 1)
		r.Kube().Try("exec", "closed", "--", "/workload", "txt", textName).Exits(1, "the first query failed")
		rig.Equal(r, "the queries after one of a pod that may send none", textQueries(r, cachePods, far), 20)
	})
	stage("the caches are replaced", func(r *rig.Rig) {
		const edit = `{"spec": {"template": {"metadata": {"annotations": {"slipway/fingerprint": "edited"}}}}}`
		r.Kube().Run("patch", "--namespace=kube-system", "daemonset", "coredns-cache", "--patch="+edit)
		r.Kube().Run("rollout", "status", "--namespace=kube-system", "daemonset", "coredns-cache", "--timeout=5m")
		r.Apply().Exits(rig.Done, "coredns-cache")
		r.Lacks("the caches", systemPods(r, cachePods, "{.items[*].metadata.annotations}"), "edited")
	})
	r.Stage("caches that lose CoreDNS step aside", testCacheStepsAside)
	stage("off", func(r *rig.Rig) {
		r.Edit(func(f *rig.File) { f.DNS.NodeCache = false })
		r.Apply().OK()
		left := r.Kube().Run("get", "--namespace=kube-system", "daemonsets,pods,services,configmaps", "--output=yaml")
		r.Lacks("kube-system", left, "coredns-cache", "PreferSameNode")
		r.Kube().Run("exec", "during", "--", "/workload", "txt", textName)
		r.Slipway("status").Exits(rig.Done, "cluster DNS from 2 of 2")
		r.Apply().Exits(rig.Done, "Nothing to do")
		rig.Equal(r, "CoreDNS's pod", systemPods(r, centralPods, "{.items[*].metadata.uid}"), central)
	})
}

// testCacheCutOff turns the caches on under a policy that lets them send nothing, and then lifts that.
func testCacheCutOff(r *rig.Rig) {
	kube := r.Kube()
	r.WriteFile("cut-off.yaml", "---\n"+policyText("cut-off", `{podSelector: {matchLabels: {slipway/workload: coredns-cache}}, policyTypes: [Egress]}`))
	kube.Run("apply", "--namespace=kube-system", "--validate=false", "--filename=cut-off.yaml")
	defer kube.Run("delete", "--namespace=kube-system", "--filename=cut-off.yaml")
	r.Edit(func(f *rig.File) { f.DNS.NodeCache = true })
	r.KillApply(func(e rig.Event) bool { return e.Component == "readiness" && e.Kind == "started" })
	r.Eventually("each cache to find that it gets no answer", func() error {
		for _, h := range []string{"cp1", "w1"} {
			if log := r.Slipway("logs", h, "coredns-cache").Stdout; strings.Count(log, "i/o timeout") < 2 {
				return errors.New("the log on " + h + " has: " + log)
			}
		}
		return nil
	})
	rig.Equal(r, "whether the caches are ready", systemPods(r, cachePods, "{.items[*].status.containerStatuses[0].ready}"), "false false")
}

// testCacheStepsAside leaves the caches' Service without endpoints. Lookups fail until the caches have noticed.
func testCacheStepsAside(r *rig.Rig) {
	kube := r.Kube()
	kube.Run("patch", "--namespace=kube-system", "service", "coredns-cache-upstream", `--patch={"spec": {"selector": {"slipway/workload": "none"}}}`)
	r.Eventually("the caches to have restarted, and to wait", func() error {
		const path = "{range .items[*].status.containerStatuses[0]}{.restartCount} {.ready},{end}"
		if got := systemPods(r, cachePods, path); got != "1 false,1 false," {
			return errors.New("their restarts and readiness are " + got)
		}
		return nil
	})
	// A probe has one lookup under way at a time, and the repair may end before one that went to a cache times out.
	awaitTime(r, "the lookups from before to end", time.Now().Add(5*time.Second))
	kube.WithoutFailedLookup([]rig.Host{r.Host("cp1"), r.Host("w1")}, func() {
		r.Slipway("status").Exits(rig.Attention, "coredns-cache")
		r.Apply().OK()
	})
}

func systemPods(r *rig.Rig, selector, path string, flags ...string) string {
	r.Helper()
	return r.Kube().Run(append([]string{"get", "pods", "--namespace=kube-system", "--selector=" + selector, "--output=jsonpath=" + path}, flags...)...)
}

// textQueries counts the queries for TXT records that a host's pod has had.
func textQueries(r *rig.Rig, selector string, h rig.Host) (total int) {
	r.Helper()
	metrics := h.Curl("http://" + systemPods(r, selector, "{.items[0].status.podIP}", "--field-selector=spec.nodeName="+h.Name) + ":9153/metrics").Body
	r.Contains("the metrics", metrics, "coredns_build_info")
	for line := range strings.Lines(metrics) {
		if strings.HasPrefix(line, "coredns_dns_requests_total{") && strings.Contains(line, `type="TXT"`) {
			count, err := strconv.Atoi(strings.Fields(line)[1])
			r.NoError(err)
			total += count
		}
	}
	return total
}

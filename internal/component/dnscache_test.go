package component

import (
	"encoding/json"
	"net/netip"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-k8s/slipway/internal/component/apiobject"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/test/golden"
)

const withNodeCache = "dns: {nodeCache: true}"

func rendered[T any](t *testing.T, a API, ref string) (object T) {
	t.Helper()
	for _, addon := range ForAPI(a) {
		for _, o := range addon.Objects {
			if o.Ref.String() == ref {
				must(0, json.Unmarshal(o.JSON, &object))
				return object
			}
		}
	}
	t.Fatalf("there is no %s", ref)
	return object
}

func TestTheDNSCachesObjects(t *testing.T) {
	_, cache, _ := strings.Cut(showAPI(defaultSite(t, withNodeCache).api()), "==== "+DNSCache+"\n")
	golden.Check(t, "testdata/dns-cache.txt", cache)
}

func TestTheDNSCacheRestartsNothingElse(t *testing.T) {
	on := defaultSite(t, withNodeCache)
	wantRestarts(t, withNodeCache, defaultSite(t), on, DNSCache)
	for _, edit := range []string{"dns: {upstreams: [192.0.2.53]}", "dns: {corefile: '.:53 {}'}"} {
		wantRestarts(t, edit, on, defaultSite(t, withNodeCache, edit), CoreDNS)
	}
}

func TestARotationLeavesTheDNSCacheAlone(t *testing.T) {
	a := defaultSite(t, withNodeCache).api()
	before := *dnsCache(a).Workload
	a.Keys.Reloads = map[string]int{CoreDNS: 1}
	if *dnsCache(a).Workload != before || *dnsCachePod(a).AutomountServiceAccountToken {
		t.Error("it is replaced, or has a token for which it would have to be")
	}
}

func TestPodsAskTheCachesAndCoreDNSButCachesOnlyCoreDNS(t *testing.T) {
	a := defaultSite(t, withNodeCache).api()
	cache := rendered[appsv1.DaemonSet](t, a, "DaemonSet/"+DNSCache).Spec.Template
	central := rendered[appsv1.Deployment](t, a, "Deployment/"+CoreDNS).Spec.Template
	for name, want := range map[string][2]bool{DNSApp: {true, true}, dnsCacheUpstream: {false, true}} {
		selector := labels.SelectorFromSet(rendered[corev1.Service](t, a, "Service/"+name).Spec.Selector)
		if got := [2]bool{selector.Matches(labels.Set(cache.Labels)), selector.Matches(labels.Set(central.Labels))}; got != want {
			t.Errorf("%s leads to the caches and to CoreDNS: %v, want %v", name, got, want)
		}
	}
	if own, usual := cache.Spec.Containers[0], central.Spec.Containers[0]; own.Image != usual.Image || !slices.Equal(own.Ports, usual.Ports) {
		t.Errorf("the cache has the image %s and the ports %v, which are not CoreDNS's", own.Image, own.Ports)
	}
}

func TestTheDNSCacheWaitsForAnUpgradeToPreferANode(t *testing.T) {
	for minor, want := range map[int]bool{33: false, 34: true} {
		a := defaultSite(t, withNodeCache).api()
		a.Kubernetes.Minor = minor
		text := showAPI(a)
		if strings.Contains(text, "trafficDistribution: PreferSameNode") != want || strings.Contains(text, DNSCache) != want {
			t.Errorf("1.%d should have a cache that is preferred: %v", minor, want)
		}
	}
}

func TestTheDNSCacheAsksInThePrimaryFamily(t *testing.T) {
	s := defaultSite(t, withNodeCache)
	s.cluster.Network.ServiceCIDRs = []netip.Prefix{netip.MustParsePrefix("fd00:10:96::/112")}
	config := rendered[corev1.ConfigMap](t, s.api(), "ConfigMap/"+DNSCache).Data["Corefile"]
	address := rendered[corev1.Service](t, s.api(), "Service/"+dnsCacheUpstream).Spec.ClusterIP
	if address != "fd00:10:96::b" || strings.Count(config, "forward . [fd00:10:96::b]:53 {") != 2 {
		t.Errorf("the Service is at %s, and the cache has:\n%s", address, config)
	}
}

func TestADNSCacheThatIsOffLeavesNoObject(t *testing.T) {
	made := lists.Map(dnsCache(defaultSite(t, withNodeCache).api()).Objects, func(o apiobject.Object) state.ObjectRef { return o.Ref })
	unwanted := UnwantedInAPI(defaultSite(t).cluster)[0].Objects
	if left := lists.Without(made, func(ref state.ObjectRef) bool { return slices.Contains(unwanted, ref) }); len(left) > 0 {
		t.Errorf("it leaves %v", left)
	}
}

package component

import (
	"encoding/base64"
	"fmt"
	"net/netip"

	"golang.org/x/net/dns/dnsmessage"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/component/apiobject"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// The cache on each node is one more pod behind the DNS Service, which then prefers the asker's own node. So neither
// resolv.conf nor the Service's selector ever changes, a NetworkPolicy that allows CoreDNS allows the caches too, and a
// node whose cache is not ready asks the Service's other pods. The caches ask CoreDNS through a second Service.

// DNSCache names the cache's group of objects, and its pods.
const DNSCache = "coredns-cache"

const dnsCacheUpstream = DNSCache + "-upstream"

// dnsCacheCorefile takes the address of the second Service, and a name that is never cached: the data-path probe asks for
// it, and must see a broken CoreDNS at once.
//
// A cache that is told to stop fails its readiness probe, and serves on for the lameduck's time. kube-proxy must have
// dropped its UDP flows by the end of that, or a query that reuses the port of one would be lost.
//
// The second server lets the kubelet ask over plain HTTP whether the cache reaches CoreDNS. Its status is 200 even for a
// SERVFAIL, but with max_fails 0 it tries for 5 seconds first, and the probe times out. Each probe gets a new socket, since
// a NetworkPolicy lets an open one go on.
const dnsCacheCorefile = `.:53 {
    errors
    health {
        lameduck 10s
    }
    ready
    prometheus :9153
    cache {
        success 9984 30 0
        denial 9984 5 0
        servfail 0
        disable success %[2]s
        disable denial %[2]s
    }
    forward . %[1]s {
        max_concurrent 1000
    }
    reload
    loadbalance
}
https://.:8053 {
    errors
    forward . %[1]s {
        prefer_udp
        max_fails 0
        expire 1s
    }
}
`

// cachesDNS waits for an upgrade to bring a Kubernetes that can prefer a node.
func (a API) cachesDNS() bool {
	return a.Cluster.DNS.NodeCache && a.Kubernetes.Minor >= networking.FirstNodeCacheMinor
}

func dnsCache(a API) Addon {
	network := a.Cluster.Network
	upstream := network.DNSUpstreamAddress()
	config := fmt.Sprintf(dnsCacheCorefile, netip.AddrPortFrom(upstream, 53), network.APIName())
	template, selector := podTemplate(DNSApp, dnsCachePod(a), config, a.image(CoreDNS).Digest)
	template.Labels = map[string]string{state.AppLabel: DNSApp, state.WorkloadLabel: DNSCache}
	selector.MatchLabels = template.Labels
	return Addon{
		Name: DNSCache,
		Objects: []apiobject.Object{
			apiobject.ConfigMap(apiobject.InSystem(DNSCache), map[string]string{"Corefile": config}),
			apiobject.New("v1", "Service", &corev1.Service{ObjectMeta: apiobject.InSystem(dnsCacheUpstream), Spec: corev1.ServiceSpec{
				ClusterIP: upstream.String(), Selector: map[string]string{state.WorkloadLabel: DNSApp}, Ports: servicePorts(dnsPorts),
			}}),
			daemonSet(apiobject.InSystem(DNSCache), selector, template),
		},
		Workload: &Workload{App: DNSCache, Fingerprint: template.Annotations[state.FingerprintAnnotation]},
	}
}

// withoutDNSCache is what a cluster that has no cache must not keep.
func withoutDNSCache() Unwanted {
	ref := func(kind, name string) state.ObjectRef {
		return state.ObjectRef{Kind: kind, Namespace: metav1.NamespaceSystem, Name: name}
	}
	return Unwanted{DNSCache, []state.ObjectRef{ref("DaemonSet", DNSCache), ref("Service", dnsCacheUpstream), ref("ConfigMap", DNSCache)}}
}

func dnsCachePod(a API) corev1.PodSpec {
	pod := coreDNSPod(a)
	// Without a token, it needs no restart in a rotation.
	pod.ServiceAccountName, pod.AutomountServiceAccountToken = "", new(false)
	pod.PriorityClassName, pod.Tolerations = "system-node-critical", []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	pod.Volumes[0].ConfigMap.Name = DNSCache
	cache := &pod.Containers[0]
	cache.Name, cache.Resources.Requests = DNSCache, requests("25m", "30Mi").Requests
	// A cache takes queries only once it has reached CoreDNS, and goes back to waiting if it no longer does.
	name := a.Cluster.Network.APIName()
	cache.StartupProbe, cache.LivenessProbe = reachesCoreDNS(name, 2, 1800), reachesCoreDNS(name, 5, 3)
	cache.ReadinessProbe = httpProbe("http://:8181/ready", 2, 1)
	return pod
}

// reachesCoreDNS asks for a name as RFC 8484 has it.
func reachesCoreDNS(name string, period, failures int32) *corev1.Probe {
	// Only a domain that is too long for DNS fails here, and the probe then rightly never passes.
	whole, _ := dnsmessage.NewName(name + ".")
	message := dnsmessage.Message{Questions: []dnsmessage.Question{{Name: whole, Type: dnsmessage.TypeA, Class: dnsmessage.ClassINET}}}
	query, _ := message.Pack()
	probe := httpProbe("http://:8053/dns-query", period, failures)
	probe.HTTPGet.Path += "?dns=" + base64.RawURLEncoding.EncodeToString(query)
	probe.TimeoutSeconds = 3
	return probe
}

package clusterfile

import (
	"fmt"
	"testing"
)

func TestAnotherNetworkAndDNS(t *testing.T) {
	c, err := Parse([]byte(minimal + "network: {cni: none, podCIDRs: [], kubeProxy: ipvs}\ndns: {replicas: 3, podNameserver: 169.254.20.10}\n" +
		"components: {controllerManager: {args: {allocate-node-cidrs: false}}}"))
	if err != nil {
		t.Fatal(err)
	}
	record, err := c.Record()
	if err == nil {
		c, err = ParseRecord(record)
	}
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "what the record keeps", fmt.Sprint(c.Network.PodCIDRs != nil, c.Network.PodCIDRs, c.DNS.Replicas, c.Nameservers()), "true [] 3 [169.254.20.10]")

	for text, want := range map[string]string{
		"network: {podCIDRs: []}": "give one range, or one IPv4 and one IPv6 range",
		"network: {kubeProxy: none}\ncomponents: {kubeProxy: {args: {v: 2}}}":   "no effect with network.kubeProxy: none",
		"components: {controllerManager: {args: {allocate-node-cidrs: false}}}": "the pod network relies on it",
		"components: {kubelet: {config: {clusterDNS: [169.254.20.10]}}}":        "set dns.podNameserver instead",
		"dns: {managed: false, replicas: 2}":                                    "no effect with managed: false",
		"dns: {managed: false, nodeCache: true}":                                "no effect with managed: false",
		"dns: {replicas: 0}":                                                    "dns.replicas",
		"dns: {podNameserver: 127.0.0.53}":                                      "that pods can reach",
	} {
		wantProblem(t, minimal+text, want)
	}
}

func TestANodeCacheNeedsAKubernetesThatCanPreferANode(t *testing.T) {
	const file = "apiVersion: slipway/v1\nkind: Cluster\nname: a\n" +
		"nodes: [{role: control-plane, address: 192.0.2.1}]\nkubernetes: %s\ndns: {nodeCache: %t}\n"
	wantProblem(t, fmt.Sprintf(file, "v1.33.4", true), "needs Kubernetes 1.34 or later")
	for _, text := range []string{fmt.Sprintf(file, "v1.33.4", false), fmt.Sprintf(file, "v1.34.3", true)} {
		if _, err := Parse([]byte(text)); err != nil {
			t.Errorf("%s: %v", text, err)
		}
	}
}

//go:build bench

package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/netip"
)

// The shape of the made-up cluster. Only the number of pods, and with it of nodes, differs between its sizes.
const (
	podsPerNode      = 110
	madeUpNamespaces = 50
	madeUpTeams      = 10
	// policiesPerNamespace are three for all its pods, and then one for each application.
	policiesPerNamespace = manyPolicies / madeUpNamespaces
	sharedPolicies       = 3
	appsPerNamespace     = policiesPerNamespace - sharedPolicies
	// ownNode runs the daemon, and has the first podsPerNode pods.
	ownNode = 0
)

var (
	madeUpPodRange = netip.MustParsePrefix("10.244.0.0/16")
	madeUpApps     = [appsPerNamespace]string{"gateway", "web", "api", "worker", "search", "cache", "database"}
	madeUpStages   = []string{"production", "production", "staging"}
)

func nodeName(node int) string        { return fmt.Sprintf("node-%02d", node) }
func nodeAddress(node int) netip.Addr { return netip.AddrFrom4([4]byte{192, 0, 2, byte(10 + node)}) }
func namespaceName(n int) string      { return fmt.Sprintf("project-%02d", n%madeUpNamespaces) }
func teamName(n int) string           { return fmt.Sprintf("team-%d", n%madeUpTeams) }

func podAddress(node, host int) netip.Addr {
	address := madeUpPodRange.Addr().As4()
	address[2], address[3] = byte(node), byte(host)
	return netip.AddrFrom4(address)
}

// podValues fill in the template of a pod.
type podValues struct {
	Namespace, Name, UID, App, Node string
	Address, NodeAddress            netip.Addr
	// Port is the number of the one named "http", which differs between applications.
	Port int
}

// madeUpPod spreads each node's pods over all namespaces and applications. A pod's next generation has another name and address.
func madeUpPod(i, generation int) podValues {
	node, app := i/podsPerNode, (i+i/madeUpNamespaces)%appsPerNamespace
	id := sha256.Sum256(fmt.Append(nil, i, generation))
	return podValues{
		Namespace: namespaceName(i), Name: fmt.Sprintf("%s-6d4cf56db6-%x", madeUpApps[app], id[:5]), App: madeUpApps[app], Port: 8080 + app,
		UID:  fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:16]),
		Node: nodeName(node), NodeAddress: nodeAddress(node), Address: podAddress(node, 2+i%podsPerNode+generation%2*podsPerNode),
	}
}

// madeUpCluster writes its objects, and the changes to them, to a stand-in API.
type madeUpCluster struct {
	api  *standInAPI
	pods int
	// The changes are counted, so that each is a new one.
	replacedPods, witnessedPods, witnessMoves int
}

func makeUpCluster(api *standInAPI, pods int) (*madeUpCluster, error) {
	c := &madeUpCluster{api: api, pods: pods}
	var err error
	for node := range c.spareNode() + 1 {
		values := map[string]any{"Name": nodeName(node), "Address": nodeAddress(node), "Pods": netip.PrefixFrom(podAddress(node, 0), 24)}
		err = errors.Join(err, api.record(added, nodesPath, nodeName(node), "madeup-node.yaml", values))
	}
	for n := range madeUpNamespaces {
		values := map[string]any{"Name": namespaceName(n), "Team": teamName(n), "Stage": madeUpStages[n%len(madeUpStages)]}
		err = errors.Join(err, api.record(added, namespacesPath, namespaceName(n), "madeup-namespace.yaml", values))
	}
	// The witness makes up the number.
	for i := 0; i < manyPolicies-1 && err == nil; i++ {
		err = c.addPolicy(i/policiesPerNamespace, i%policiesPerNamespace)
	}
	for i := 0; i < pods && err == nil; i++ {
		err = c.recordPod(added, madeUpPod(i, 0))
	}
	return c, errors.Join(err, c.recordWitness(added))
}

// spareNode is the last, and has only the pods that the witness admits.
func (c *madeUpCluster) spareNode() int { return (c.pods + podsPerNode - 1) / podsPerNode }

func (c *madeUpCluster) recordPod(kind string, pod podValues) error {
	return c.api.record(kind, podsPath, pod.Namespace+"/"+pod.Name, "madeup-pod.json", pod)
}

func (c *madeUpCluster) addPolicy(namespace, n int) error {
	names := append([]string{"default-deny", "allow-dns", "allow-monitoring"}, madeUpApps[:]...)
	key := namespaceName(namespace) + "/" + names[n]
	return c.api.record(added, policiesPath, key, "madeup-policy.yaml", map[string]any{
		"Namespace": namespaceName(namespace), "Name": names[n], "Team": teamName(namespace), "Partner": namespaceName(namespace + n),
		"Caller": madeUpApps[(n+1)%appsPerNamespace], "Callee": madeUpApps[(n+2)%appsPerNamespace],
		"Block": fmt.Sprintf("198.18.%d", namespace), "Offset": 16 * n,
	})
}

func (c *madeUpCluster) witnessPort() uint16 { return uint16(20000 + c.witnessMoves) }

func (c *madeUpCluster) recordWitness(kind string) error {
	values := map[string]any{"Namespace": namespaceName(0), "Name": witnessPolicy, "Port": c.witnessPort()}
	return c.api.record(kind, policiesPath, namespaceName(0)+"/"+witnessPolicy, "madeup-policy.yaml", values)
}

// moveWitnessPort changes the witness policy, and returns the port that it now admits.
func (c *madeUpCluster) moveWitnessPort() (uint16, error) {
	c.witnessMoves++
	return c.witnessPort(), c.recordWitness(modified)
}

// addWitnessedPod starts a pod on another node that the witness policy admits, and returns its address.
func (c *madeUpCluster) addWitnessedPod() (netip.Addr, error) {
	pod := madeUpPod(c.spareNode()*podsPerNode+c.witnessedPods, 0)
	pod.App = witnessPolicy
	c.witnessedPods++
	return pod.Address, c.recordPod(added, pod)
}

// replacePod replaces the other nodes' pods in turn, as a rollout does. It may run beside the other changes.
func (c *madeUpCluster) replacePod() error {
	others := c.pods - podsPerNode
	i, generation := podsPerNode+c.replacedPods%others, c.replacedPods/others
	c.replacedPods++
	return errors.Join(c.recordPod(added, madeUpPod(i, generation+1)), c.recordPod(deleted, madeUpPod(i, generation)))
}

package podnet

import (
	"context"
	"errors"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/slipway-k8s/slipway/internal/agent/datapath"
	"github.com/slipway-k8s/slipway/internal/agent/kubeapi"
	"github.com/slipway-k8s/slipway/internal/agent/netpolicy"
	"github.com/slipway-k8s/slipway/internal/agent/nft"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/lib/wait"
	"github.com/slipway-k8s/slipway/internal/model/daemon"
)

// policyFamilies are both, also in a cluster of one: its pods still have link-local addresses in the other.
var policyFamilies = []netip.Addr{netip.IPv4Unspecified(), netip.IPv6Unspecified()}

// cluster is what the daemon knows of the API's objects.
type cluster struct {
	nodes      store[node]
	policies   store[netpolicy.Policy]
	pods       store[netpolicy.Pod]
	namespaces store[netpolicy.Namespace]
}

// policyInputs sums up what the tables depend on. Without policies, that is nothing else.
type policyInputs struct{ policies, nodes, pods, namespaces summary }

func (c *cluster) policyInputs() policyInputs {
	if policies := c.policies.summary(); policies.items == 0 {
		needless := summary{knows: heard}
		return policyInputs{policies, needless, needless, needless}
	}
	return policyInputs{c.policies.summary(), c.nodes.summary(), c.pods.summary(), c.namespaces.summary()}
}

// leastKnown returns how well all are known, and the kind of one that is known no better.
func (in policyInputs) leastKnown() (knows knowledge, kind string) {
	levels := []knowledge{in.policies.knows, in.nodes.knows, in.pods.knows, in.namespaces.knows}
	knows = slices.Min(levels)
	return knows, []string{policyKind.name, nodeKind.name, podKind.name, namespaceKind.name}[slices.Index(levels, knows)]
}

// enforcer keeps the tables that enforce NetworkPolicy. They stay as they are while it does not run, or does not know.
type enforcer struct {
	*service

	mu sync.Mutex
	// tables were compiled from inputs and attached.
	tables   []nft.Wanted
	inputs   policyInputs
	attached []attachment
	// inherited is the handle of a table that an earlier run left for the pods in attached, or zero.
	inherited uint64
}

// inherit notes what is in force at the start. It may be newer than the cache, and is never older.
func (e *enforcer) inherit() {
	e.inherited, _ = e.primaryTable().Handle() // without it, the cache counts
	e.attached, _ = readAttachments()
}

// disinherit is for a pod that asks to start. It may have been attached before this run, and is in no earlier table.
func (e *enforcer) disinherit() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.inherited = 0
}

func (e *enforcer) primaryTable() nft.TableID {
	return nft.TableID{Family: nft.FamilyOf(e.config.Address), Name: netpolicy.TableName}
}

func (e *enforcer) pass() bool { return e.enforce() == nil }

// enforce returns once the kernel has the rules for all that is known now.
func (e *enforcer) enforce() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	err := e.converge()
	e.health.set(policing, err)
	return err
}

func (e *enforcer) converge() error {
	inputs := e.policyInputs()
	knows, kind := inputs.leastKnown()
	switch {
	case knows == unknown && e.config.Yield:
		return nil // a cluster that is leaving the built-in network may never have let it read them
	case knows == unknown:
		return waitingFor(kind)
	}
	attached, err := readAttachments()
	if err != nil {
		return err
	}
	samePods := slices.Equal(attached, e.attached)
	if knows == remembered && samePods && e.inherited != 0 {
		if handle, err := e.primaryTable().Handle(); err != nil || handle == e.inherited {
			return err
		}
	}
	began, last := time.Now(), e.tables
	if e.tables == nil || inputs != e.inputs || !samePods {
		e.tables, e.inputs, e.attached, e.inherited = compileTables(e.config, &e.cluster, attached), inputs, attached, 0
	}
	if last == nil {
		last = e.tables
	}
	for i, table := range e.tables {
		written, failure := table.EnsureAfter(last[i])
		if err = errors.Join(err, failure); written {
			e.log.Info("policies in force", "table", table.TableID, "chains", len(table.Chains), "took", time.Since(began))
		}
	}
	return err
}

func compileTables(config daemon.PodNetworkConfig, c *cluster, attached []attachment) []nft.Wanted {
	in := netpolicy.Input{Bridge: bridgeName}
	var nodes []node
	if in.Policies, _ = c.policies.snapshot(); len(in.Policies) > 0 {
		in.Pods, _ = c.pods.snapshot()
		in.Namespaces, _ = c.namespaces.snapshot()
		nodes, _ = c.nodes.snapshot()
	}
	in.Attachments = lists.Map(attached, func(a attachment) netpolicy.Attachment { return a.Attachment })
	var inputs []netpolicy.Input
	for _, family := range policyFamilies {
		in.Family, in.Range, in.Probes, in.Gateways = nft.FamilyOf(family), netip.Prefix{}, nil, map[netip.Addr]netip.Addr{}
		for _, n := range nodes {
			pods := n.like(family).PodCIDR
			if n.Name == config.Node {
				in.Range = pods
			}
			if pods.IsValid() {
				in.Probes = append(in.Probes, datapath.ProbeAddress(pods))
				in.Gateways[datapath.Gateway(pods)] = n.like(family).Address
			}
		}
		inputs = append(inputs, in)
	}
	tables := append(netpolicy.Compile(inputs...), netpolicy.GuardSources(in.Policies, in.Attachments))
	return lists.Map(tables, nft.Want)
}

const (
	admitInterval = 100 * time.Millisecond
	// admitTimeout ends a pod's wait with an error. The kubelet then tries again.
	admitTimeout = 20 * time.Second
	// confirmTimeout is how long the API may take before a pod starts by what is known without it.
	confirmTimeout = 3 * time.Second
	// podPatience is how long a pod waits for its own object. A static pod may have none, and then starts isolated.
	podPatience = 3 * time.Second
)

// admit returns once the policies of a pod that is about to start are in force. The kubelet may
// have heard of the pod before this daemon has heard of a policy that was made just before it, so it asks.
func (e *enforcer) admit(ctx context.Context, pod netpolicy.Attachment) (struct{}, error) {
	began := time.Now()
	e.disinherit()
	return struct{}{}, wait.For(ctx, admitInterval, admitTimeout, func(string) {}, func(ctx context.Context) (string, error) {
		current, err := e.currentPolicies(ctx, pod.Namespace)
		if err != nil {
			return err.Error(), nil
		}
		for _, p := range current {
			if e.policies.get(p.Key()).Version != p.Version {
				return "the watch to bring the NetworkPolicy " + p.Key(), nil
			}
		}
		identified := pod.Of(e.pods.get(pod.PodKey()))
		if len(current) > 0 && !identified && time.Since(began) < podPatience {
			return "the watch to bring the pod", nil
		}
		if err := e.enforce(); err != nil {
			return err.Error(), nil
		}
		return "", nil
	})
}

// currentPolicies returns those of a namespace as the API has them, or while that is down, as they
// were last known. An API that asks for patience is not down.
func (e *enforcer) currentPolicies(ctx context.Context, namespace string) ([]netpolicy.Policy, error) {
	ctx, cancel := context.WithTimeout(ctx, confirmTimeout)
	defer cancel()
	policies, _, err := kubeapi.List(ctx, e.api, policyKind.path(namespace), policyKind.decode)
	if status, ok := errors.AsType[*kubeapi.StatusError](err); ok && status.Code == http.StatusTooManyRequests {
		return nil, err
	}
	if err != nil {
		policies, _ = e.policies.snapshot()
	}
	return slices.DeleteFunc(policies, func(p netpolicy.Policy) bool { return p.Namespace != namespace }), nil
}

package summary

import (
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/plan"
)

// Hosts are some of a cluster's nodes. Without any, they stand for the cluster itself.
type Hosts struct {
	// Names are in the order in which their turns come.
	Names []string
	// Role is empty unless they all have the same.
	Role clusterfile.Role
	// All says that the file has no other node of that role, or with an empty Role no other at all.
	All bool
}

// census knows the role of each node that the plan acts on, and how many the file has.
type census struct {
	roles  map[string]clusterfile.Role
	counts map[clusterfile.Role]int
}

func takeCensus(c *clusterfile.Cluster, steps []plan.Step) census {
	found := census{roles: map[string]clusterfile.Role{}, counts: map[clusterfile.Role]int{"": len(c.Nodes)}}
	byAddress := map[netip.Addr]clusterfile.Role{}
	for _, node := range c.Nodes {
		byAddress[node.IP()], found.roles[node.Name] = node.Role, node.Role
		found.counts[node.Role]++
	}
	for _, step := range steps {
		if role, listed := byAddress[step.Host]; listed {
			found.roles[step.Node] = role // the file need not name a node
		}
	}
	delete(found.roles, "")
	return found
}

func (c census) isWorker(node string) bool { return c.roles[node] == clusterfile.Worker }

func (c census) hosts(nodes []string) Hosts {
	if nodes[0] == "" {
		return Hosts{}
	}
	hosts := Hosts{Names: nodes, Role: c.roles[nodes[0]]}
	if slices.ContainsFunc(nodes, func(node string) bool { return c.roles[node] != hosts.Role }) {
		hosts.Role = ""
	}
	anyUnlisted := slices.ContainsFunc(nodes, func(node string) bool { return c.roles[node] == "" })
	hosts.All = !anyUnlisted && len(nodes) == c.counts[hosts.Role]
	return hosts
}

package clusterfile

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
)

// Written is a cluster file as people write it.
type Written struct {
	Cluster
	Includes
	// Sets of nodes that are chosen from the hosts without a role. Those of the control plane choose first, and the others
	// in order.
	Pools []Pool `json:"pools,omitempty"`
}

// Includes are the keys that bring in settings from elsewhere. Package compose replaces them with what they stand for.
// A Cluster has no place for them, so the applied spec can neither need those files nor ask for a source of hosts.
type Includes struct {
	// Local files whose settings come before this file's. A later one wins. Maps are merged, and so are the items of
	// lists that have names. Paths are relative to the file that has them.
	Extends []string `json:"extends,omitempty"`
	// Where hosts come from, besides nodes. It is read on each run. An entry of nodes with a host's name adds settings
	// to that host.
	NodesFrom NodeSource `json:"nodesFrom,omitzero"`
}

// NodeSource says where hosts are kept. Give one of its keys.
type NodeSource struct {
	// A local folder in which to run terraform output -json, or a file with what that printed. The hosts are the output
	// slipway_nodes, or else KubeOne's kubeone_hosts and kubeone_static_workers.
	Terraform string `json:"terraform,omitempty"`
	// The same, for OpenTofu.
	Tofu string `json:"tofu,omitempty"`
	// A local Ansible inventory in INI or YAML, with the group_vars and host_vars beside it.
	Ansible string `json:"ansible,omitempty"`
	// A command that prints a list of nodes in YAML or JSON, or Terraform's outputs. It gets SLIPWAY_CLUSTER, and has 5
	// minutes.
	Command []string `json:"command,omitempty" command:"true" local:"true"`
}

// HasSource reports whether the file has nodesFrom. It is false for an applied spec.
func (c *Cluster) HasSource() bool { return c.hasSource }

// HostsDigest stands for the hosts and where SSH reaches them, in any order. It is "" for a file without nodesFrom.
func (c *Cluster) HostsDigest() string {
	if !c.hasSource {
		return ""
	}
	hosts := lists.Map(c.Nodes, func(n Node) string {
		return fmt.Sprintf("%q %v %s %q %d", n.Name, n.Address, n.Role, n.SSH.Host, n.SSH.Port)
	})
	slices.Sort(hosts)
	return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(strings.Join(hosts, "\n"))))
}

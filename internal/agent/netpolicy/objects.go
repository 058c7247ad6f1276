// Package netpolicy compiles NetworkPolicies to one node's nftables table. It does no I/O.
package netpolicy

import (
	"encoding/json"
	"net/netip"
	"slices"
)

// Policy is a NetworkPolicy of networking.k8s.io/v1, with the API's defaults filled in.
// The agent links none of Kubernetes' own types.
type Policy struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Version is its resourceVersion.
	Version string `json:"version,omitempty"`
	Spec    Spec   `json:"spec"`
}

// Key is unique among policies.
func (p Policy) Key() string { return p.Namespace + "/" + p.Name }

// Direction is a policy type.
type Direction string

// The directions, as a selected pod sees them.
const (
	Ingress Direction = "Ingress"
	Egress  Direction = "Egress"
)

// Spec has the API's field names, as have the types below it.
type Spec struct {
	PodSelector Selector    `json:"podSelector"`
	PolicyTypes []Direction `json:"policyTypes"`
	Ingress     []Rule      `json:"ingress,omitempty"`
	Egress      []Rule      `json:"egress,omitempty"`
}

func (s Spec) isolates(d Direction) bool { return slices.Contains(s.PolicyTypes, d) }

func (s Spec) rules(d Direction) []Rule {
	if d == Ingress {
		return s.Ingress
	}
	return s.Egress
}

// Rule allows connections with any of its peers to any of its ports. An empty list stands for all.
type Rule struct {
	// From is set in a rule of ingress, and To in one of egress.
	From  []Peer `json:"from,omitempty"`
	To    []Peer `json:"to,omitempty"`
	Ports []Port `json:"ports,omitempty"`
}

// Peer is some pods, or a block of addresses.
type Peer struct {
	PodSelector       *Selector `json:"podSelector,omitempty"`
	NamespaceSelector *Selector `json:"namespaceSelector,omitempty"`
	IPBlock           *IPBlock  `json:"ipBlock,omitempty"`
}

// IPBlock keeps its ranges as text, since the API takes spellings that netip does not.
type IPBlock struct {
	CIDR   string   `json:"cidr"`
	Except []string `json:"except,omitempty"`
}

// Port is a range of ports, or with neither number nor name all those of its protocol.
type Port struct {
	Protocol string  `json:"protocol,omitempty"`
	Port     PortRef `json:"port,omitzero"`
	EndPort  uint16  `json:"endPort,omitempty"`
}

// PortRef is a number, or the name of a container's port.
type PortRef struct {
	Number uint16
	Name   string
}

// UnmarshalJSON takes a number or a string.
func (p *PortRef) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &p.Name)
	}
	return json.Unmarshal(data, &p.Number)
}

// MarshalJSON gives what was read.
func (p PortRef) MarshalJSON() ([]byte, error) {
	if p.Name != "" {
		return json.Marshal(p.Name)
	}
	return json.Marshal(p.Number)
}

// Selector is a label selector. The zero value matches everything.
type Selector struct {
	MatchLabels      map[string]string `json:"matchLabels,omitempty"`
	MatchExpressions []Requirement     `json:"matchExpressions,omitempty"`
}

// Requirement is one of a selector's expressions.
type Requirement struct {
	Key      string   `json:"key"`
	Operator string   `json:"operator"`
	Values   []string `json:"values,omitempty"`
}

func (s *Selector) matches(labels map[string]string) bool {
	if s == nil {
		return true
	}
	for key, want := range s.MatchLabels {
		if value, has := labels[key]; !has || value != want {
			return false
		}
	}
	return !slices.ContainsFunc(s.MatchExpressions, func(r Requirement) bool { return !r.matches(labels) })
}

func (r Requirement) matches(labels map[string]string) bool {
	value, has := labels[r.Key]
	switch listed := has && slices.Contains(r.Values, value); r.Operator {
	case "In":
		return listed
	case "NotIn":
		return !listed
	case "Exists":
		return has
	default:
		return !has && r.Operator == "DoesNotExist"
	}
}

// Namespace is what policies need to know of one.
type Namespace struct {
	Name   string            `json:"name"`
	Labels map[string]string `json:"labels,omitempty"`
}

// Key is unique among namespaces.
func (n Namespace) Key() string { return n.Name }

// Pod is what policies need to know of one.
type Pod struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// UID is the one that its kubelet knows it by. For a static pod, that is not its mirror's.
	UID    string            `json:"uid"`
	Labels map[string]string `json:"labels,omitempty"`
	// Addresses is empty for a pod that has ended, or is in its host's network.
	Addresses []netip.Addr `json:"addresses,omitempty"`
	Ports     []NamedPort  `json:"ports,omitempty"`
}

// Key is unique among pods.
func (p Pod) Key() string { return p.Namespace + "/" + p.Name }

// NamedPort is a container's.
type NamedPort struct {
	Name     string `json:"name"`
	Protocol string `json:"protocol"`
	Number   uint16 `json:"containerPort"`
}

// Attachment is an address that this node has given to a pod. It is known before the
// pod starts, and so before the API has it.
type Attachment struct {
	Address netip.Addr `json:"address"`
	// Port is the pod's on the bridge.
	Port      string `json:"port"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	UID       string `json:"uid"`
}

// PodKey is the Key of its pod.
func (a Attachment) PodKey() string { return a.Namespace + "/" + a.Name }

// Of says that it is the pod's, and not that of an earlier one with the same name.
func (a Attachment) Of(p Pod) bool { return a.PodKey() == p.Key() && (a.UID == p.UID || a.UID == "") }

package podnet

import (
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"
)

// node is all that the pod network needs to know about a Node. Address and
// PodCIDR are zero until the Node has them.
type node struct {
	Name    string       `json:"name"`
	Address netip.Addr   `json:"address,omitzero"`
	PodCIDR netip.Prefix `json:"podCIDR,omitzero"`
	// Those are of IPv4, and these of IPv6.
	Address6 netip.Addr   `json:"address6,omitzero"`
	PodCIDR6 netip.Prefix `json:"podCIDR6,omitzero"`
}

// like returns the node with only the family of an address, in Address and PodCIDR.
func (n node) like(addr netip.Addr) node {
	if addr.Is6() {
		return node{Name: n.Name, Address: n.Address6, PodCIDR: n.PodCIDR6}
	}
	return node{Name: n.Name, Address: n.Address, PodCIDR: n.PodCIDR}
}

// nodeSet is the latest known answer to which nodes there are. The zero value
// knows no answer, which is not the same as knowing of no nodes.
type nodeSet struct {
	mu          sync.Mutex
	byName      map[string]node // nil until there is an answer
	subscribers []chan struct{}
}

// subscribe returns a channel that is signalled after a change. Changes that
// come faster than they are taken share a signal.
func (s *nodeSet) subscribe() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := make(chan struct{}, 1)
	s.subscribers = append(s.subscribers, c)
	return c
}

func (s *nodeSet) signal() {
	for _, c := range s.subscribers {
		select {
		case c <- struct{}{}:
		default:
		}
	}
}

// replace sets a whole answer. It must come before any put or remove.
func (s *nodeSet) replace(nodes []node) {
	byName := make(map[string]node, len(nodes))
	for _, n := range nodes {
		byName[n.Name] = n
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byName == nil || !maps.Equal(s.byName, byName) {
		s.byName = byName
		s.signal()
	}
}

func (s *nodeSet) put(n node) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byName[n.Name] != n {
		s.byName[n.Name] = n
		s.signal()
	}
}

func (s *nodeSet) remove(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, ok := s.byName[name]; ok {
		delete(s.byName, name)
		s.signal()
	}
}

// snapshot returns the nodes sorted by name, and whether there is an answer.
func (s *nodeSet) snapshot() (nodes []node, known bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	nodes = slices.AppendSeq(make([]node, 0, len(s.byName)), maps.Values(s.byName))
	slices.SortFunc(nodes, func(a, b node) int { return strings.Compare(a.Name, b.Name) })
	return nodes, s.byName != nil
}

package state

import (
	"fmt"
	"net/netip"
	"slices"
)

// PathTargets are the Services that a node must reach. One that is zero is not tried.
type PathTargets struct {
	// API is the kubernetes Service.
	API netip.AddrPort `json:"api,omitzero"`
	// DNS is cluster DNS, which must give API's address for Name.
	DNS  netip.AddrPort `json:"dns,omitzero"`
	Name string         `json:"name,omitempty"`
	// Proxied says that Services are kube-proxy's work.
	Proxied bool `json:"proxied,omitempty"`
}

// PathKind is what a path leads to.
type PathKind string

// The kinds of paths.
const (
	ToPods    PathKind = "pods"
	ToService PathKind = "service"
	ToDNS     PathKind = "dns"
)

// PathKinds has them all.
var PathKinds = []PathKind{ToPods, ToService, ToDNS}

// Path is the result of sending real traffic, in small and in full-size packets.
type Path struct {
	Kind PathKind `json:"kind"`
	// Peer is the other node of a path to pods.
	Peer string     `json:"peer,omitempty"`
	To   netip.Addr `json:"to"`
	// Problem is empty if the path works. Otherwise Cause is the likeliest reason that the node can see.
	Problem string `json:"problem,omitempty"`
	Cause   string `json:"cause,omitempty"`
}

// Works says that the traffic was answered.
func (p Path) Works() bool { return p.Problem == "" }

// Target names the far end.
func (p Path) Target() string {
	switch p.Kind {
	case ToPods:
		return "pods on " + p.Peer
	case ToService:
		return "the kubernetes Service"
	default:
		return "cluster DNS"
	}
}

// Explain says how a broken path fails, and why.
func (p Path) Explain() string {
	return fmt.Sprintf("%s from %s. Likely cause: %s", p.Problem, p.To, p.Cause)
}

// DataPath is what a node's pods can reach just now.
type DataPath struct {
	// FromHost says that the node has no probe on its pod network. The host itself then tried the Services, and no pods.
	FromHost bool `json:"fromHost,omitempty"`
	// Displaced says that this is so because a pod from before there were probes has the probe's address.
	Displaced bool   `json:"displaced,omitempty"`
	Paths     []Path `json:"paths,omitempty"`
}

// LacksProbe says that no pod network offered a probe, though nothing stood in its way. It takes a nil DataPath.
func (d *DataPath) LacksProbe() bool { return d != nil && d.FromHost && !d.Displaced }

// Carries says whether all paths of a kind work, and whether any was tried. It takes a nil DataPath.
func (d *DataPath) Carries(kind PathKind) (works, tried bool) {
	if d == nil {
		return false, false
	}
	tried = slices.ContainsFunc(d.Paths, func(p Path) bool { return p.Kind == kind })
	return tried && !slices.ContainsFunc(d.Paths, func(p Path) bool { return p.Kind == kind && !p.Works() }), tried
}

// Broken says that some path does not work. It takes a nil DataPath.
func (d *DataPath) Broken() bool { return d != nil && len(d.Working().Addresses) < len(d.Paths) }

// Reach is some addresses that a node has reached, or must reach.
type Reach struct {
	// FromHost is that of the DataPath. What a host reaches says nothing of its pods, nor the other way round.
	FromHost  bool         `json:"fromHost,omitempty"`
	Addresses []netip.Addr `json:"addresses,omitempty"`
}

// Working returns what is reached. A nil DataPath reaches nothing.
func (d *DataPath) Working() (reached Reach) {
	if d == nil {
		return reached
	}
	reached.FromHost = d.FromHost
	for _, p := range d.Paths {
		if p.Works() {
			reached.Addresses = append(reached.Addresses, p.To)
		}
	}
	return reached
}

// Lost returns the first broken path to an address that was reached before, or nil. So a path
// that was broken already is never held against a change, and neither is a node that has gone since.
func (d *DataPath) Lost(reached Reach) *Path {
	if d == nil || d.FromHost != reached.FromHost {
		return nil
	}
	if i := slices.IndexFunc(d.Paths, func(p Path) bool { return !p.Works() && slices.Contains(reached.Addresses, p.To) }); i >= 0 {
		return &d.Paths[i]
	}
	return nil
}

// Regression says what a node has lost of the addresses that it reached before, or "".
func (d *DataPath) Regression(reached Reach) string {
	if lost := d.Lost(reached); lost != nil {
		return fmt.Sprintf("it no longer reaches %s: %s", lost.Target(), lost.Explain())
	}
	return ""
}

package clusterfile

import (
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// Versions pins parts that have versions of their own. With bundles, one of them must have each.
type Versions struct {
	// The version of etcd, such as 3.6.17. It never goes back by a minor.
	Etcd string `json:"etcd,omitempty"`
	// The version of containerd.
	Containerd string `json:"containerd,omitempty"`
	// The version of runc.
	Runc string `json:"runc,omitempty"`
	// The version of the CNI plugins.
	CNIPlugins string `json:"cniPlugins,omitempty"`
	// The version of CoreDNS.
	CoreDNS string `json:"coreDNS,omitempty"`
}

// Pins lists the versions that are given.
func (v Versions) Pins() []release.Pin {
	pins := []release.Pin{
		{Field: "versions.etcd", Names: []string{release.Etcd}, Version: v.Etcd},
		{Field: "versions.containerd", Names: []string{release.Containerd, release.ContainerdShim, release.Ctr}, Version: v.Containerd},
		{Field: "versions.runc", Names: []string{release.Runc}, Version: v.Runc},
		{Field: "versions.cniPlugins", Names: release.CNIPlugins(), Version: v.CNIPlugins},
		{Field: "versions.coreDNS", Names: []string{release.CoreDNS}, Version: v.CoreDNS},
	}
	return slices.DeleteFunc(pins, func(p release.Pin) bool { return p.Version == "" })
}

// check checks the pinned versions, and removes the leading v from each.
func (v *Versions) check(e *yamltree.Element) {
	for _, pin := range e.Keys() {
		if _, err := release.ParseVersion(pin.Text()); err != nil && pin.Text() != "" {
			pin.Fail("%s is not a full version of three numbers, such as 3.6.17", yamltree.Quote(pin.Text()))
		}
	}
	for _, version := range []*string{&v.Etcd, &v.Containerd, &v.Runc, &v.CNIPlugins, &v.CoreDNS} {
		*version = strings.TrimLeft(*version, "vV")
	}
}

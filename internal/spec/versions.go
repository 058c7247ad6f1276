package spec

import (
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/release"
)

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

// check also takes the v off each version.
func (v *Versions) check(e *element) {
	for _, pin := range e.keys() {
		if _, err := release.ParseVersion(pin.text()); err != nil && pin.text() != "" {
			pin.fail("%s is not a full version of three numbers, such as 3.6.17", quote(pin.text()))
		}
	}
	for _, version := range []*string{&v.Etcd, &v.Containerd, &v.Runc, &v.CNIPlugins, &v.CoreDNS} {
		*version = strings.TrimLeft(*version, "vV")
	}
}

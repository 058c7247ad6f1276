package catalog_test

import (
	"errors"
	"fmt"
	"net/netip"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/locate"
)

func (w *world) names(verb string, args []string) []string {
	switch verb {
	case "dns": // HOST ADDRESS|none|off: the file gives it a host name, which resolves so. With off it gives its address again
		if w.dns == nil {
			w.dns = map[string]netip.Addr{}
		}
		if w.dns[args[0]+".test"], _ = netip.ParseAddr(args[1]); args[1] == "off" {
			delete(w.dns, args[0]+".test")
		}
	case "no-survey": // on|off
		w.unsurveyed = args[0] == "on"
	case "addresses":
		_, membership := w.observe().Records("prod")
		return lists.Map(membership.Nodes, func(r state.MembershipNode) string { return fmt.Sprintf("%s %s %q", r.Name, r.Address, r.AddressName) })
	}
	return nil
}

func (w *world) entryInFile(name string) []byte {
	if _, named := w.dns[name+".test"]; named {
		return merge(w.entry(name), "{address: "+name+".test}")
	}
	return w.entry(name)
}

func (w *world) locate(file *clusterfile.Cluster) *clusterfile.Cluster {
	if !file.HasAddressNames() {
		return file
	}
	surveyed := w.observe()
	if w.unsurveyed {
		surveyed = state.Cluster{}
	}
	return must(locate.Clues{Resolve: func(name string) ([]netip.Addr, error) {
		if !w.dns[name].IsValid() {
			return nil, errors.New("no such host")
		}
		return []netip.Addr{w.dns[name]}, nil
	}}.Settle(file, surveyed))
}

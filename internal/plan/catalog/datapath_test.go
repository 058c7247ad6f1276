package catalog_test

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// network carries out a story's commands about the pod network.
func (w *world) network(verb string, args []string) {
	switch verb {
	case "paths": // HOST [--from-host] [--displaced] TARGET...: each is service, dns or a host, and broken if it begins with !
		found := &state.DataPath{FromHost: slices.Contains(args, "--from-host"), Displaced: slices.Contains(args, "--displaced")}
		for _, word := range args[1:] {
			target, broken := strings.CutPrefix(word, "!")
			var path state.Path
			switch {
			case strings.HasPrefix(word, "--"):
				continue
			case target == "service":
				path = state.Path{Kind: state.ToService, To: netip.MustParseAddr("10.96.0.1")}
			case target == "dns":
				path = state.Path{Kind: state.ToDNS, To: netip.MustParseAddr("10.96.0.10")}
			default:
				path = state.Path{Kind: state.ToPods, Peer: target, To: netip.AddrFrom4([4]byte{10, 244, address(target).As4()[3], 254})}
			}
			if broken {
				path.Problem, path.Cause = "no answer", "a rule on "+args[0]
			}
			found.Paths = append(found.Paths, path)
		}
		w.host(args[0]).DataPath = found
	case "policy": // NAME: the cluster has this NetworkPolicy
		w.state.API.Get().SomePolicy = args[0]
	case "earlier-network": // HOST...: they run the pod network of the last release that had no probe and enforced no policies
		for _, name := range args {
			delete(w.host(name).Files, layout.CNIBin+"/"+layout.PolicyPlugin)
			w.host(name).Binaries[layout.Store+"/slipway-node-r3/slipway-node"] = 1
			w.host(name).DataPath = &state.DataPath{FromHost: true}
		}
	}
}

package component

import (
	"encoding/json"
	"net/netip"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/daemon"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// Balancer names each host's own balancer for the API.
const Balancer = layout.BalancerUnit

var balancerDefinition = Definition{
	Name:      Balancer,
	ShortName: "balancer",
	Trusts:    []state.CA{state.ClusterCA},
	ports:     []uint16{layout.BalancerPort, layout.BalancerHealthPort},
	render:    balancer,
}

func balancer(h Host) Component {
	config := daemon.BalancerConfig{
		Format: daemon.Format, CAFile: layout.CACert, Trust: h.Keys.Reloads[Balancer],
		Listen: hostPort(loopback, layout.BalancerPort), Health: hostPort(loopback, layout.BalancerHealthPort),
	}
	servers := h.APIServers
	if h.Ahead {
		servers = []netip.Addr{h.Node.IP()}
	}
	for _, addr := range servers {
		backend := hostPort(addr, layout.APIServerPort)
		config.Backends = append(config.Backends, backend)
		if addr == h.Node.IP() {
			config.Prefer = backend
		}
	}
	configFile := daemonConfig("balancer", config).live()
	c := Component{Name: Balancer, Needs: []string{Binaries}, Files: []File{configFile}}
	// It answers its health check with the digest of the file that it has loaded.
	c.Goal.Reports = []string{state.Digest(configFile.Content)}
	c.runService(service{
		description: "Slipway's node-local balancer for the Kubernetes API",
		command:     []string{agentPath, "balancer", configFile.Path},
		settings:    []string{"OOMScoreAdjust=-999"},
		health:      state.Probe{URL: localURL(layout.BalancerHealthPort, "/healthz")},
	})
	// The other servers are needed until the host's own has stopped, and must be gone before the new kubelet starts.
	// So that file waits for the restart. It is still no part of the fingerprint, and the others return without one.
	c.Files[0].Live = !h.Ahead
	return c
}

func daemonConfig[T any](name string, config T) File {
	return file(layout.Config+"/"+name+".json", 0o644, append(must(json.MarshalIndent(config, "", "  ")), '\n'))
}

// Dispensable lists the files that a released host does without.
func Dispensable(h Host) []string {
	return lists.Map(append(balancer(h).Files, recoveryUnit(h)...), func(f File) string { return f.Path })
}

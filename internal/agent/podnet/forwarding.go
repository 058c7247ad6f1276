package podnet

import (
	"log/slog"

	"github.com/slipway-k8s/slipway/internal/agent/sysctl"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/daemon"
)

// ensureForwarding undoes what a hardening file or a tool has turned off since the boot.
func ensureForwarding(config daemon.PodNetworkConfig, uplink string, log *slog.Logger) error {
	settings := map[string]string{}
	for _, family := range families(config) {
		if family.Address.Is6() {
			settings[agentapi.IPv6Forwarding], settings["net.bridge.bridge-nf-call-ip6tables"] = "1", "1"
			continue
		}
		settings[agentapi.IPv4Forwarding], settings["net.bridge.bridge-nf-call-iptables"] = "1", "1"
		// IPv4 goes by the setting of the link that a packet came in through.
		for _, link := range []string{uplink, bridgeName, tunnelName} {
			if key := sysctl.OfLink("ipv4", link, "forwarding"); sysctl.Get(key) != "" {
				settings[key] = "1"
			}
		}
	}
	changed, err := sysctl.Ensure(settings)
	if len(changed) > 0 {
		log.Info("turned on", "sysctls", changed)
	}
	return err
}

package podnet

import (
	"encoding/json"
	"net/netip"
)

const (
	bridgeName = "slipway0"
	// leaseDir holds host-local's record of the addresses in use. It is under
	// /run so that the leases of pods that died with the host go with them.
	leaseDir = "/run/slipway-ipam"
)

type cniList struct {
	CNIVersion string      `json:"cniVersion"`
	Name       string      `json:"name"`
	Plugins    []cniPlugin `json:"plugins"`
}

type cniPlugin struct {
	Type string `json:"type"`
	*cniBridge
	Capabilities map[string]bool `json:"capabilities,omitempty"`
}

type cniBridge struct {
	Bridge           string `json:"bridge"`
	IsGateway        bool   `json:"isGateway"`
	IsDefaultGateway bool   `json:"isDefaultGateway"`
	// ForceAddress replaces an address left from an earlier range, which the
	// plugin would otherwise fail on.
	ForceAddress bool    `json:"forceAddress"`
	HairpinMode  bool    `json:"hairpinMode"`
	IPMasq       bool    `json:"ipMasq"`
	MTU          int     `json:"mtu"`
	IPAM         cniIPAM `json:"ipam"`
}

type cniIPAM struct {
	Type    string       `json:"type"`
	DataDir string       `json:"dataDir"`
	Ranges  [][]cniRange `json:"ranges"`
}

type cniRange struct {
	Subnet netip.Prefix `json:"subnet"`
}

// renderCNI returns the CNI configuration of a node with the given pod range.
func renderCNI(pods netip.Prefix, mtu int) ([]byte, error) {
	data, err := json.MarshalIndent(cniList{
		CNIVersion: "1.0.0",
		Name:       "slipway",
		Plugins: []cniPlugin{
			{Type: "bridge", cniBridge: &cniBridge{
				Bridge: bridgeName, IsGateway: true, IsDefaultGateway: true, ForceAddress: true,
				HairpinMode: true, MTU: mtu,
				IPAM: cniIPAM{Type: "host-local", DataDir: leaseDir, Ranges: [][]cniRange{{{Subnet: pods}}}},
			}},
			{Type: "portmap", Capabilities: map[string]bool{"portMappings": true}},
		},
	}, "", "  ")
	return append(data, '\n'), err
}

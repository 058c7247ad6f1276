package podnet

import (
	"encoding/json"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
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

// renderCNI returns the CNI configuration of a node with the given pod ranges.
func renderCNI(mtu int, pods ...netip.Prefix) ([]byte, error) {
	var ranges [][]cniRange
	for _, subnet := range pods {
		ranges = append(ranges, []cniRange{{subnet}})
	}
	data, err := json.MarshalIndent(cniList{
		CNIVersion: "1.0.0",
		Name:       "slipway",
		Plugins: []cniPlugin{
			{Type: "bridge", cniBridge: &cniBridge{
				Bridge: bridgeName, IsGateway: true, IsDefaultGateway: true, ForceAddress: true,
				HairpinMode: true, MTU: mtu,
				IPAM: cniIPAM{Type: "host-local", DataDir: leaseDir, Ranges: ranges},
			}},
			{Type: "portmap", Capabilities: map[string]bool{"portMappings": true}},
		},
	}, "", "  ")
	return append(data, '\n'), err
}

// hasOtherNetwork says that a runtime would find a configuration beside the given one.
func hasOtherNetwork(own string) bool {
	files, _ := os.ReadDir(filepath.Dir(own)) // without the folder there is none
	return slices.ContainsFunc(files, func(f fs.DirEntry) bool {
		return f.Name() != filepath.Base(own) && slices.Contains([]string{".conf", ".conflist", ".json"}, filepath.Ext(f.Name()))
	})
}

// Needed says that pods are on the bridge, or that no other network is there to take them.
func Needed(cniConfig string) bool {
	ports, _ := os.ReadDir("/sys/class/net/" + bridgeName + "/brif") // without the bridge there are none
	return len(ports) > 0 || !hasOtherNetwork(cniConfig)
}

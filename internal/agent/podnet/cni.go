package podnet

import (
	"encoding/json"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/agent/datapath"
	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/model/layout"
)

const (
	bridgeName = "slipway0"
	// leaseDir holds host-local's record of the addresses in use. It is under
	// /run so that the leases of pods that died with the host go with them.
	leaseDir    = "/run/slipway-ipam"
	networkName = "slipway"
	cniVersion  = "1.0.0"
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
	Subnet   netip.Prefix `json:"subnet"`
	RangeEnd netip.Addr   `json:"rangeEnd"`
}

// renderCNI returns the CNI configuration of a node with the given pod ranges.
func renderCNI(mtu int, pods ...netip.Prefix) ([]byte, error) {
	var ranges [][]cniRange
	for _, subnet := range pods {
		ranges = append(ranges, []cniRange{{subnet, datapath.ProbeAddress(subnet).Prev()}})
	}
	data, err := json.MarshalIndent(cniList{
		CNIVersion: cniVersion,
		Name:       networkName,
		Plugins: []cniPlugin{
			{Type: "bridge", cniBridge: &cniBridge{
				Bridge: bridgeName, IsGateway: true, IsDefaultGateway: true, ForceAddress: true,
				HairpinMode: true, MTU: mtu,
				IPAM: cniIPAM{Type: "host-local", DataDir: leaseDir, Ranges: ranges},
			}},
			{Type: layout.PolicyPlugin},
			{Type: portmapPlugin, Capabilities: map[string]bool{"portMappings": true}},
		},
	}, "", "  ")
	return append(data, '\n'), err
}

// leaseHolder returns the ID of the sandbox that has an address, or "".
func leaseHolder(addr netip.Addr) string {
	lease, _ := os.ReadFile(filepath.Join(leaseDir, networkName, addr.String())) // a free address has no file
	id, _, _ := strings.Cut(string(lease), "\n")
	return strings.TrimSpace(id)
}

// OtherNetworks lists the configurations that a runtime would find beside the given one.
func OtherNetworks(own string) []string {
	return slices.DeleteFunc(hostfs.Glob(filepath.Dir(own)+"/*"), func(path string) bool {
		return path == own || !slices.Contains([]string{".conf", ".conflist", ".json"}, filepath.Ext(path))
	})
}

// hasOtherNetwork leaves out those that are older than the given one, which nobody meant to take its place.
func hasOtherNetwork(own string) bool {
	ours, err := os.Stat(own)
	return slices.ContainsFunc(OtherNetworks(own), func(path string) bool {
		theirs, theirErr := os.Stat(path)
		return theirErr == nil && (err != nil || theirs.ModTime().After(ours.ModTime()))
	})
}

// Needed says that pods are on the bridge, or that no other network is there to take them.
func Needed(cniConfig string) bool {
	ports, _ := os.ReadDir("/sys/class/net/" + bridgeName + "/brif") // without the bridge there are none
	hasPods := slices.ContainsFunc(ports, func(port os.DirEntry) bool { return port.Name() != datapath.ProbeLink })
	return hasPods || !hasOtherNetwork(cniConfig)
}

package convert

import (
	"encoding/json"
	"net/netip"
	"reflect"
	"strings"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/draft"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

// settingsObjection returns the parser's problem with an edit of Settings, or "". It remembers its
// answers, since most nodes ask the same.
func (c *conversion) settingsObjection(edit func(*clusterfile.Settings)) string {
	var alone clusterfile.Settings
	edit(&alone)
	key, _ := json.Marshal(&alone) // These types are stored as JSON on hosts.
	needsCluster := clusterfile.Settings{Components: alone.Components, Runtime: alone.Runtime, Paths: alone.Paths}
	if reflect.ValueOf(&needsCluster).Elem().IsZero() {
		return c.objections.Get(key, func() string { return draft.SettingsObjection(alone) })
	}
	around, _ := json.Marshal([]any{c.cluster.Network, c.cluster.Security})
	return c.objections.Get(append(key, around...), func() string {
		return c.objection(func(trial *clusterfile.Cluster) { trial.Settings, trial.Nodes[0].Settings = alone, alone })
	})
}

// objection tries an edit on a cluster of one node, and returns the parser's problem with it, or "".
func (c *conversion) objection(edit func(*clusterfile.Cluster)) string {
	trial := clusterfile.Cluster{
		Name:       "trial",
		Kubernetes: release.Version{Major: 1, Minor: release.NewestMinor()},
		Network:    c.cluster.Network,
		Security:   c.cluster.Security,
		Nodes:      []clusterfile.Node{{Role: clusterfile.ControlPlane, Address: networking.Addresses{netip.MustParseAddr("192.0.2.1")}}},
	}
	edit(&trial)
	// Addresses and ranges are judged in the finished file.
	return draft.Objection(&trial, func(path string) bool {
		isRange := strings.HasPrefix(path, "network.podCIDRs") || strings.HasPrefix(path, "network.serviceCIDRs")
		return path != "nodes[0].address" && !isRange
	}).Message
}

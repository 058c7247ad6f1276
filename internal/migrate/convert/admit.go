package convert

import (
	"encoding/json"
	"net/netip"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"github.com/slipway-k8s/slipway/internal/migrate/ansible"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

// admit reports whether an edit may be made, given the parser's objection to it, which may be empty. It
// marks the values that the edit comes from as carried over or as refused.
func admit(objection string, from ...*value) bool {
	reason := whyUnusable(from...)
	if reason == "" {
		reason = withoutValues(objection, from)
	}
	if reason == "" {
		consume(from...)
		return true
	}
	refuseAll(from, reason)
	return false
}

// whyUnusable says why the text of some values must not be used at all, or "".
func whyUnusable(values ...*value) (reason string) {
	for _, v := range values {
		v.walk(func(v *value) {
			switch {
			case v.isSecret():
				reason = reasonSecret
			case reason == "" && v.ansible && ansible.IsTemplate(v.key+v.text()):
				reason = "it is a template, which only Ansible can fill in"
			case reason == "" && v.expands != "" && strings.Contains(v.text(), v.expands):
				reason = "it has a placeholder; fill that in first"
			}
		})
	}
	return reason
}

// settingsObjection returns the parser's problem with an edit of Settings, or "". It remembers its
// answers, since most nodes ask the same.
func (c *conversion) settingsObjection(edit func(*clusterfile.Settings)) string {
	var alone clusterfile.Settings
	edit(&alone)
	key, _ := json.Marshal(&alone) // These types are stored as JSON on hosts.
	needsCluster := clusterfile.Settings{Components: alone.Components, Runtime: alone.Runtime, Paths: alone.Paths}
	if reflect.ValueOf(&needsCluster).Elem().IsZero() {
		return c.objections.Get(key, func() string { return clusterfile.SettingsObjection(alone) })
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
	return trial.Objection(func(path string) bool {
		isRange := strings.HasPrefix(path, "network.podCIDRs") || strings.HasPrefix(path, "network.serviceCIDRs")
		return path != "nodes[0].address" && !isRange
	}).Message
}

var (
	quotation  = regexp.MustCompile(`"(\\.|[^"\\])+"(\.\.\.)?`)
	suggestion = regexp.MustCompile(`; did you mean "the value"\?`)
)

// withoutValues takes the input's text out of a message.
func withoutValues(message string, from []*value) string {
	if message == "" {
		return ""
	}
	simple := strings.NewReplacer("_", "-", " ", "-")
	message = quotation.ReplaceAllStringFunc(message, func(quoted string) string {
		text, _ := strconv.Unquote(strings.TrimSuffix(quoted, "..."))
		for _, v := range from {
			v.walk(func(v *value) {
				if strings.Contains(simple.Replace(strings.ToLower(v.text())), simple.Replace(strings.ToLower(text))) {
					quoted = `"the value"`
				}
			})
		}
		return quoted
	})
	return strings.ReplaceAll(suggestion.ReplaceAllString(message, ""), `"the value"`, "the value")
}

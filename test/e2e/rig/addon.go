//go:build e2e

package rig

import (
	"encoding/json"
	"path/filepath"
)

// Addon is an entry of addons.
type Addon struct {
	Name         string           `json:"name"`
	Namespace    string           `json:"namespace,omitzero"`
	Manifests    string           `json:"manifests,omitzero"`
	Kustomize    string           `json:"kustomize,omitzero"`
	Chart        string           `json:"chart,omitzero"`
	Values       json.RawMessage  `json:"values,omitzero"`
	SecretValues map[string]Value `json:"secretValues,omitzero"`
	Images       []string         `json:"images,omitzero"`
	Timeout      string           `json:"timeout,omitzero"`
}

// PublishedAddon returns the path of a chart or of manifests that hack/artifacts has taken from their module.
func PublishedAddon(name string) string { return filepath.Join(programs.cache, "addons", name) }

// Helm runs Helm's own program, expects success, and returns its stdout.
func (k Kube) Helm(args ...string) string {
	k.rig.Helper()
	return k.rig.WithEnv("KUBECONFIG="+k.config).Local(filepath.Join(programs.cache, "tools", "helm"), args...).OK()
}

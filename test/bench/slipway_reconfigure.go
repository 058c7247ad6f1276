//go:build bench

package main

import (
	"context"
	"encoding/json"
	"errors"
	"os"

	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/lab"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

func (r *rig) setFlag(ctx context.Context, f serverFlag) error {
	_, err := r.applyEdited(ctx, func(cluster []byte) ([]byte, error) { return withServerFlag(cluster, f) })
	return err
}

// applyVersion installs that release or upgrades to it. The lab's cluster file
// lists every cached bundle.
func (r *rig) applyVersion(ctx context.Context, v release.Version, flags ...string) (outcome, error) {
	return r.applyEdited(ctx, func(cluster []byte) ([]byte, error) { return withVersion(cluster, v) }, flags...)
}

// applyEdited edits the lab's cluster file and applies it. It then puts the file
// back, since the other scenarios install from it.
func (r *rig) applyEdited(ctx context.Context, edit func([]byte) ([]byte, error), flags ...string) (result outcome, err error) {
	path := r.lab.Path(lab.ClusterFile)
	original, err := os.ReadFile(path)
	if err != nil {
		return result, err
	}
	edited, err := edit(original)
	if err != nil {
		return result, err
	}
	if err = os.WriteFile(path, edited, 0o600); err == nil {
		result, err = r.apply(ctx, flags...)
	}
	return result, errors.Join(err, os.WriteFile(path, original, 0o600))
}

func withVersion(cluster []byte, v release.Version) (_ []byte, err error) {
	var file map[string]json.RawMessage
	if err := yaml.Unmarshal(cluster, &file); err != nil {
		return nil, err
	}
	if file["kubernetes"], err = json.Marshal(v); err != nil {
		return nil, err
	}
	return yaml.Marshal(file)
}

// withServerFlag adds components.apiServer, which the lab's cluster file lacks.
func withServerFlag(cluster []byte, f serverFlag) (_ []byte, err error) {
	var file, components map[string]json.RawMessage
	if err := yaml.Unmarshal(cluster, &file); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(file["components"], &components); err != nil {
		return nil, err
	}
	apiServer := struct {
		Args map[string]string `json:"args"`
	}{map[string]string{f.Name: f.Value}}
	if components["apiServer"], err = json.Marshal(apiServer); err != nil {
		return nil, err
	}
	if file["components"], err = json.Marshal(components); err != nil {
		return nil, err
	}
	return yaml.Marshal(file)
}

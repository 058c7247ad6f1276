//go:build bench

package main

import (
	"context"
	"encoding/json"
	"errors"
	"os"

	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/lab"
)

// setFlag edits the lab's cluster file and applies it. It then puts the file
// back, since the other scenarios install from it.
func (r *rig) setFlag(ctx context.Context, f serverFlag) error {
	path := r.lab.Path(lab.ClusterFile)
	original, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	edited, err := withServerFlag(original, f)
	if err != nil {
		return err
	}
	if err = os.WriteFile(path, edited, 0o600); err == nil {
		_, err = r.apply(ctx)
	}
	return errors.Join(err, os.WriteFile(path, original, 0o600))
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

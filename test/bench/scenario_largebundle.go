//go:build bench

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

const padding = 1 << 30

// measureLargeBundle stages one control-plane host from a bundle in which a
// single artifact is several times the CLI's memory limit.
func measureLargeBundle(ctx context.Context, r *rig) ([]figure, error) {
	dir, err := os.MkdirTemp(r.work, "large-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	binaries, bundle, cluster := filepath.Join(dir, "binaries"), filepath.Join(dir, "bundle"), filepath.Join(dir, "cluster.json")
	if err := padBinaries(r.binaries(r.bundle), binaries); err != nil {
		return nil, err
	}
	if _, err := r.slipway(ctx, "bundle", "create", "--from-binaries", binaries, "--to", bundle); err != nil {
		return nil, err
	}
	packed, err := os.Stat(bundle)
	if err != nil {
		return nil, err
	}
	if err := r.writeOneHostCluster(cluster, bundle); err != nil {
		return nil, err
	}
	if err := errors.Join(r.wipe(ctx), forgetOwnPeak()); err != nil {
		return nil, err
	}
	result, err := r.slipway(ctx, "apply", "-f", cluster, "--stage-only", "--yes")
	if err != nil {
		return nil, err
	}
	arrived, err := r.exec(ctx, r.lab.Hosts[0], nil, "find", layout.Store, "-name", release.Kubectl, "-size", fmt.Sprintf("+%dc", padding))
	if err != nil {
		return nil, err
	}
	if arrived == "" {
		return nil, errors.New("the padded kubectl did not reach the host")
	}
	log.Printf("large-bundle: slipway peaked at %.0f MiB", result.peakMiB)
	return []figure{{
		title: fmt.Sprintf("Peak memory of the CLI, with a bundle of %d MiB", packed.Size()>>20),
		unit:  mebibytes, slipway: samples{result.peakMiB}, target: cliMemoryLimit,
	}}, nil
}

// padBinaries makes a folder like from, whose kubectl ends in bytes that cannot
// be compressed. It still runs.
func padBinaries(from, to string) error {
	entries, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	if err := os.Mkdir(to, 0o755); err != nil {
		return err
	}
	for _, entry := range entries {
		place := os.Symlink
		if entry.Name() == release.Kubectl {
			place = copyPadded
		}
		if err := place(filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

func copyPadded(from, to string) error {
	program, err := os.Open(from)
	if err != nil {
		return err
	}
	defer program.Close()
	padded, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(padded, io.MultiReader(program, io.LimitReader(rand.NewChaCha8([32]byte{}), padding)))
	return errors.Join(err, padded.Close())
}

// writeOneHostCluster writes the lab's cluster file with only its first host,
// and another bundle.
func (r *rig) writeOneHostCluster(path, bundle string) error {
	var file struct {
		APIVersion string            `json:"apiVersion"`
		Kind       string            `json:"kind"`
		Name       string            `json:"name"`
		Kubernetes string            `json:"kubernetes"`
		Bundles    []string          `json:"bundles"`
		SSH        json.RawMessage   `json:"ssh"`
		Components json.RawMessage   `json:"components"`
		Nodes      []json.RawMessage `json:"nodes"`
	}
	if err := r.readClusterFile(&file); err != nil {
		return err
	}
	file.Bundles, file.Nodes = []string{bundle}, file.Nodes[:1]
	data, err := json.Marshal(file)
	if err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}

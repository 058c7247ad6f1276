//go:build bench

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/lab"
)

const (
	fewNodes, manyNodes = 5, 20
	// largeClusterLoad is what the machine settles to beside manyNodes.
	largeClusterLoad = 0.75
)

// growing is a lab of which the cluster file and the rig have only the first hosts.
type growing struct {
	*rig
	all   []lab.Host
	file  map[string]json.RawMessage
	nodes []json.RawMessage
}

func newGrowing(r *rig) (*growing, error) {
	g := &growing{rig: r, all: r.lab.Hosts}
	if err := r.readClusterFile(&g.file); err != nil {
		return nil, err
	}
	return g, json.Unmarshal(g.file["nodes"], &g.nodes)
}

// measureScale does the same to a cluster of five nodes, and then to one of twenty.
func measureScale(ctx context.Context, r *rig) (figures []figure, _ error) {
	g, err := newGrowing(r)
	if err != nil {
		return nil, err
	}
	adding := figure{title: fmt.Sprintf("Add a worker to %d nodes", manyNodes), unit: seconds, peerName: fmt.Sprintf("to %d nodes", fewNodes), target: 1.5}
	_, err = g.install(ctx, fewNodes)
	if err == nil {
		figures, err = r.measureLatency(ctx)
	}
	if err == nil {
		adding.peer, err = g.addWorkers(ctx, fewNodes)
	}
	if err != nil {
		return figures, err
	}

	took, err := g.install(ctx, manyNodes)
	if err != nil {
		return figures, err
	}
	figures = append(figures, figure{title: fmt.Sprintf("%d blank hosts to ready", manyNodes), unit: seconds, slipway: samples{took.Seconds()}})
	noChange, err := r.compareNoChange(ctx, "scale", noChangeRounds/2)
	if err != nil {
		return figures, err
	}
	noChange.title += fmt.Sprintf(", on %d nodes", manyNodes)
	if adding.slipway, err = g.addWorkers(ctx, manyNodes); err != nil {
		return append(figures, noChange, adding), err
	}
	rollout, err := g.rollKubelets(ctx)
	return append(figures, noChange, adding, rollout), err
}

// list narrows the cluster file and the rig to the first hosts.
func (g *growing) list(hosts int) (err error) {
	g.lab.Hosts = g.all[:hosts]
	if g.file["nodes"], err = json.Marshal(g.nodes[:hosts]); err != nil {
		return err
	}
	text, err := yaml.Marshal(g.file)
	return errors.Join(err, os.WriteFile(g.lab.Path(lab.ClusterFile), text, 0o600))
}

func (g *growing) applyAll(ctx context.Context) error {
	_, err := g.apply(ctx)
	return err
}

func (g *growing) load() float64 {
	if len(g.lab.Hosts) >= manyNodes {
		return largeClusterLoad
	}
	return idleClusterLoad
}

func (g *growing) install(ctx context.Context, hosts int) (time.Duration, error) {
	if err := g.list(hosts); err != nil {
		return 0, err
	}
	took, err := g.runEntry(ctx, entry{timed: g.applyAll}, idleHostsLoad)
	if err != nil {
		return 0, err
	}
	log.Printf("scale: %d nodes ready after %.1f s", hosts, took.ready.Seconds())
	return took.ready, g.settle(ctx, g.load())
}

// addWorkers times a blank host's joining, and takes it out again after each run.
func (g *growing) addWorkers(ctx context.Context, hosts int) (times samples, _ error) {
	added := g.all[hosts].Name
	for run := 1; run <= g.runs; run++ {
		if err := g.list(hosts + 1); err != nil {
			return times, err
		}
		took, err := g.timeToReady(ctx, func(ctx context.Context) error {
			_, err := g.apply(ctx, "--rejoin", added)
			return err
		}, g.load())
		if err != nil {
			return times, err
		}
		log.Printf("scale %d/%d: a worker joined %d nodes in %.1f s", run, g.runs, hosts, took.ready.Seconds())
		times = append(times, took.ready.Seconds())
		if run == g.runs {
			break
		}
		if _, err := g.slipway(ctx, "remove", added, "-f", g.lab.Path(lab.ClusterFile), "--yes"); err != nil {
			return times, err
		}
		if err := g.lab.Wipe(ctx, added); err != nil {
			return times, err
		}
	}
	return times, nil
}

// rollKubelets restarts every kubelet, the workers' in batches.
func (g *growing) rollKubelets(ctx context.Context) (figure, error) {
	f := figure{title: fmt.Sprintf("Kubelet setting changed on %d nodes, a quarter of the workers at a time", len(g.lab.Hosts)), unit: seconds}
	g.file["rollout"] = json.RawMessage(`{"maxUnavailable": "25%"}`)
	var err error
	if g.file["components"], err = jsonpatch.MergePatch(g.file["components"], []byte(`{"kubelet": {"config": {"maxPods": 100}}}`)); err != nil {
		return f, err
	}
	if err := g.list(len(g.lab.Hosts)); err != nil {
		return f, err
	}
	took, err := g.timeToReady(ctx, g.applyAll, g.load())
	if err == nil {
		f.slipway = samples{took.ready.Seconds()}
	}
	return f, err
}

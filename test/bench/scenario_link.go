//go:build bench

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/slipway-k8s/slipway/internal/artifact/bundle"
	"github.com/slipway-k8s/slipway/internal/lab"
	"github.com/slipway-k8s/slipway/internal/model/layout"
)

const linkMegabits = 100

// measureLink stages twenty blank hosts through one slow link, with and without a firewall between them.
func measureLink(ctx context.Context, r *rig) (_ []figure, err error) {
	g, err := newGrowing(r)
	if err == nil {
		err = g.list(manyNodes)
	}
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, g.list(len(g.all))) }()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	link := newSlowLink(linkMegabits)
	restore, err := r.relayAll(ctx, link.carry)
	defer func() { err = errors.Join(err, restore()) }()
	if err != nil {
		return nil, err
	}

	times := figure{
		title: fmt.Sprintf("Stage %d hosts through %d Mbit/s", manyNodes, linkMegabits), unit: seconds, peerName: "a copy for each", target: 0.25,
	}
	sent := figure{title: "Bytes that leave the workstation for that", unit: mebibytes, peerName: "the artifacts", target: 2}
	size, err := r.artifactsMiB()
	if sent.peer = (samples{size}); err != nil {
		return nil, err
	}
	for run := 1; run <= r.runs; run++ {
		for _, side := range []*samples{&times.slipway, &times.peer} {
			shares := side == &times.slipway
			link.sent.Store(0)
			took, err := r.stageBlank(ctx, shares)
			if err != nil {
				return nil, err
			}
			mib := float64(link.sent.Load()) / (1 << 20)
			log.Printf("link %d/%d: %.1f s and %.0f MiB, with sharing %t", run, r.runs, took.Seconds(), mib, shares)
			if *side = append(*side, took.Seconds()); shares {
				sent.slipway = append(sent.slipway, mib)
			}
		}
	}
	return []figure{times, sent}, nil
}

// artifactsMiB is the size of the bundle, and of Slipway's two programs for hosts.
func (r *rig) artifactsMiB() (size float64, _ error) {
	for _, path := range []string{
		filepath.Join(r.cache, "bundles", bundle.FileName(r.bundle.Kubernetes)), slipwayProgram + "-node", slipwayProgram + "-upkeep",
	} {
		info, err := os.Stat(path)
		if err != nil {
			return 0, err
		}
		size += float64(info.Size()) / (1 << 20)
	}
	return size, nil
}

func (r *rig) stageBlank(ctx context.Context, shares bool) (time.Duration, error) {
	const drop = "add table inet guard; add chain inet guard in { type filter hook input priority 0; }; " +
		"add rule inet guard in tcp dport %d drop"
	err := r.wipe(ctx)
	if err == nil && !shares {
		err = inParallel(ctx, r.lab.Hosts, func(ctx context.Context, h lab.Host) error {
			_, err := r.exec(ctx, h, nil, "nft", fmt.Sprintf(drop, layout.SharePort))
			return err
		})
	}
	if err = errors.Join(err, r.settle(ctx, idleHostsLoad)); err != nil {
		return 0, err
	}
	began := time.Now()
	_, err = r.apply(ctx, "--stage-only")
	return time.Since(began), err
}

//go:build bench

package main

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/google/nftables"
	"golang.org/x/sync/errgroup"
)

const (
	// loneNodeCommand makes this program the surroundings of one node's daemon: its host, and the API.
	loneNodeCommand = "lone-node"
	// updateRounds each change a policy, and then add a pod.
	updateRounds      = 5
	replacedPerSecond = 5
)

// nodeCosts is what the daemon needed. Each run adds to every list.
type nodeCosts struct {
	// Quiet and Busy are the milliseconds of updates, without and with other changes in the cluster.
	Quiet, Busy samples
	// Processor is the seconds that the daemon used for its start and the quiet updates.
	Processor samples
	PeakMiB   samples
}

func (c *nodeCosts) add(more nodeCosts) {
	c.Quiet, c.Busy = append(c.Quiet, more.Quiet...), append(c.Busy, more.Busy...)
	c.Processor, c.PeakMiB = append(c.Processor, more.Processor...), append(c.PeakMiB, more.PeakMiB...)
}

// loneNode is the daemon's host, in a cluster of which nothing else exists.
type loneNode struct {
	cluster *madeUpCluster
	witness *witness
	// configFile is the daemon's.
	configFile string
}

// runLoneNode is the child. It prints its nodeCosts as JSON.
func runLoneNode(dir, count string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	pods, err := strconv.Atoi(count)
	if err != nil {
		return err
	}
	if err := furnishHost(); err != nil {
		return err
	}
	api := startStandInAPI()
	defer api.Close()
	// A connection that lasts is cheaper to poll than a new one for each question.
	kernel, err := nftables.New(nftables.AsLasting())
	if err != nil {
		return err
	}
	defer func() { _ = kernel.CloseLasting() }()
	n := loneNode{witness: &witness{conn: kernel}}
	if n.cluster, err = makeUpCluster(api, pods); err != nil {
		return err
	}
	if n.configFile, err = configureDaemon(dir, api); err != nil {
		return err
	}
	costs, err := n.measure(ctx)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(costs)
}

// measure starts the daemon twice. The second one holds its cache of the cluster while it lists it again, which takes more memory.
func (n loneNode) measure(ctx context.Context) (costs nodeCosts, _ error) {
	first, err := n.withDaemon(ctx, func() (err error) {
		costs.Quiet, err = n.timeUpdates(ctx)
		return err
	})
	if err != nil {
		return costs, err
	}
	second, err := n.withDaemon(ctx, func() (err error) {
		costs.Busy, err = n.timeUpdatesAmidChanges(ctx)
		return err
	})
	costs.Processor, costs.PeakMiB = samples{first.processor.Seconds()}, samples{max(first.peakMiB, second.peakMiB)}
	return costs, err
}

// withDaemon calls work once a new daemon has listed the cluster and is healthy.
func (n loneNode) withDaemon(ctx context.Context, work func() error) (usage daemonUsage, err error) {
	// No cache has this pod, so it shows that the daemon has read the API.
	newPod, err := n.cluster.addWitnessedPod()
	if err != nil {
		return usage, err
	}
	daemon, err := startDaemon(ctx, n.configFile)
	if err != nil {
		return usage, err
	}
	defer func() {
		var failure error
		usage, failure = daemon.stop()
		err = errors.Join(err, failure)
	}()
	if err := daemon.awaitHealth(ctx); err != nil {
		return usage, err
	}
	if err := n.witness.await(ctx, admitsAddress(newPod)); err != nil {
		return usage, err
	}
	if err := n.witness.checkIsolated(podsPerNode); err != nil {
		return usage, err
	}
	return usage, work()
}

// timeUpdates times each change from before the API has it until the kernel's table shows it.
func (n loneNode) timeUpdates(ctx context.Context) (times samples, _ error) {
	changePolicy := func() (sign, error) {
		port, err := n.cluster.moveWitnessPort()
		return admitsPort(port), err
	}
	addPod := func() (sign, error) {
		address, err := n.cluster.addWitnessedPod()
		return admitsAddress(address), err
	}
	for range updateRounds {
		for _, change := range []func() (sign, error){changePolicy, addPod} {
			// The pause varies, so that changes do not fall in step with the daemon's passes.
			select {
			case <-ctx.Done():
				return times, context.Cause(ctx)
			case <-time.After(time.Second + rand.N(500*time.Millisecond)):
			}
			took, err := millisecondsOf(ctx, func(ctx context.Context) error {
				shown, err := change()
				if err != nil {
					return err
				}
				return n.witness.await(ctx, shown)
			})
			if err != nil {
				return times, err
			}
			times = append(times, took)
		}
	}
	return times, nil
}

func (n loneNode) timeUpdatesAmidChanges(ctx context.Context) (times samples, _ error) {
	group, ctx := errgroup.WithContext(ctx)
	timed := make(chan struct{})
	group.Go(func() (err error) {
		defer close(timed)
		times, err = n.timeUpdates(ctx)
		return err
	})
	group.Go(func() error {
		for tick := time.Tick(time.Second / replacedPerSecond); ; {
			select {
			case <-timed:
				return nil
			case <-tick:
			}
			if err := n.cluster.replacePod(); err != nil {
				return err
			}
		}
	})
	err := group.Wait()
	return times, err
}

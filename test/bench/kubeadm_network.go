//go:build bench

package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-k8s/slipway/internal/model/layout"
)

// connectPods gives kubeadm's cluster the pod network that Slipway's has, with
// nothing left running. It watches the Nodes until each has a pod range, and
// acts on a range the moment it appears.
func connectPods(ctx context.Context, hosts []*connection) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return watchPodRanges(ctx, hosts, func(owner *connection, podRange string) {
			owner.narrator.say(owner.Name, "has the pod range "+podRange)
			for _, c := range hosts {
				group.Go(func() error { return addPodRange(ctx, c, owner, podRange) })
			}
		})
	})
	return group.Wait()
}

// watchPodRanges calls found once for every host.
func watchPodRanges(ctx context.Context, hosts []*connection, found func(owner *connection, podRange string)) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	watch := hosts[0].command(ctx, "kubectl", "--kubeconfig="+adminConf, "get", "nodes", "--watch",
		`--output=jsonpath={.metadata.name} {.spec.podCIDR}{"\n"}`)
	var complaint bytes.Buffer
	watch.Stderr = &complaint
	// The master connection holds the pipes open for as long as kubectl runs.
	watch.WaitDelay = time.Millisecond
	output, err := watch.StdoutPipe()
	if err != nil {
		return err
	}
	if err := watch.Start(); err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { output.Close() })
	waiting := slices.Clone(hosts)
	for lines := bufio.NewScanner(output); len(waiting) > 0 && lines.Scan(); {
		name, podRange, _ := strings.Cut(lines.Text(), " ")
		if i := slices.IndexFunc(waiting, func(c *connection) bool { return c.Name == name }); i >= 0 && podRange != "" {
			found(waiting[i], podRange)
			waiting = slices.Delete(waiting, i, i+1)
		}
	}
	stop()
	if err := watch.Wait(); len(waiting) > 0 {
		return errors.Join(fmt.Errorf("the watch ended before %s had a pod range: %s", waiting[0].Name, &complaint), err)
	}
	return nil
}

// addPodRange configures the bridge on the range's owner, and a route on any other host.
func addPodRange(ctx context.Context, c, owner *connection, podRange string) error {
	if c != owner {
		return c.run(ctx, nil, "ip", "route", "replace", podRange, "via", owner.Address.String())
	}
	config, err := render("bridge.conflist", podRange)
	if err != nil {
		return err
	}
	return c.writeFile(ctx, layout.CNIConfigDir+"/10-bridge.conflist", config)
}

//go:build bench

package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/slipway-k8s/slipway/internal/lab"
)

const addedLatency = 50 * time.Millisecond

// measureLatency counts the round trips by which an apply with no change exceeds a login, on
// the standing cluster. All that it takes longer counts, also time that is not spent waiting.
func (r *rig) measureLatency(ctx context.Context) ([]figure, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	restore, err := r.relayAll(ctx, func(to, from *net.TCPConn, _ bool) { delay(to, from, addedLatency/2) })
	var times figure
	if err == nil {
		times, err = r.compareNoChange(ctx, "latency", noChangeRounds)
	}
	if err = errors.Join(err, restore()); err != nil {
		return nil, err
	}
	times.title, times.target = fmt.Sprintf("Apply with no change, with %d ms added to a round trip", addedLatency.Milliseconds()), 0
	more := (times.slipway.median() - times.peer.median()) / float64(addedLatency.Milliseconds())
	return []figure{times, {title: "By how much that exceeds the login", unit: roundTrips, slipway: samples{more}, target: 15}}, nil
}

// relayAll leads every host's SSH over a wire, until ctx ends. Call restore even if it fails.
func (r *rig) relayAll(ctx context.Context, carry wire) (restore func() error, _ error) {
	relays := map[string]int{}
	for _, h := range r.lab.Hosts {
		port, err := relay(ctx, h.SSHPort, carry)
		if err != nil {
			return func() error { return nil }, err
		}
		relays[strconv.Itoa(h.SSHPort)] = port
	}
	return r.redirect(relays)
}

var portNumber = regexp.MustCompile(`(?i)(port:? |\]:)(\d+)`)

// redirect gives hosts other SSH ports in the lab's files. Call restore even if it fails.
func (r *rig) redirect(ports map[string]int) (restore func() error, err error) {
	originals := map[string][]byte{}
	restore = func() (err error) {
		for path, text := range originals {
			err = errors.Join(err, os.WriteFile(path, text, 0o600))
		}
		return err
	}
	for _, name := range []string{lab.ClusterFile, lab.SSHConfigFile, lab.KnownHostsFile} {
		path := r.lab.Path(name)
		text, err := os.ReadFile(path)
		if err != nil {
			return restore, err
		}
		originals[path] = text
		moved := 0
		text = portNumber.ReplaceAllFunc(text, func(found []byte) []byte {
			parts := portNumber.FindSubmatch(found)
			if port, has := ports[string(parts[2])]; has {
				moved++
				return strconv.AppendInt(slices.Clone(parts[1]), int64(port), 10)
			}
			return found
		})
		if moved != len(ports) {
			return restore, fmt.Errorf("%s names %d of the %d ports", filepath.Base(path), moved, len(ports))
		}
		if err := os.WriteFile(path, text, 0o600); err != nil {
			return restore, err
		}
	}
	return restore, nil
}

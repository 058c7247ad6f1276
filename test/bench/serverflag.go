//go:build bench

package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lab"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

// serverFlag is a flag of the API server, named without its dashes.
type serverFlag struct{ Name, Value string }

func (f serverFlag) String() string { return "--" + f.Name + "=" + f.Value }

// listAPIServers prints the command line of each API server process on a host,
// and fails if there is none.
var listAPIServers = []string{"ps", "-ww", "-C", release.APIServer, "-o", "args="}

// inEffect wants the output of listAPIServers to show a single process, with the
// flag. Whatever answers on that host from then on is the new API server.
func (f serverFlag) inEffect(h lab.Host, processes string) error {
	if strings.Contains(strings.TrimSpace(processes), "\n") {
		return fmt.Errorf("%s runs more than one API server", h.Name)
	}
	if !slices.Contains(strings.Fields(processes), f.String()) {
		return fmt.Errorf("%s runs no API server with %s", h.Name, f)
	}
	return nil
}

// runsEverywhere is the goal of a flag change, whichever tool made it.
func (r *rig) runsEverywhere(f serverFlag) goal {
	return func(ctx context.Context, _ *judge) error {
		return inParallel(ctx, r.hosts(lab.ControlPlane), func(ctx context.Context, h lab.Host) error {
			processes, err := r.exec(ctx, h, nil, listAPIServers...)
			if err != nil {
				return err
			}
			return f.inEffect(h, processes)
		})
	}
}

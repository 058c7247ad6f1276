package cli

import (
	"context"
	"fmt"

	"github.com/slipway-k8s/slipway/internal/engine"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// findNode asks the hosts only if the file does not tell which node is meant. It never asks the API.
func findNode(ctx context.Context, dialer engine.Dialer, c *clusterfile.Cluster, word string) (clusterfile.Node, error) {
	if node, _, err := snapshot.Lookup(c, state.Cluster{}, word); err == nil {
		return node, nil
	}
	session := engine.Connect(ctx, dialer, c, c.Nodes)
	defer session.Close()
	observed := session.ObserveHosts(ctx)
	node, _, err := snapshot.Lookup(c, observed, word)
	for _, n := range c.Nodes {
		if cause := observed.Hosts[n.IP()].Cause(); err != nil && cause != nil && n.Name == "" {
			err = fmt.Errorf("%w\n  %s could not be asked for its name: %w", err, n.IP(), cause)
		}
	}
	return node, err
}

func listedNode(c *clusterfile.Cluster, observed state.Cluster, word string) (clusterfile.Node, error) {
	node, listed, err := snapshot.Lookup(c, observed, word)
	if err == nil && !listed {
		err = fmt.Errorf("%s is not in the cluster file", node.Name)
	}
	return node, err
}

// nodeChoice picks the nodes that a command logs in to.
type nodeChoice func(*clusterfile.Cluster) []clusterfile.Node

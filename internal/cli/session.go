package cli

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/client/addon"
	"github.com/slipway-k8s/slipway/internal/client/remote"
	"github.com/slipway-k8s/slipway/internal/engine"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// session is a command's connections to a cluster's hosts.
type session struct {
	*engine.Session
	cmd     *cobra.Command
	cluster *clusterfile.Cluster
	dialer  *remote.Dialer
}

// connect logs in to the nodes.
func connect(cmd *cobra.Command, c *clusterfile.Cluster, nodes []clusterfile.Node) *session {
	dialer := command.NewDialer(cmd)
	return &session{engine.Connect(cmd.Context(), dialer, c, nodes), cmd, c, dialer}
}

// connectToControlPlane logs in to the file's control plane, and to the nodes that have yet to leave the cluster's.
func connectToControlPlane(cmd *cobra.Command, c *clusterfile.Cluster) *session {
	s := connect(cmd, c, command.ControlPlane(c))
	s.Add(cmd.Context(), snapshot.VotingWorkers(c, s.ObserveHosts(cmd.Context()))...)
	return s
}

// watchAddons has the session compare the add-ons, unless they are nil because they have not been loaded.
func (s *session) watchAddons(addons addon.Set) {
	if addons != nil {
		s.WatchAddons(addons)
	}
}

// Close ends the connections, and with them the locks.
func (s *session) Close() {
	s.Session.Close()
	_ = s.dialer.Close() // nothing is left to flush
}

// openSession loads the cluster file with the secrets of the given uses, and logs in to the nodes.
func openSession(cmd *cobra.Command, file string, uses clusterfile.Use, nodes nodeChoice) (*session, error) {
	cluster, err := command.LoadCluster(cmd.Context(), file, uses)
	if err != nil {
		return nil, err
	}
	return connect(cmd, cluster, nodes(cluster)), nil
}

// inSession returns the RunE of a command that does all its work in a session.
func inSession(
	o *command.Options, uses clusterfile.Use, nodes nodeChoice, work func(context.Context, *session) error,
) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		s, err := openSession(cmd, o.File, uses, nodes)
		if err != nil {
			return err
		}
		defer s.Close()
		return work(cmd.Context(), s)
	}
}

func lockHolder(cmd *cobra.Command) state.Holder {
	return state.Holder{Who: command.WhoAmI(), Command: cmd.CommandPath(), Since: time.Now()}
}

// historyEntry begins the history's entry for a command.
func historyEntry(cmd *cobra.Command, message string, nodes []string) state.Run {
	return state.Run{ID: rand.Text(), Time: time.Now(), Who: command.WhoAmI(), Command: commandLine(cmd), Message: message, Nodes: nodes}
}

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

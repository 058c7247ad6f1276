package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/user"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/cli/ui"
	"github.com/slipway-k8s/slipway/internal/client/remote"
	"github.com/slipway-k8s/slipway/internal/engine"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/event"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
)

// session is a command's connections to a cluster's hosts.
type session struct {
	*engine.Session
	cmd     *cobra.Command
	cluster *clusterfile.Cluster
	dialer  remote.Dialer
}

// connect logs in to the nodes.
func connect(cmd *cobra.Command, c *clusterfile.Cluster, nodes []clusterfile.Node) *session {
	dialer := command.NewDialer(cmd)
	return &session{engine.Connect(cmd.Context(), dialer, c, nodes), cmd, c, dialer}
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

// changeOptions are the flags of a command that changes hosts.
type changeOptions struct {
	command.Options
	yes         bool
	lockTimeout time.Duration
}

func (o *changeOptions) add(cmd *cobra.Command) {
	o.AddFileAndOutput(cmd)
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "do not ask; required without a terminal")
	cmd.Flags().DurationVar(&o.lockTimeout, "lock-timeout", 0, "how long to wait for another run to finish")
}

// checkConsent fails, before anything is contacted, if nobody could be asked.
func (o *changeOptions) checkConsent(cmd *cobra.Command) error {
	if _, ok := command.Terminal(cmd.InOrStdin()); !ok && !o.yes {
		return command.BadUsage(errors.New("there is no terminal to ask on: pass --yes"))
	}
	return nil
}

func whoAmI() string {
	who := "someone"
	if u, err := user.Current(); err == nil {
		who = u.Username
	}
	if host, err := os.Hostname(); err == nil {
		who += "@" + host
	}
	return who
}

func lockHolder(cmd *cobra.Command) state.Holder {
	return state.Holder{Who: whoAmI(), Command: cmd.CommandPath(), Since: time.Now()}
}

// historyEntry begins the history's entry for a command.
func historyEntry(cmd *cobra.Command, message string, nodes []string) state.Run {
	return state.Run{ID: rand.Text(), Time: time.Now(), Who: whoAmI(), Command: commandLine(cmd), Message: message, Nodes: nodes}
}

func (o *changeOptions) lock(s *session) error {
	return s.Lock(s.cmd.Context(), lockHolder(s.cmd), o.lockTimeout, func(obstacle string) {
		if o.lockTimeout > 0 {
			fmt.Fprintln(s.cmd.ErrOrStderr(), "Waiting for the lock:", ui.Clean(obstacle))
		}
	})
}

// conclude prints a command's notes and last line. If the command skipped a listed host, it returns that as an error.
func (o *changeOptions) conclude(cmd *cobra.Command, notes []plan.Note, message string) error {
	if err := plan.SkippedHosts(notes); err != nil {
		ui.Notes(cmd.ErrOrStderr(), slices.DeleteFunc(notes, func(n plan.Note) bool { return n.Skipped }))
		return err
	}
	if !o.JSON() {
		ui.Notes(cmd.OutOrStdout(), notes)
		_, err := fmt.Fprintln(cmd.OutOrStdout(), message)
		return err
	}
	events := ui.NewJSON(cmd.OutOrStdout())
	defer events.Close()
	for _, note := range notes {
		events.Event(notice(note))
	}
	events.Event(event.Event{Time: time.Now(), Kind: event.Notice, Message: message})
	return nil
}

func notice(note plan.Note) event.Event {
	return event.Event{
		Time: time.Now(), Kind: event.Notice, Node: note.Node, Message: note.Message,
		Code: string(note.Code), Remedy: cmp.Or(note.Remedy, note.Code.Remedy(note.Node)),
	}
}

// The secrets that several commands need.
const (
	// toUseAPI is for a command that talks to etcd or the API, or has a certificate signed.
	toUseAPI = clusterfile.ForLogin | clusterfile.ForVault
	// toCompare is for one that also holds the hosts against the file, or shows what they run.
	toCompare = toUseAPI | clusterfile.ForHosts
)

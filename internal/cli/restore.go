package cli

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/cli/ui"
	"github.com/slipway-k8s/slipway/internal/client/backup"
	"github.com/slipway-k8s/slipway/internal/engine"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/catalog"
	"github.com/slipway-k8s/slipway/internal/plan/op/restore"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// restoreOptions are the flags of restore and recover.
type restoreOptions struct {
	runOptions
	goal       goalOptions
	from       string
	lost       []string
	identities []string
}

func (o *restoreOptions) add(cmd *cobra.Command, from string) {
	o.runOptions.add(cmd)
	o.goal.allow.Add(cmd)
	cmd.Flags().StringVar(&o.from, "from", "", from)
	cmd.Flags().StringSliceVar(&o.lost, "lost", nil, "confirm by name that these control-plane hosts are off")
	_ = cmd.MarkFlagRequired("from") // it exists
}

func newRestoreCommand() *cobra.Command {
	var o restoreOptions
	cmd := &cobra.Command{
		Use:   "restore",
		Short: "Put the cluster back as a backup, or a snapshot on the hosts, has it",
		Long: "Put etcd's data and the keys back, onto the same hosts or blank ones, and bring every node in line.\n" +
			"Nothing is stopped until the data is verified, and the present data is kept aside.\n" +
			"If it is interrupted, the same command finishes it.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.restore(cmd) },
	}
	o.add(cmd, "a backup as a file, folder or s3://BUCKET/PATH, or the name of a snapshot on the hosts")
	cmd.Flags().StringArrayVarP(&o.identities, "identity", "i", nil, "a file with a private key that opens the backup; may be repeated")
	return cmd
}

func newRecoverCommand() *cobra.Command {
	var o restoreOptions
	cmd := &cobra.Command{
		Use:   "recover",
		Short: "Rebuild etcd from a surviving member, after its quorum is lost",
		Long: "Rebuild etcd from a surviving member. Writes that had not reached that member are lost.\n" +
			"If it is interrupted, the same command finishes it.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			goal, resolver, err := o.goal.load(cmd, o.File)
			if err != nil {
				return err
			}
			defer resolver.Close()
			return o.put(cmd, goal, resolver, nil, func(session *session, observed state.Cluster) (restore.Request, error) {
				node, err := listedNode(goal.Cluster, observed, o.from)
				if err != nil {
					return restore.Request{}, fmt.Errorf("--from: %w", err)
				}
				request := restore.Request{Source: "the member on " + node.Name, Host: node.IP()}
				request.Revisions, request.Unreadable = session.Revisions(cmd.Context(), observed)
				return request, nil
			})
		},
	}
	o.add(cmd, "the surviving node")
	return cmd
}

var snapshotName = regexp.MustCompile(`^v1\.\d+\.\d+-\d+$`)

func (o *restoreOptions) restore(cmd *cobra.Command) error {
	if err := o.checkConsent(cmd); err != nil {
		return err
	}
	goal, resolver, err := o.goal.load(cmd, o.File)
	if err != nil {
		return err
	}
	defer resolver.Close()
	source := &engine.Source{}
	if name := path.Base(o.from); (snapshotName.MatchString(name) || state.IsScheduled(name)) && len(o.identities) == 0 {
		return o.put(cmd, goal, resolver, source, func(session *session, observed state.Cluster) (restore.Request, error) {
			return session.findSnapshot(observed, name, source)
		})
	}
	verified, err := openBackup(cmd, o.from, o.identities, goal.Cluster.Name)
	if err != nil {
		return err
	}
	defer verified.Close()
	fmt.Fprintf(cmd.ErrOrStderr(), "Verified %s, taken %s.\n", ui.Clean(verified.Location), verified.Taken.Local().Format(time.DateTime))
	resolver.Saved.Applied, resolver.Saved.Upgrade = verified.Applied, verified.Upgrade
	source.Keys, source.Database = verified.Keys, io.NewSectionReader(verified.Database, 0, verified.Snapshot.Size)
	source.History = verified.History
	saved := restore.SavedBackup(verified.Identity, verified.Taken, verified.Applied, verified.Membership, verified.Upgrade)
	request := restore.Request{Source: "backup " + verified.Snapshot.Digest, Saved: saved}
	return o.put(cmd, goal, resolver, source, func(*session, state.Cluster) (restore.Request, error) { return request, nil })
}

func openBackup(cmd *cobra.Command, from string, identityFiles []string, cluster string) (*backup.Verified, error) {
	if len(identityFiles) == 0 {
		return nil, command.BadUsagef("a backup needs --identity, the file with its private key")
	}
	identities, err := backup.LoadIdentities(identityFiles, command.PassphrasePrompt(cmd))
	if err != nil {
		return nil, command.BadUsage(err)
	}
	place, err := backup.ParsePlace(from)
	if err != nil {
		return nil, command.BadUsage(err)
	}
	return place.Open(cmd.Context(), identities, cluster)
}

// findSnapshot takes the first control-plane host whose copy is intact.
func (s *session) findSnapshot(observed state.Cluster, name string, source *engine.Source) (restore.Request, error) {
	errs := []error{fmt.Errorf("no control-plane host that can be reached has an intact snapshot %s", name)}
	for _, node := range command.ControlPlane(s.cluster) {
		if !observed.Hosts[node.IP()].Get().HasSnapshot(name) || node.InMaintenance() {
			continue
		}
		stored, err := s.ReadSnapshot(s.cmd.Context(), node.IP(), name)
		if err != nil {
			errs = append(errs, fmt.Errorf("  %s: %w", snapshot.NodeName(node, nil, nil), err))
			continue
		}
		source.Keys = stored.Keys
		return restore.Request{Source: "snapshot " + name, Host: node.IP(), Saved: &restore.SavedData{
			Snapshot: name, Keys: stored.KeySet, Taken: stored.Taken, Minor: stored.Kubernetes.Minor, Etcd: stored.Etcd,
		}}, nil
	}
	return restore.Request{}, errors.Join(errs...)
}

// restoreQuestion says what becomes of the data, which a recovery keeps.
func restoreQuestion(cluster, from string, recovers bool) string {
	if recovers {
		return "Rebuild etcd of cluster " + cluster + " from " + from + ", keeping the data that it has?"
	}
	return "Replace the data of cluster " + cluster + " as planned?"
}

// sourceFinder works out what to restore, once the hosts have been observed.
type sourceFinder func(*session, state.Cluster) (restore.Request, error)

// put runs a restore or, if source is nil, a recovery.
func (o *restoreOptions) put(
	cmd *cobra.Command, goal plan.Goal, resolver *command.Artifacts, source *engine.Source, find sourceFinder,
) error {
	name := goal.Cluster.Name
	return o.run(cmd, change{
		cluster: goal.Cluster, resolver: resolver, source: source, idle: nothingToDo(name),
		question: restoreQuestion(name, o.from, source == nil),
		done:     func(took time.Duration) string { return fmt.Sprintf("Cluster %s is back after %s.", name, took) },
		settle: func(session *session, observed *state.Cluster) (intent, error) {
			request, err := find(session, *observed)
			if err == nil {
				err = session.TryVault(cmd.Context())
			}
			if err == nil {
				goal, err = resolver.Resolve(goal, *observed)
			}
			if err != nil {
				return intent{}, err
			}
			request.Lost, request.Token = o.lost, rand.Text()
			return intent{goal, catalog.ForRestore(request.Settle(goal, *observed), o.goal.shape)}, nil
		},
	})
}

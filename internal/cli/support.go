package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/cli/support"
	"github.com/slipway-k8s/slipway/internal/cli/ui"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/compose"
)

type supportOptions struct {
	command.Options
	to   string
	tail int
}

func newSupportBundleCommand() *cobra.Command {
	var o supportOptions
	cmd := &cobra.Command{
		Use:   "support-bundle",
		Short: "Pack facts, configurations and logs without secrets, also while the API is down",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	o.AddFileAndOutput(cmd)
	cmd.Flags().StringVar(&o.to, "to", "", "the `file` to write, which must not exist (default slipway-support-NAME-TIME.tar.gz)")
	cmd.Flags().IntVar(&o.tail, "tail", 2000, "take this many of the last lines of each log; -1 is all")
	return cmd
}

func (o *supportOptions) run(cmd *cobra.Command) error {
	if o.tail < -1 {
		return command.BadUsagef("--tail is a number of lines, or -1 for all")
	}
	cluster, view, err := command.LoadWithView(cmd.Context(), o.File, command.ToCompare)
	if err == nil {
		cluster, err = command.Settle(cmd.Context(), o.File, cluster)
	}
	if err != nil {
		return err
	}
	to := cmp.Or(o.to, "slipway-support-"+cluster.Name+time.Now().UTC().Format("-20060102T150405Z")+".tar.gz")
	file, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return command.BadUsagef("%s exists already; name a new file with --to", to)
	} else if err != nil {
		return command.BadUsage(err)
	}
	manifest, err := o.collect(cmd, cluster, view, file)
	if err = cmp.Or(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(to))
	}

	if !o.JSON() {
		for _, gap := range manifest.Missing {
			what := strings.TrimPrefix(gap.Node+": "+gap.What, ": ")
			fmt.Fprintln(cmd.ErrOrStderr(), "Note:", ui.Clean(what+" could not be read: "+gap.Cause))
		}
	}
	text := fmt.Sprintf("Wrote %s, with %d of %d hosts. Look through it before you share it.\n", to, len(manifest.Nodes), len(cluster.Nodes))
	err = o.Print(cmd.OutOrStdout(), struct {
		File string `json:"file"`
		support.Manifest
	}{to, manifest}, text)
	if err == nil && len(manifest.Nodes) == 0 {
		return errors.New("no host could be read")
	}
	return err
}

func (o *supportOptions) collect(
	cmd *cobra.Command, cluster *clusterfile.Cluster, view compose.View, file *os.File,
) (support.Manifest, error) {
	text, err := view.YAML()
	if err != nil {
		return support.Manifest{}, err
	}
	session := connect(cmd, cluster, cluster.Nodes)
	defer session.Close()
	return support.Write(cmd.Context(), file, session, support.Request{
		Cluster: cluster, File: text, Tail: o.tail, Observed: session.Measure(cmd.Context(), session.Observe(cmd.Context())),
	})
}

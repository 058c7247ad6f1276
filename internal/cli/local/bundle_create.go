package local

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/artifact/bundle"
	"github.com/slipway-k8s/slipway/internal/artifact/resolve"
	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/cli/ui"
	"github.com/slipway-k8s/slipway/internal/client/addon"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

// orderOptions are the flags that say what a bundle is for.
type orderOptions struct {
	command.Options
	from   string
	arches []string
}

func (o *orderOptions) add(cmd *cobra.Command) {
	o.AddFile(cmd)
	cmd.Flags().StringVar(&o.from, "upgrade-from", "", "also cover this `VERSION`, and every minor version from it to the file's")
}

// load reads the file and its add-ons. The caller closes the artifacts.
func (o *orderOptions) load(cmd *cobra.Command) (*command.Artifacts, resolve.Order, error) {
	var order resolve.Order
	c, err := command.LoadFile(cmd.Context(), o.File, clusterfile.ForDownloads)
	if err != nil {
		return nil, order, err
	}
	if o.from != "" {
		if order.From, err = release.ParseVersion(o.from); err == nil {
			err = order.From.CheckSupported()
		}
		if err == nil && order.From.Minor > c.Kubernetes.Minor {
			err = fmt.Errorf("%s is later than the file's %s", order.From, c.Kubernetes)
		}
		if err != nil {
			return nil, order, command.BadUsagef("--upgrade-from: %w", err)
		}
	}
	addons, err := command.LoadAddons(cmd, c)
	if err != nil {
		return nil, order, err
	}
	if order.AddonImages, err = addon.Images(addons); err != nil {
		return nil, order, command.BadUsage(err)
	}
	s, err := command.OpenArtifacts(cmd, c, resolve.OpenToPack)
	if err != nil {
		return nil, order, err
	}
	if order.Arches = slices.Compact(slices.Sorted(slices.Values(o.arches))); len(order.Arches) == 0 {
		order.Arches = s.Arches()
	}
	return s, order, nil
}

func newBundleCreateCommand() *cobra.Command {
	var (
		o            orderOptions
		binaries, to string
	)
	cmd := &cobra.Command{
		Use:   "create",
		Short: "Make one file with all that a cluster file needs, or a bundle of your own binaries",
		Long: `Make one file with the binaries, images and charts that a cluster file needs. They
come from the bundles that it lists, as far as those exist, and otherwise from
upstream. No host is contacted. List the file under bundles: in the cluster file.

With --from-binaries no cluster file is read. Each binary is run once to learn its
version, and the images are built from the binaries and laid out as upstream's.`,
		Example: "  slipway bundle create --arch amd64,arm64 --upgrade-from v1.33.4 --to prod.bundle\n" +
			"  slipway bundle create --from-binaries ./binaries --to k8s-1.34.3",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("from-binaries") {
				return packBinaries(cmd, binaries, to)
			}
			return o.pack(cmd, to)
		},
	}
	o.add(cmd)
	const archUsage = "the hosts' architectures (default: those of the listed bundles, or amd64)"
	command.AddChoices(cmd, &o.arches, "arch", archUsage, "amd64", "arm64")
	cmd.Flags().StringVar(&binaries, "from-binaries", "", "read the binaries from `DIR`")
	cmd.Flags().StringVar(&to, "to", "", "write the bundle to `FILE` (default ./k8s-VERSION)")
	for _, flag := range []string{"file", "arch", "upgrade-from"} {
		cmd.MarkFlagsMutuallyExclusive("from-binaries", flag)
	}
	return cmd
}

func (o *orderOptions) pack(cmd *cobra.Command, to string) error {
	s, order, err := o.load(cmd)
	if err != nil {
		return err
	}
	defer s.Close()
	path := cmp.Or(to, bundle.FileName(s.Kubernetes()))
	if err := bundle.CheckTarget(path); err != nil {
		return command.BadUsage(err)
	}
	command.ExpectCleanup(cmd)
	contents, leftOut, err := s.Gather(cmd.Context(), order)
	if err == nil {
		err = s.Write(cmd.Context(), path, contents)
	}
	if err != nil {
		return err
	}
	for _, item := range leftOut {
		fmt.Fprintln(cmd.ErrOrStderr(), "Warning: there is no", item)
	}
	_, err = io.WriteString(command.Exact(cmd.OutOrStdout()), ui.Items(contents.All(), "Wrote "+path))
	return err
}

func packBinaries(cmd *cobra.Command, dir, to string) error {
	if dir == "" {
		return command.BadUsagef("name the folder of binaries with --from-binaries DIR")
	}
	command.ExpectCleanup(cmd)
	source, err := bundle.Scan(cmd.Context(), dir)
	if err != nil {
		return err
	}
	path := cmp.Or(to, bundle.FileName(source.Kubernetes))
	fmt.Fprintf(cmd.ErrOrStderr(), "Packing Kubernetes %s for %s\n", source.Kubernetes, source.Arch)
	artifacts, err := bundle.Create(cmd.Context(), source, path)
	if err != nil {
		return err
	}
	return printBundle(cmd.OutOrStdout(), path, artifacts)
}

func printBundle(w io.Writer, path string, artifacts release.Set) error {
	const mebibyte = 1 << 20
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	var total int64
	for _, a := range artifacts {
		fmt.Fprintf(table, "  %s\t%s\t%s\t%5.1f MiB\n", a.Kind, a.Name, a.Version, float64(a.Blob.Size)/mebibyte)
		total += a.Blob.Size
	}
	fmt.Fprintf(table, "Wrote %s (%.1f MiB)\n", path, float64(total)/mebibyte)
	return table.Flush()
}

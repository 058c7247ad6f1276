package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/bundle"
	"github.com/slipway-k8s/slipway/internal/release"
)

func newBundleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bundle",
		Short: "Pack the binaries and images of a Kubernetes version into one file",
		// Without Args and RunE, cobra answers a mistyped verb with exit status 0.
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newBundleCreateCommand())
	return cmd
}

func newBundleCreateCommand() *cobra.Command {
	var from, to string
	cmd := &cobra.Command{
		Use:   "create --from-binaries DIR [--to FILE]",
		Short: "Make a bundle from a folder of binaries",
		Long: `Make a bundle from a folder of binaries.

Each binary is run once to learn its version. The images are built from the
binaries and laid out as upstream's. List the file under bundles: in the
cluster file.`,
		Example: "  slipway bundle create --from-binaries ./binaries --to k8s-1.34.3",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if from == "" {
				return usageError{errors.New("name the folder of binaries with --from-binaries DIR")}
			}
			source, err := bundle.Scan(cmd.Context(), from)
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
		},
	}
	cmd.Flags().StringVar(&from, "from-binaries", "", "read the binaries from `DIR`")
	cmd.Flags().StringVar(&to, "to", "", "write the bundle to `FILE` (default ./k8s-VERSION)")
	return cmd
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

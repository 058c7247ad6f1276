package local

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/artifact/bundle"
	"github.com/slipway-k8s/slipway/internal/artifact/resolve"
	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/cli/ui"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

// NewBundleCommand returns "slipway bundle".
func NewBundleCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "bundle", Short: "Carry binaries, images and charts across an air gap in one file"}
	cmd.AddCommand(newBundleCreateCommand(), newBundleInspectCommand(), newBundleVerifyCommand(), newBundlePushCommand())
	return cmd
}

// bundleOptions are the flags of a command that reads bundles.
type bundleOptions struct {
	command.Options
	// uses are those of the secrets that it needs.
	uses clusterfile.Use
}

// find returns the named bundles, or those of the cluster file. With names, that file is read only if -f is given.
func (o *bundleOptions) find(cmd *cobra.Command, paths []string) (c *clusterfile.Cluster, _ []string, err error) {
	if c = new(clusterfile.Cluster); len(paths) == 0 || cmd.Flags().Changed("file") {
		if c, err = command.LoadFile(cmd.Context(), o.File, o.uses); err != nil {
			return nil, nil, err
		}
	}
	if len(paths) == 0 {
		paths = c.Bundles
	}
	if len(paths) == 0 {
		return nil, nil, command.BadUsagef("name a bundle: %s lists none", o.File)
	}
	return c, paths, nil
}

// with calls work with all of them open.
func (o *bundleOptions) with(cmd *cobra.Command, paths []string, work func(*clusterfile.Cluster, []*bundle.Bundle) error) error {
	c, paths, err := o.find(cmd, paths)
	if err != nil {
		return err
	}
	bundles := make([]*bundle.Bundle, len(paths))
	for i, path := range paths {
		if bundles[i], err = bundle.Open(path); err != nil {
			return err
		}
		defer bundles[i].Close()
	}
	return work(c, bundles)
}

// inspected is what bundle inspect reports.
type inspected struct {
	File       string            `json:"file"`
	Kubernetes []release.Version `json:"kubernetes"`
	Arches     []string          `json:"architectures"`
	Items      release.Set       `json:"items"`
}

func newBundleInspectCommand() *cobra.Command {
	var o bundleOptions
	return o.AddFileAndOutput(&cobra.Command{
		Use:   "inspect [BUNDLE...]",
		Short: "List what bundles hold: those named, or the cluster file's",
		RunE: func(cmd *cobra.Command, args []string) error {
			return o.with(cmd, args, func(_ *clusterfile.Cluster, bundles []*bundle.Bundle) error {
				var all []inspected
				var text strings.Builder
				for _, b := range bundles {
					all = append(all, inspected{b.Path, b.Catalog().Versions(), command.OrEmpty(b.Arches()), command.OrEmpty(b.All())})
					versions := strings.Trim(fmt.Sprint(b.Catalog().Versions()), "[]")
					summary := fmt.Sprintf("%s has Kubernetes %s for %s", b.Path, versions, strings.Join(b.Arches(), " and "))
					text.WriteString(ui.Items(b.All(), summary))
				}
				out := command.Exact(cmd.OutOrStdout()) // scripts need names and digests as they are
				return o.Print(out, command.List("bundles", all), text.String())
			})
		},
	})
}

// verified is what bundle verify reports.
type verified struct {
	File     string   `json:"file"`
	Intact   bool     `json:"intact"`
	Problems []string `json:"problems"`
}

func newBundleVerifyCommand() *cobra.Command {
	var o bundleOptions
	return o.AddFileAndOutput(&cobra.Command{
		Use:   "verify [BUNDLE...]",
		Short: "Check every item against its digest; exit with 1 if one is missing or damaged",
		RunE: func(cmd *cobra.Command, args []string) error {
			_, paths, err := o.find(cmd, args)
			if err != nil {
				return err
			}
			var all []verified
			var errs []error
			for _, path := range paths {
				b, err := bundle.Open(path)
				if err == nil {
					err = errors.Join(b.VerifyContents(cmd.Context()), b.Close())
				}
				result := verified{path, err == nil, []string{}}
				if err != nil {
					result.Problems = strings.Split(err.Error(), "\n")
				} else if !o.JSON() {
					fmt.Fprintf(cmd.OutOrStdout(), "%s is intact: %d items\n", path, len(b.All()))
				}
				all, errs = append(all, result), append(errs, err)
			}
			if o.JSON() {
				errs = append(errs, command.PrintJSON(cmd.OutOrStdout(), command.List("bundles", all)))
			}
			return errors.Join(errs...)
		},
	})
}

func newBundlePushCommand() *cobra.Command {
	o := bundleOptions{uses: clusterfile.ForDownloads}
	return o.AddFileAndOutput(&cobra.Command{
		Use:   "push REGISTRY [BUNDLE...]",
		Short: "Copy the images and charts of bundles to a registry",
		Long: `Copy the images and charts of bundles to REGISTRY, which is HOST[:PORT][/PATH], after
http:// if it has no TLS. Each image keeps its path, and charts go under charts/.

Logins come from Docker's configuration, and with CAs and the proxy from the cluster
file. If bundles are named, that file is read only when -f is given.`,
		Example: "  slipway bundle push registry.example.com/k8s prod.bundle",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if _, _, ok := clusterfile.SplitRepository(args[0]); !ok {
				return command.BadUsagef("name the registry first, as HOST[:PORT][/PATH] with no login in it")
			}
			return o.with(cmd, args[1:], func(c *clusterfile.Cluster, bundles []*bundle.Bundle) error {
				for _, b := range bundles {
					if err := b.VerifyContents(cmd.Context()); err != nil {
						return err
					}
				}
				out := command.Exact(cmd.OutOrStdout()) // scripts pass these names to other tools
				pushed := []resolve.Pushed{}
				err := resolve.Push(cmd.Context(), c, bundles, args[0], func(p resolve.Pushed) {
					if pushed = append(pushed, p); !o.JSON() {
						fmt.Fprintln(out, ui.Clean(p.As))
					}
				})
				if err == nil && o.JSON() {
					return command.PrintJSON(out, command.List("pushed", pushed))
				}
				return err
			})
		},
	})
}

package local

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/artifact/cache"
	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/cli/ui"
)

// NewCacheCommand returns "slipway cache".
func NewCacheCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "cache", Short: "List or prune what has been downloaded"}
	cmd.AddCommand(newCacheListCommand(), newCachePruneCommand())
	return cmd
}

func newCacheListCommand() *cobra.Command {
	var o command.Options
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the downloads",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := cache.Open()
			if err != nil {
				return err
			}
			defer c.Close()
			entries := c.Entries()
			slices.SortFunc(entries, func(a, b cache.Entry) int {
				return cmp.Or(cmp.Compare(a.Artifact.Item(), b.Artifact.Item()), cmp.Compare(a.Source, b.Source))
			})
			return o.Print(cmd.OutOrStdout(), struct {
				Folder  string        `json:"folder"`
				Entries []cache.Entry `json:"entries"`
			}{c.Dir, command.OrEmpty(entries)}, ui.Cache(c.Dir, entries))
		},
	}
	o.AddOutput(cmd)
	return cmd
}

func newCachePruneCommand() *cobra.Command {
	var (
		o   command.Options
		all bool
		age time.Duration
	)
	cmd := &cobra.Command{
		Use:   "prune",
		Short: "Remove the downloads that have not been used for a while",
		Long: "Remove the downloads that have not been used for a while.\n\n" +
			"It touches nothing outside the cache's downloads folder, and fails while another run is using that.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			before := time.Now().Add(-age)
			if age < 0 {
				return command.BadUsagef("--older-than cannot be negative")
			} else if all {
				before = time.Now().AddDate(100, 0, 0) // whatever the clock said when they were used
			}
			c, err := cache.Open()
			if err != nil {
				return err
			}
			defer c.Close()
			pruned, err := c.Prune(before)
			if err != nil {
				return err
			}
			text := fmt.Sprintf("Removed %d items (%s); %d are left.\n", pruned.Entries, ui.Bytes(pruned.Bytes), len(c.Entries()))
			return o.Print(cmd.OutOrStdout(), pruned, text)
		},
	}
	o.AddOutput(cmd)
	cmd.Flags().DurationVar(&age, "older-than", 30*24*time.Hour, "keep what was used within this time")
	cmd.Flags().BoolVar(&all, "all", false, "keep nothing")
	cmd.MarkFlagsMutuallyExclusive("older-than", "all")
	return cmd
}

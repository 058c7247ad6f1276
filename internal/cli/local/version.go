package local

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

// NewVersionCommand returns "slipway version".
func NewVersionCommand() *cobra.Command {
	var o command.Options
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print Slipway's version",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			v := struct {
				Version  string `json:"version"`
				Platform string `json:"platform"`
				Oldest   string `json:"oldestKubernetes"`
				Newest   string `json:"newestKubernetes"`
			}{
				Version:  release.Slipway(),
				Platform: runtime.GOOS + "/" + runtime.GOARCH,
				Oldest:   fmt.Sprint("1.", release.OldestMinor()),
				Newest:   fmt.Sprint("1.", release.NewestMinor()),
			}
			text := fmt.Sprintf("slipway %s (%s), for Kubernetes %s to %s\n", v.Version, v.Platform, v.Oldest, v.Newest)
			return o.Print(cmd.OutOrStdout(), v, text)
		},
	}
	o.AddOutput(cmd)
	return cmd
}

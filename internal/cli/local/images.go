package local

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/cli/command"
)

// NewImagesCommand returns "slipway images".
func NewImagesCommand() *cobra.Command {
	var o orderOptions
	cmd := &cobra.Command{
		Use:   "images",
		Short: "List the images that a cluster file needs",
		Long: "List the images that a cluster file needs, one a line: Kubernetes' own, the add-ons',\n" +
			"and any other that it names. No host is contacted, and only charts are downloaded.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, order, err := o.load(cmd)
			if err != nil {
				return err
			}
			defer s.Close()
			images := s.Images(order)
			var text strings.Builder
			for _, image := range images {
				fmt.Fprintln(&text, image.Name)
			}
			out := command.Exact(cmd.OutOrStdout()) // scripts pass these names to other tools
			return o.Print(out, command.List("images", images), text.String())
		},
	}
	o.add(cmd)
	o.AddOutput(cmd)
	return cmd
}

package local

import (
	"fmt"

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
			out := command.Exact(cmd.OutOrStdout()) // scripts pass these names to other tools
			if o.JSON() {
				return command.PrintList(out, "images", images)
			}
			for _, image := range images {
				fmt.Fprintln(out, image.Name)
			}
			return nil
		},
	}
	o.add(cmd)
	o.AddOutput(cmd)
	return cmd
}

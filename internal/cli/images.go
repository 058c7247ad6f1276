package cli

import (
	"fmt"

	"github.com/spf13/cobra"
)

func newImagesCommand() *cobra.Command {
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
			if o.json() {
				return printList(cmd.OutOrStdout(), "images", images)
			}
			for _, image := range images {
				fmt.Fprintln(cmd.OutOrStdout(), image.Name)
			}
			return nil
		},
	}
	o.add(cmd)
	o.addOutput(cmd)
	return cmd
}

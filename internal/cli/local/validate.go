package local

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

// validation is what validate reports.
type validation struct {
	File          string               `json:"file"`
	Valid         bool                 `json:"valid"`
	Name          string               `json:"name,omitempty"`
	Kubernetes    string               `json:"kubernetes,omitempty"`
	ControlPlanes int                  `json:"controlPlanes"`
	Workers       int                  `json:"workers"`
	Problems      clusterfile.Problems `json:"problems"`
}

// NewValidateCommand returns "slipway validate".
func NewValidateCommand() *cobra.Command {
	var o command.Options
	return o.AddFileAndOutput(&cobra.Command{
		Use:   "validate",
		Short: "Check a cluster file without contacting any host",
		Long: `Check a cluster file and report every problem with its line and column.

Secrets, source files and local add-ons are read, so they must be there, and so is nodesFrom.
Bundles, SSH keys and known hosts are not opened, and no host is contacted.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cluster, err := command.LoadFile(cmd.Context(), o.File, clusterfile.ForAll)
			if err == nil {
				err = checkLocalAddons(cmd, cluster)
			}
			v := newValidation(o.File, cluster, err)
			switch {
			case o.JSON():
				if err := command.PrintJSON(cmd.OutOrStdout(), v); err != nil || v.Valid {
					return err
				}
				return command.Shown(command.BadUsage(err))
			case err != nil:
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s is valid: cluster %s, Kubernetes %s, %d control-plane and %d worker nodes\n",
				command.FileName(v.File), v.Name, v.Kubernetes, v.ControlPlanes, v.Workers)
			return err
		},
	})
}

func newValidation(file string, cluster *clusterfile.Cluster, err error) validation {
	v := validation{File: file, Valid: err == nil, Problems: clusterfile.Problems{}}
	if err != nil {
		if !errors.As(err, &v.Problems) {
			v.Problems = clusterfile.Problems{{Message: err.Error()}}
		}
		return v
	}
	v.Name, v.Kubernetes = cluster.Name, cluster.Kubernetes.String()
	v.ControlPlanes, v.Workers = cluster.Size(clusterfile.ControlPlane), cluster.Size(clusterfile.Worker)
	return v
}

// checkLocalAddons reads all that needs no download.
func checkLocalAddons(cmd *cobra.Command, c *clusterfile.Cluster) error {
	local := *c
	local.Addons = lists.Without(c.Addons, func(a clusterfile.Addon) bool { return a.Chart.Remote() })
	_, err := command.LoadAddons(cmd, &local)
	return err
}

package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/lib/userfile"
	"github.com/slipway-k8s/slipway/internal/migrate/convert"
	"github.com/slipway-k8s/slipway/internal/migrate/convert/input"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

// imported is what import reports.
type imported struct {
	File string `json:"file"`
	*convert.Result
}

// importChoices holds the flags that win over the input.
type importChoices struct{ name, kubernetes, podRange, serviceRange, terraform string }

// NewImportCommand returns "slipway import".
func NewImportCommand() *cobra.Command {
	var (
		o       command.Options
		choices importChoices
		verbose bool
	)
	cmd := &cobra.Command{
		Use:   "import FILE|FOLDER",
		Short: "Write a cluster file from another installer's",
		Long: `Convert a KubeOne, CKE, k0sctl or RKE1 cluster file, a sealos Clusterfile, or a
kubespray inventory or its folder, with group_vars and host_vars. Report what to
check, and what is not carried over. No secret is copied.

An existing file is never overwritten, and no host is contacted. Nothing is
written unless it is a valid cluster file.`,
		Example: "  slipway import inventory/prod --name prod --kubernetes v1.34.13",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			result, err := convertFile(args[0], o.File, choices)
			if err != nil {
				return command.BadUsage(err)
			}
			if err := context.Cause(cmd.Context()); err != nil {
				return err
			}
			return o.WriteDraft(cmd, command.Draft{
				Text:    result.Text,
				Report:  imported{o.File, result},
				Remarks: result.Report(verbose),
				Origin:  fmt.Sprintf(" from %s's file", result.Format),
				Next:    "slipway plan",
			})
		},
	}
	o.AddDraftFile(cmd)
	cmd.Flags().StringVar(&choices.name, "name", "", "the cluster's name (default: the input's)")
	cmd.Flags().StringVar(&choices.kubernetes, "kubernetes", "", "the Kubernetes `version` (default: the input's)")
	cmd.Flags().StringVar(&choices.podRange, "pod-cidr", "", "the address `range` of pods (default: the input's)")
	cmd.Flags().StringVar(&choices.serviceRange, "service-cidr", "", "the address `range` of Services (default: the input's)")
	cmd.Flags().StringVar(&choices.terraform, "tfjson", "", "for KubeOne, a `file` with the output of \"terraform output -json\"")
	cmd.Flags().BoolVarP(&verbose, "verbose", "v", false, "list every field that is not carried over, and not a summary")
	o.AddOutput(cmd)
	return cmd
}

func (c importChoices) input() (in convert.Input, err error) {
	in.Name = c.name
	if c.kubernetes != "" {
		if in.Kubernetes, err = release.ParseVersion(c.kubernetes); err != nil {
			return in, fmt.Errorf("--kubernetes: %w", err)
		}
	}
	if in.PodRange.UnmarshalText([]byte(c.podRange)) != nil || in.ServiceRange.UnmarshalText([]byte(c.serviceRange)) != nil {
		return in, errors.New("--pod-cidr and --service-cidr each take one range, such as " + networking.DefaultPodRange)
	}
	return in, nil
}

// convertFile converts the input for a cluster file that is to be saved as output.
// Files are named as seen from the working folder.
func convertFile(path, output string, choices importChoices) (*convert.Result, error) {
	in, err := choices.input()
	if err != nil {
		return nil, err
	}
	folder := path
	in.File = input.WholeFolder
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		folder, in.File = filepath.Dir(path), filepath.Base(path)
		if in.Data, err = userfile.Read(path, userfile.Config); err != nil {
			return nil, err
		}
	}
	in.Folder = os.DirFS(folder)
	if in.FolderPath, err = command.PathFrom(filepath.Dir(output), folder); err != nil {
		return nil, err
	}
	// The other tools look for a key from the working folder.
	if in.KeyFolder, err = command.PathFrom(filepath.Dir(output), "."); err != nil {
		return nil, err
	}
	if in.Terraform, err = readTerraform(choices.terraform, folder, output); err != nil {
		return nil, fmt.Errorf("--tfjson: %w", err)
	}
	locate := func(fields []input.Field) {
		for i := range fields {
			if !filepath.IsAbs(fields[i].File) {
				fields[i].File = filepath.Join(folder, fields[i].File)
			}
		}
	}
	result, err := convert.Convert(in)
	if err != nil {
		failures, _ := errors.AsType[input.Errors](err)
		locate(failures)
		return nil, fmt.Errorf("cannot import %s, so nothing was written\n  %s", path, strings.ReplaceAll(err.Error(), "\n", "\n  "))
	}
	locate(result.NotCarried)
	return result, nil
}

// readTerraform reads Terraform's outputs for an input in a folder, or returns nil without a path.
func readTerraform(path, folder, output string) (outputs *convert.Terraform, err error) {
	if path == "" {
		return nil, nil
	}
	outputs = &convert.Terraform{}
	if outputs.Data, err = userfile.Read(path, userfile.Config); err != nil {
		return nil, err
	}
	if outputs.File, err = command.PathFrom(folder, path); err != nil {
		return nil, err
	}
	outputs.Path, err = command.PathFrom(filepath.Dir(output), path)
	return outputs, err
}

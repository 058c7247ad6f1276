package monitor

import (
	"testing"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/test/clitest"
	"github.com/slipway-k8s/slipway/test/fakes/awstest"
)

func TestMain(m *testing.M) { awstest.Main(m) }

func runMain(t *testing.T, line string) (code int, stdout, stderr string) {
	root := &cobra.Command{Use: "slipway", SilenceErrors: true, SilenceUsage: true}
	root.AddCommand(NewStatusCommand(), NewServeCommand())
	return clitest.Run(t, root, line)
}

package cli

import (
	"fmt"
	"net"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/cli/ui"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

func newTunnelCommand() *cobra.Command {
	var (
		o    command.Options
		port uint16
	)
	cmd := &cobra.Command{
		Use:   "tunnel",
		Short: "Open a port on this machine's loopback address that leads to the API",
		Long: "Print the URL of a port on 127.0.0.1 that leads to the API over SSH, and keep it open until Ctrl-C.\n" +
			"It carries TLS untouched, so a client still needs a kubeconfig.\n\n" +
			"It needs one healthy API server, and no forwarding in sshd. If its host is lost, new connections go\n" +
			"through another, or through a new login.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cluster, err := command.LoadCluster(cmd.Context(), o.File, clusterfile.ForLogin)
			if err != nil {
				return err
			}
			ctx := cmd.Context()
			listener, err := new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprint("127.0.0.1:", port))
			if err != nil {
				return command.BadUsagef("--port: %w", err)
			}
			defer listener.Close()
			session := connectToControlPlane(cmd, cluster)
			defer session.Close()
			tunnel, err := session.OpenTunnel(ctx)
			if err != nil {
				return err
			}
			url := "https://" + listener.Addr().String()
			err = o.Print(command.Exact(cmd.OutOrStdout()), map[string]string{"server": url}, url+"\n")
			if !o.JSON() {
				const hint = "The tunnel is open until Ctrl-C. Use it with: kubectl --kubeconfig FILE --server"
				fmt.Fprintln(command.Exact(cmd.ErrOrStderr()), hint, url)
			}
			if err != nil {
				return err
			}
			return tunnel.Serve(ctx, listener, func(err error) {
				fmt.Fprintln(cmd.ErrOrStderr(), "A connection did not reach the API:", ui.Clean(err.Error()))
			})
		},
	}
	o.AddFileAndOutput(cmd)
	cmd.Flags().Uint16Var(&port, "port", 0, "the local port; 0 is any that is free")
	return cmd
}

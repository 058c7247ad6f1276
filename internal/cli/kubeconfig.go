package cli

import (
	"net/netip"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/pki"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// longestUsualTTL is the most that a certificate lasts without --long-lived.
const longestUsualTTL = 30 * 24 * time.Hour

func newKubeconfigCommand() *cobra.Command {
	var (
		o         command.Options
		ttl       time.Duration
		longLived bool
	)
	subject := state.Subject{CA: state.ClusterCA, Client: true}
	cmd := &cobra.Command{
		Use:   "kubeconfig",
		Short: "Print a kubeconfig with a short-lived certificate",
		Long: "Print a kubeconfig with a short-lived certificate, whose key is made on this machine.\n" +
			"Without --user or --group it is an administrator's. A certificate cannot be revoked, so keep --ttl short.\n" +
			"Each one is entered in the history.\n\n" +
			"The default group is kubeadm:cluster-admins. The server is api.externalURL, or else api.endpoint, or else\n" +
			"port 6443 of api.virtualIP or of the host that signed. A file that the output is redirected to is made\n" +
			"private first.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if ttl < time.Second || subject.CommonName == "" || slices.Contains(subject.Groups, "") {
				return command.BadUsagef("--ttl must be at least 1s, and --user and --group cannot be empty")
			}
			if ttl > longestUsualTTL && !longLived {
				return command.BadUsagef("a --ttl of over 30 days needs --long-lived: only a new cluster CA can revoke the certificate")
			}
			if !cmd.Flags().Changed("user") && len(subject.Groups) == 0 {
				subject.Groups = []string{component.AdminGroup}
			}
			if err := command.KeepPrivate(cmd.OutOrStdout()); err != nil {
				return err
			}
			s, err := openSession(cmd, o.File, toUseAPI, controlPlane)
			if err != nil {
				return err
			}
			defer s.Close()
			credential, signer, err := s.Issue(cmd.Context(), subject, ttl, historyEntry(cmd, "", nil))
			if err != nil {
				return err
			}
			config, err := pki.Kubeconfig{
				ClusterName: s.cluster.Name, UserName: subject.CommonName,
				Cluster: pki.Cluster{Server: outsideURL(s.cluster.API, signer), CAData: credential.CA},
				User:    pki.User{CertData: credential.Cert, KeyData: credential.Key},
			}.Marshal()
			if err == nil && o.JSON() {
				config, err = yaml.YAMLToJSON(config)
				config = append(config, '\n')
			}
			if err == nil {
				_, err = command.Exact(cmd.OutOrStdout()).Write(config)
			}
			return err
		},
	}
	o.AddFileAndOutput(cmd)
	cmd.Flags().StringVar(&subject.CommonName, "user", component.AdminUser, "the user's name")
	cmd.Flags().StringArrayVar(&subject.Groups, "group", nil, "a group of the user; may be repeated")
	cmd.Flags().DurationVar(&ttl, "ttl", 8*time.Hour, "how long the certificate lasts")
	cmd.Flags().BoolVar(&longLived, "long-lived", false, "allow a --ttl of over 30 days")
	return cmd
}

// kubeconfigHint is the command line that saves a kubeconfig privately.
func kubeconfigHint(file string) string {
	return "(umask 077; slipway kubeconfig -f " + file + " > kubeconfig)"
}

// outsideURL is where people reach the API.
func outsideURL(api clusterfile.API, fallback netip.Addr) string {
	switch {
	case api.ExternalURL != "":
		return api.ExternalURL
	case api.Endpoint != "":
		return "https://" + api.Endpoint
	case api.VirtualIP != "":
		fallback = api.Virtual()
	}
	return "https://" + netip.AddrPortFrom(fallback, layout.APIServerPort).String()
}

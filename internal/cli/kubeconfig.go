package cli

import (
	"io"
	"net/netip"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/engine"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/pki"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// longestUsualTTL is the most that a certificate lasts without --long-lived.
const longestUsualTTL = 30 * 24 * time.Hour

type kubeconfigOptions struct {
	command.Options
	subject           state.Subject
	ttl               time.Duration
	longLived         bool
	merge, exec, oidc bool
	context, issuer   string
	scopes            []string
}

func newKubeconfigCommand() *cobra.Command {
	o := kubeconfigOptions{subject: state.Subject{CA: state.ClusterCA, Client: true}}
	cmd := &cobra.Command{
		Use:   "kubeconfig",
		Short: "Print a kubeconfig with a short-lived certificate, or add a lasting context to your own",
		Long: "Print a kubeconfig with a short-lived certificate, whose key is made on this machine.\n" +
			"Without --user or --group it is an administrator's. A certificate cannot be revoked, so keep --ttl short.\n" +
			"Each one is entered in the history.\n\n" +
			"The default group is kubeadm:cluster-admins. The server is api.externalURL, or else api.endpoint, or else\n" +
			"port 6443 of api.virtualIP or of the host that signed. A file that the output is redirected to is made\n" +
			"private first.\n\n" +
			"--merge adds a context to $KUBECONFIG or ~/.kube/config instead, and makes it the current one. With it,\n" +
			"kubectl has Slipway fetch a new certificate over SSH whenever the last has ended.\n\n" +
			"With --oidc there is no certificate. kubectl logs in at the file's provider, through the plugin kubelogin.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	o.AddFileAndOutput(cmd)
	flags := cmd.Flags()
	flags.StringVar(&o.subject.CommonName, "user", component.AdminUser, "the user's name")
	flags.StringArrayVar(&o.subject.Groups, "group", nil, "a group of the user; may be repeated")
	flags.DurationVar(&o.ttl, "ttl", 8*time.Hour, "how long the certificate lasts")
	flags.BoolVar(&o.longLived, "long-lived", false, "allow a --ttl of over 30 days")
	flags.BoolVar(&o.merge, "merge", false, "add a context to your own kubeconfig, and print none")
	flags.StringVar(&o.context, "context", "", "the context's `name`, with --merge or --oidc (default: USER@CLUSTER)")
	flags.BoolVar(&o.exec, "exec", false, "print the cached certificate as kubectl's exec plugin; --merge sets this up")
	flags.BoolVar(&o.oidc, "oidc", false, "log in at the file's OpenID Connect provider, with no certificate")
	flags.StringVar(&o.issuer, "oidc-issuer", "", "the provider's `URL`, if the file has several")
	flags.StringArrayVar(&o.scopes, "oidc-scope", nil, "another `scope` to ask the provider for, such as groups; may be repeated")
	return cmd
}

func (o *kubeconfigOptions) check(cmd *cobra.Command) error {
	given := func(flags ...string) bool { return slices.ContainsFunc(flags, cmd.Flags().Changed) }
	switch {
	case o.ttl < time.Second || o.subject.CommonName == "" || slices.Contains(o.subject.Groups, ""):
		return command.BadUsagef("--ttl must be at least 1s, and --user and --group cannot be empty")
	case o.ttl > longestUsualTTL && !o.longLived:
		return command.BadUsagef("a --ttl of over 30 days needs --long-lived: only a new cluster CA can revoke the certificate")
	case o.exec && (o.merge || o.oidc):
		return command.BadUsagef("--exec is for kubectl to run, and goes with neither --merge nor --oidc")
	case o.oidc && given("user", "group", "ttl", "long-lived"):
		return command.BadUsagef("with --oidc the provider says who the user is: leave out --user, --group, --ttl and --long-lived")
	case !o.oidc && given("oidc-issuer", "oidc-scope"):
		return command.BadUsagef("--oidc-issuer and --oidc-scope need --oidc")
	case given("context") && !o.merge && !o.oidc && !o.exec:
		return command.BadUsagef("--context needs --merge or --oidc")
	case given("context") && o.context == "" || slices.Contains(o.scopes, ""):
		return command.BadUsagef("--context and --oidc-scope cannot be empty")
	}
	return nil
}

func (o *kubeconfigOptions) run(cmd *cobra.Command) error {
	if err := o.check(cmd); err != nil {
		return err
	}
	if !cmd.Flags().Changed("user") && len(o.subject.Groups) == 0 {
		o.subject.Groups = []string{component.AdminGroup}
	}
	switch {
	case o.oidc:
		return o.runOIDC(cmd)
	case o.merge:
		return o.runMerge(cmd)
	case o.exec:
		return o.runExec(cmd)
	}
	return o.runPrint(cmd)
}

func (o *kubeconfigOptions) runPrint(cmd *cobra.Command) error {
	if err := command.KeepPrivate(cmd.OutOrStdout()); err != nil {
		return err
	}
	cluster, err := command.LoadCluster(cmd.Context(), o.File, command.ToUseAPI)
	if err != nil {
		return err
	}
	credential, server, err := o.issue(cmd, cluster)
	if err != nil {
		return err
	}
	config, err := pki.Kubeconfig{
		ClusterName: cluster.Name, UserName: o.subject.CommonName,
		Cluster: pki.Cluster{Server: server, CAData: credential.CA},
		User:    pki.User{CertData: credential.Cert, KeyData: credential.Key},
	}.Marshal()
	if err != nil {
		return err
	}
	return o.printConfig(cmd.OutOrStdout(), config)
}

// issue returns a new credential, and the URL of the API.
func (o *kubeconfigOptions) issue(cmd *cobra.Command, c *clusterfile.Cluster) (engine.Credential, string, error) {
	s := connect(cmd, c, command.ControlPlane(c))
	defer s.Close()
	credential, signer, err := s.Issue(cmd.Context(), o.subject, o.ttl, historyEntry(cmd, "", nil))
	return credential, outsideURL(c.API, signer), err
}

func (o *kubeconfigOptions) printConfig(stdout io.Writer, config []byte) (err error) {
	if o.JSON() {
		if config, err = yaml.YAMLToJSON(config); err != nil {
			return err
		}
		config = append(config, '\n')
	}
	_, err = command.Exact(stdout).Write(config)
	return err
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

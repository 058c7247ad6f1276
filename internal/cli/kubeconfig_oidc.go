package cli

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/client/kubeconfig"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/security"
)

// runOIDC writes a context that has no secret, and needs neither Slipway nor SSH. Only the cluster's CA comes from a host.
func (o *kubeconfigOptions) runOIDC(cmd *cobra.Command) (err error) {
	var context kubeconfig.Context
	if o.merge {
		if context.ClusterFile, err = lastingPath(o.File); err != nil {
			return err
		}
	}
	cluster, err := command.LoadCluster(cmd.Context(), o.File, clusterfile.ForLogin)
	if err != nil {
		return err
	}
	provider, err := o.provider(cluster.Security.Authenticators())
	if err != nil {
		return err
	}
	context.Name, context.Exec = cmp.Or(o.context, "oidc@"+cluster.Name), kubeconfig.Exec("kubectl", kubeloginArgs(provider, o.scopes))
	if o.merge {
		if err := context.CheckMerge(); err != nil {
			return command.BadUsage(err)
		}
	}
	s := connect(cmd, cluster, command.ControlPlane(cluster))
	defer s.Close()
	ca, host, err := s.ClusterCA(cmd.Context())
	if err != nil {
		return err
	}
	if context.Server, context.CA = outsideURL(cluster.API, host), ca; o.merge {
		return o.mergeContext(cmd, context)
	}
	config, err := context.Marshal()
	if err != nil {
		return err
	}
	return o.printConfig(cmd.OutOrStdout(), config)
}

// provider returns the file's only one, or the one that --oidc-issuer names.
func (o *kubeconfigOptions) provider(a *security.Authentication) (none security.JWTAuthenticator, _ error) {
	if a == nil || len(a.JWT) == 0 {
		return none, command.BadUsagef("%s has no OpenID Connect provider: set security.oidc, and apply", command.FileName(o.File))
	}
	urls := lists.Map(a.JWT, func(p security.JWTAuthenticator) string { return p.Issuer.URL })
	switch i := slices.Index(urls, o.issuer); {
	case i >= 0:
		return a.JWT[i], nil
	case o.issuer == "" && len(urls) == 1:
		return a.JWT[0], nil
	}
	return none, command.BadUsagef("--oidc-issuer must name one of the file's providers: %s", strings.Join(urls, ", "))
}

// scopeOfClaim has the standard scopes, without which a provider leaves a claim out. There is none for groups, and
// some providers refuse a login that asks for a scope which they lack.
var scopeOfClaim = map[string]string{"email": "email", "name": "profile", "nickname": "profile", "preferred_username": "profile"}

// kubeloginArgs are kubectl's arguments for getting a token with https://github.com/int128/kubelogin.
func kubeloginArgs(provider security.JWTAuthenticator, scopes []string) []string {
	issuer, username := provider.Issuer, provider.ClaimMappings.Username
	args := []string{"oidc-login", "get-token", "--oidc-issuer-url=" + issuer.URL, "--oidc-client-id=" + issuer.Audiences[0]}
	scopes = slices.Clone(scopes)
	for claim, scope := range scopeOfClaim {
		if username.Claim.Claim == claim || strings.Contains(username.Expression, "claims."+claim) {
			scopes = append(scopes, scope)
		}
	}
	slices.Sort(scopes)
	for _, scope := range slices.Compact(scopes) {
		args = append(args, "--oidc-extra-scope="+scope)
	}
	if ca := issuer.CertificateAuthority; ca != "" {
		args = append(args, "--certificate-authority-data="+base64.StdEncoding.EncodeToString([]byte(ca)))
	}
	return args
}

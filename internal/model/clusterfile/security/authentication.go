package security

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/certs"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/validate"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

const (
	defaultOIDCPrefix = "oidc:"
	// firstEgressMinor is the Kubernetes that added egressSelectorType.
	firstEgressMinor = 34
)

// Authenticators returns what oidc or authentication ask for, and nil without either.
func (s Security) Authenticators() *Authentication {
	o := s.OIDC
	if o.IssuerURL == "" {
		return s.Authentication
	}
	jwt := JWTAuthenticator{Issuer: JWTIssuer{URL: o.IssuerURL, Audiences: []string{o.ClientID}, CertificateAuthority: o.CACert}}
	username := Claim{Claim: cmp.Or(o.UsernameClaim, "sub")}
	jwt.ClaimMappings.Username = PrefixedClaim{username, cmp.Or(o.UsernamePrefix, new(defaultOIDCPrefix))}
	if o.GroupsClaim != "" {
		jwt.ClaimMappings.Groups = PrefixedClaim{Claim{Claim: o.GroupsClaim}, cmp.Or(o.GroupsPrefix, new(defaultOIDCPrefix))}
	}
	for _, claim := range slices.Sorted(maps.Keys(o.RequiredClaims)) {
		jwt.ClaimValidationRules = append(jwt.ClaimValidationRules, ClaimRule{Claim: claim, RequiredValue: o.RequiredClaims[claim]})
	}
	return &Authentication{JWT: []JWTAuthenticator{jwt}}
}

// check checks the oidc section, and normalises its PEM text.
func (o *OIDC) check(e *yamltree.Element) {
	checkIssuerURL(e.Get("issuerURL"))
	validate.Certificates(e.Get("caCert"), &o.CACert)
	for _, prefix := range []*yamltree.Element{e.Get("usernamePrefix"), e.Get("groupsPrefix")} {
		if prefix.Text() == "-" {
			prefix.Fail(`for no prefix, write ""`)
		} else if strings.HasPrefix(prefix.Text(), "system:") {
			prefix.Fail("names that start with system: are Kubernetes' own; choose another prefix")
		}
	}
	if o.GroupsPrefix != nil && o.GroupsClaim == "" && !e.Get("groupsClaim").Failed {
		e.Get("groupsPrefix").FailKey("has no effect without groupsClaim")
	}
	for _, claim := range e.Get("requiredClaims").Keys() {
		if claim.Name() == "" {
			claim.FailKey("a claim needs a name")
		}
	}
}

func checkIssuerURL(e *yamltree.Element) {
	if e.Text() != "" && !validate.IsServerURL(e.Text()) {
		e.Fail("must be an https URL with no user or query, such as https://login.example.com")
	}
}

// Check finds what would keep the API server from starting, but for mistakes in
// CEL. It also normalises PEM text, and drops what has no effect.
func (a *Authentication) Check(e *yamltree.Element, version release.Version) {
	a.APIVersion, a.Kind = "", ""
	urls, discoveryURLs := yamltree.FirstSeen[string]{}, yamltree.FirstSeen[string]{}
	for i, jwt := range e.Get("jwt").Items() {
		issuer := jwt.Get("issuer")
		a.JWT[i].Issuer.check(issuer, version)
		for key, seen := range map[string]yamltree.FirstSeen[string]{"url": urls, "discoveryURL": discoveryURLs} {
			seen.Unique(issuer.Get(key).Text(), issuer.Get(key), key)
		}
		for _, rule := range jwt.Get("claimValidationRules").Items() {
			checkClaim(rule, "requiredValue")
			if rule.Get("claim").Text() != "" && rule.Get("message").Text() != "" {
				rule.Get("message").FailKey("goes with expression, not with claim")
			}
		}
		mappings := jwt.Get("claimMappings")
		for _, key := range []string{"username", "groups", "uid"} {
			mapping := mappings.Get(key)
			if len(mapping.Keys()) > 0 || key == "username" && mapping.Given() {
				checkClaim(mapping, "prefix")
			}
			if key != "uid" && mapping.Get("claim").Text() != "" && !mapping.Get("prefix").Given() {
				mapping.Get("prefix").Fail(`is required with claim; write "" for none`)
			}
		}
	}
	if a.Anonymous != nil && !a.Anonymous.Enabled {
		e.Get("anonymous", "enabled").Fail("must be true, since health checks and discovery have no credentials; " +
			"to allow only those, add conditions: [{path: /livez}]")
	}
	for _, condition := range e.Get("anonymous", "conditions").Items() {
		if path := condition.Get("path"); !strings.HasPrefix(path.Text(), "/") || strings.Contains(path.Text(), "*") {
			path.Fail("must be an exact path that starts with /")
		}
	}
}

func (i *JWTIssuer) check(e *yamltree.Element, version release.Version) {
	checkIssuerURL(e.Get("url"))
	checkIssuerURL(e.Get("discoveryURL"))
	if i.DiscoveryURL != "" && strings.TrimRight(i.DiscoveryURL, "/") == strings.TrimRight(i.URL, "/") {
		e.Get("discoveryURL").Fail("must differ from url; leave it out to use the usual place")
	}
	if certs.LocalPath(i.CertificateAuthority) != "" {
		e.Get("certificateAuthority").Fail("must be the PEM text itself, not a path or base64")
	}
	validate.Certificates(e.Get("certificateAuthority"), &i.CertificateAuthority)
	if audiences := e.Get("audiences"); audiences.Is(yaml.SequenceNode) && len(i.Audiences) == 0 {
		audiences.Fail("needs at least one")
	} else if len(i.Audiences) > 1 && i.AudienceMatchPolicy == "" {
		e.Get("audienceMatchPolicy").Fail("must be MatchAny when there are several audiences")
	}
	if i.EgressSelectorType != "" && version.Major == 1 && version.Minor < firstEgressMinor {
		e.Get("egressSelectorType").FailKey("needs Kubernetes 1.%d or later", firstEgressMinor)
	}
}

// checkClaim requires either a claim or an expression. The key withClaim is allowed only beside a
// claim.
func checkClaim(e *yamltree.Element, withClaim string) {
	switch claim, expression := e.Get("claim"), e.Get("expression"); {
	case claim.Failed || expression.Failed:
	case (claim.Text() == "") == (expression.Text() == ""):
		e.Fail("needs claim or expression, and not both")
	case expression.Text() != "" && e.Get(withClaim).Given() && !e.Get(withClaim).Failed:
		e.Get(withClaim).FailKey("goes with claim, not with expression")
	}
}

package spec

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-k8s/slipway/internal/release"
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
	jwt.ClaimMappings.Username = PrefixedClaim{Claim{Claim: cmp.Or(o.UsernameClaim, "sub")}, cmp.Or(o.UsernamePrefix, new(defaultOIDCPrefix))}
	if o.GroupsClaim != "" {
		jwt.ClaimMappings.Groups = PrefixedClaim{Claim{Claim: o.GroupsClaim}, cmp.Or(o.GroupsPrefix, new(defaultOIDCPrefix))}
	}
	for _, claim := range slices.Sorted(maps.Keys(o.RequiredClaims)) {
		jwt.ClaimValidationRules = append(jwt.ClaimValidationRules, ClaimRule{Claim: claim, RequiredValue: o.RequiredClaims[claim]})
	}
	return &Authentication{JWT: []JWTAuthenticator{jwt}}
}

// check also normalises PEM text.
func (o *OIDC) check(e *element) {
	checkIssuerURL(e.get("issuerURL"))
	checkCertificates(e.get("caCert"), &o.CACert)
	for _, prefix := range []*element{e.get("usernamePrefix"), e.get("groupsPrefix")} {
		if prefix.text() == "-" {
			prefix.fail(`for no prefix, write ""`)
		} else if strings.HasPrefix(prefix.text(), "system:") {
			prefix.fail("names that start with system: are Kubernetes' own; choose another prefix")
		}
	}
	if o.GroupsPrefix != nil && o.GroupsClaim == "" && !e.get("groupsClaim").failed {
		e.get("groupsPrefix").failKey("has no effect without groupsClaim")
	}
	for _, claim := range e.get("requiredClaims").keys() {
		if claim.name() == "" {
			claim.failKey("a claim needs a name")
		}
	}
}

func checkIssuerURL(e *element) {
	if e.text() != "" && !validServerURL(e.text()) {
		e.fail("must be an https URL with no user or query, such as https://login.example.com")
	}
}

// check finds what would keep the API server from starting, but for mistakes in
// CEL. It also normalises PEM text, and drops what has no effect.
func (a *Authentication) check(e *element, version release.Version) {
	a.APIVersion, a.Kind = "", ""
	urls, discoveryURLs := firstSeen[string]{}, firstSeen[string]{}
	for i, jwt := range e.get("jwt").items() {
		issuer := jwt.get("issuer")
		a.JWT[i].Issuer.check(issuer, version)
		for key, seen := range map[string]firstSeen[string]{"url": urls, "discoveryURL": discoveryURLs} {
			if first := seen.again(issuer.get(key).text(), issuer.get(key)); first != nil {
				issuer.get(key).fail("duplicate %s; it is also on line %d", key, first.line())
			}
		}
		for _, rule := range jwt.get("claimValidationRules").items() {
			checkClaim(rule, "requiredValue")
			if rule.get("claim").text() != "" && rule.get("message").text() != "" {
				rule.get("message").failKey("goes with expression, not with claim")
			}
		}
		mappings := jwt.get("claimMappings")
		for _, key := range []string{"username", "groups", "uid"} {
			mapping := mappings.get(key)
			if len(mapping.keys()) > 0 || key == "username" && mapping.given() {
				checkClaim(mapping, "prefix")
			}
			if key != "uid" && mapping.get("claim").text() != "" && !mapping.get("prefix").given() {
				mapping.get("prefix").fail(`is required with claim; write "" for none`)
			}
		}
	}
	if a.Anonymous != nil && !a.Anonymous.Enabled {
		e.get("anonymous", "enabled").fail("must be true, since health checks and discovery have no credentials; " +
			"to allow only those, add conditions: [{path: /livez}]")
	}
	for _, condition := range e.get("anonymous", "conditions").items() {
		if path := condition.get("path"); !strings.HasPrefix(path.text(), "/") || strings.Contains(path.text(), "*") {
			path.fail("must be an exact path that starts with /")
		}
	}
}

func (i *JWTIssuer) check(e *element, version release.Version) {
	checkIssuerURL(e.get("url"))
	checkIssuerURL(e.get("discoveryURL"))
	if i.DiscoveryURL != "" && strings.TrimRight(i.DiscoveryURL, "/") == strings.TrimRight(i.URL, "/") {
		e.get("discoveryURL").fail("must differ from url; leave it out to use the usual place")
	}
	if pemPath(i.CertificateAuthority) != "" {
		e.get("certificateAuthority").fail("must be the PEM text itself, not a path or base64")
	}
	checkCertificates(e.get("certificateAuthority"), &i.CertificateAuthority)
	if audiences := e.get("audiences"); audiences.is(yaml.SequenceNode) && len(i.Audiences) == 0 {
		audiences.fail("needs at least one")
	} else if len(i.Audiences) > 1 && i.AudienceMatchPolicy == "" {
		e.get("audienceMatchPolicy").fail("must be MatchAny when there are several audiences")
	}
	if i.EgressSelectorType != "" && version.Major == 1 && version.Minor < firstEgressMinor {
		e.get("egressSelectorType").failKey("needs Kubernetes 1.%d or later", firstEgressMinor)
	}
}

// checkClaim wants a claim, with the key that only a claim may have, or an expression.
func checkClaim(e *element, withClaim string) {
	switch claim, expression := e.get("claim"), e.get("expression"); {
	case claim.failed || expression.failed:
	case (claim.text() == "") == (expression.text() == ""):
		e.fail("needs claim or expression, and not both")
	case expression.text() != "" && e.get(withClaim).given() && !e.get(withClaim).failed:
		e.get(withClaim).failKey("goes with claim, not with expression")
	}
}

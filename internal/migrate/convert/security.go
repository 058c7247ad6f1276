package convert

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/security"
)

// oidcFields are those of an OpenID Connect provider. They mean what the API server's flags do.
type oidcFields struct {
	enabled, issuer, clientID, caFile                        *value
	usernameClaim, usernamePrefix, groupsClaim, groupsPrefix *value
	// requiredClaims are KEY=VALUE, joined by commas.
	requiredClaims *value
}

// oidcDefaults are a tool's values for the fields that the input lacks.
type oidcDefaults struct{ clientID, prefix, groupsClaim string }

// oidc carries over a provider as a whole or not at all, since a part of one could let in other users.
// It writes both prefixes, because Slipway's defaults would rename the users and groups that RBAC names.
func (c *conversion) oidc(f oidcFields, usual oidcDefaults) {
	if !f.enabled.says(true) {
		f.enabled.readSwitch() // This consumes it, or lists one that is no switch.
		return
	}
	provider := security.OIDC{
		IssuerURL:     f.issuer.text(),
		ClientID:      cmp.Or(f.clientID.text(), usual.clientID),
		UsernameClaim: f.usernameClaim.text(),
		GroupsClaim:   cmp.Or(f.groupsClaim.text(), usual.groupsClaim),
	}
	prefix := cmp.Or(f.usernamePrefix.text(), usual.prefix)
	if prefix == "-" {
		prefix = ""
	} else if prefix == "" && provider.UsernameClaim != "email" {
		prefix = provider.IssuerURL + "#"
	}
	provider.UsernamePrefix = &prefix
	if provider.GroupsClaim != "" {
		provider.GroupsPrefix = new(cmp.Or(f.groupsPrefix.text(), usual.prefix))
	}
	for claim := range strings.FieldsFuncSeq(f.requiredClaims.text(), func(r rune) bool { return r == ',' }) {
		key, text, _ := strings.Cut(claim, "=")
		put(&provider.RequiredClaims, key, text)
	}
	from := []*value{f.enabled, f.issuer, f.clientID, f.usernameClaim, f.usernamePrefix, f.groupsClaim, f.groupsPrefix, f.requiredClaims}
	f.caFile.explain("it is a file on the hosts; give a copy as security.oidc.caCert")
	f.enabled.explain("security.oidc needs an issuer, and a single value in each field")
	isWhole := allText(from...) && provider.IssuerURL != ""
	switch {
	case !isWhole || !c.setCluster(func(cluster *clusterfile.Cluster) { cluster.Security.OIDC = provider }, from...):
		c.warnf("The OpenID Connect provider was left out, so its users cannot log in. See security.oidc.")
	case f.caFile.given():
		c.warnf("The CA of the OpenID Connect provider was left out. Its users can log in once security.oidc.caCert has it.")
	default:
		f.caFile.consumeEmpty()
	}
}

// auditPolicy carries over upstream's Policy, given in place or as YAML in a text.
func (c *conversion) auditPolicy(v *value) {
	if v.consumeEmpty(); !v.given() {
		return
	}
	var policy security.AuditPolicy
	decoder := json.NewDecoder(bytes.NewReader(v.embedded().data()))
	if decoder.DisallowUnknownFields(); decoder.Decode(&policy) != nil {
		v.refuse("it is not an audit Policy; see security.auditPolicy")
		return
	}
	c.setCluster(func(cluster *clusterfile.Cluster) { cluster.Security.AuditPolicy = &policy }, v)
}

// encryption consumes a switch that asks for what Slipway does by default. One that is off is listed.
func (v *value) encryption() {
	if v.says(true) {
		consume(v)
	}
	v.explain(reasonEncrypts)
}

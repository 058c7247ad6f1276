package convert

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"

	"github.com/slipway-k8s/slipway/internal/migrate/convert/input"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/security"
)

// oidcFields are those of an OpenID Connect provider. They mean what the API server's flags do.
type oidcFields struct {
	enabled, issuer, clientID, caFile                        *input.Value
	usernameClaim, usernamePrefix, groupsClaim, groupsPrefix *input.Value
	// requiredClaims are KEY=VALUE, joined by commas.
	requiredClaims *input.Value
}

// oidcDefaults are a tool's values for the fields that the input lacks.
type oidcDefaults struct{ clientID, prefix, groupsClaim string }

// oidc carries over a provider as a whole or not at all, since a part of one could let in other users.
// It writes both prefixes, because Slipway's defaults would rename the users and groups that RBAC names.
func (c *conversion) oidc(f oidcFields, usual oidcDefaults) {
	if !f.enabled.Says(true) {
		f.enabled.ReadSwitch() // This consumes it, or lists one that is no switch.
		return
	}
	provider := security.OIDC{
		IssuerURL:     f.issuer.Text(),
		ClientID:      cmp.Or(f.clientID.Text(), usual.clientID),
		UsernameClaim: f.usernameClaim.Text(),
		GroupsClaim:   cmp.Or(f.groupsClaim.Text(), usual.groupsClaim),
	}
	prefix := cmp.Or(f.usernamePrefix.Text(), usual.prefix)
	if prefix == "-" {
		prefix = ""
	} else if prefix == "" && provider.UsernameClaim != "email" {
		prefix = provider.IssuerURL + "#"
	}
	provider.UsernamePrefix = &prefix
	if provider.GroupsClaim != "" {
		provider.GroupsPrefix = new(cmp.Or(f.groupsPrefix.Text(), usual.prefix))
	}
	for claim := range strings.FieldsFuncSeq(f.requiredClaims.Text(), func(r rune) bool { return r == ',' }) {
		key, text, _ := strings.Cut(claim, "=")
		put(&provider.RequiredClaims, key, text)
	}
	from := []*input.Value{
		f.enabled, f.issuer, f.clientID, f.usernameClaim, f.usernamePrefix, f.groupsClaim, f.groupsPrefix, f.requiredClaims,
	}
	f.caFile.Explain("it is a file on the hosts; give a copy as security.oidc.caCert")
	f.enabled.Explain("security.oidc needs an issuer, and a single value in each field")
	isWhole := allText(from...) && provider.IssuerURL != ""
	switch {
	case !isWhole || !c.setCluster(func(cluster *clusterfile.Cluster) { cluster.Security.OIDC = provider }, from...):
		c.warnf("The OpenID Connect provider was left out, so its users cannot log in. See security.oidc.")
	case f.caFile.Given():
		c.warnf("The CA of the OpenID Connect provider was left out. Its users can log in once security.oidc.caCert has it.")
	default:
		f.caFile.ConsumeEmpty()
	}
}

// auditPolicy carries over upstream's Policy, given in place or as YAML in a text.
func (c *conversion) auditPolicy(v *input.Value) {
	if v.ConsumeEmpty(); !v.Given() {
		return
	}
	var policy security.AuditPolicy
	decoder := json.NewDecoder(bytes.NewReader(v.Embedded().Data()))
	if decoder.DisallowUnknownFields(); decoder.Decode(&policy) != nil {
		v.Refuse("it is not an audit Policy; see security.auditPolicy")
		return
	}
	c.setCluster(func(cluster *clusterfile.Cluster) { cluster.Security.AuditPolicy = &policy }, v)
}

// carryEncryption consumes a switch that asks for what Slipway does by default. One that is off is listed.
func carryEncryption(v *input.Value) {
	if v.Says(true) {
		input.Consume(v)
	}
	v.Explain(reasonEncrypts)
}

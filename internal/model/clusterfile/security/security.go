// Package security is the security section of a cluster file: authentication, auditing, Pod Security
// and the CIS profile. Its rules find what would keep the API server from starting, and the flags and
// mounts that would undo the section.
package security

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/certs"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/owned"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/upstream"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// Security says how the API guards the cluster.
type Security struct {
	// Whether Secrets are encrypted in etcd. Default: true.
	EncryptSecrets *bool `json:"encryptSecrets,omitempty"`
	// With cis, also the CIS benchmark's settings that can break ordinary workloads.
	Profile string `json:"profile,omitempty" enum:"default,cis"`
	// One OpenID Connect provider whose ID tokens the API accepts. Give this or authentication.
	OIDC OIDC `json:"oidc,omitzero"`
	// Upstream's AuthenticationConfiguration, in place or as a local file. Give this or oidc. validate checks all but
	// its CEL expressions, which only the API server can judge.
	Authentication *Authentication `json:"authentication,omitempty" local:"true"`
	// Upstream's audit Policy, in place or as a local file. Default: metadata, and no bodies.
	AuditPolicy *AuditPolicy `json:"auditPolicy,omitempty" local:"true"`
	// The Pod Security levels of namespaces that have no label of their own.
	PodSecurity PodSecurity `json:"podSecurity,omitzero"`
}

// OIDC is one OpenID Connect provider.
type OIDC struct {
	// The provider's https URL, exactly as in the iss claim of its tokens.
	IssuerURL string `json:"issuerURL" required:"true"`
	// The audience that a token must have.
	ClientID string `json:"clientID" required:"true"`
	// The claim with the user's name. Default: sub.
	UsernameClaim string `json:"usernameClaim,omitempty"`
	// What goes before the user's name, or "" for nothing. Default: "oidc:".
	UsernamePrefix *string `json:"usernamePrefix,omitempty"`
	// The claim with the user's groups. Default: none is read.
	GroupsClaim string `json:"groupsClaim,omitempty"`
	// What goes before each group, or "" for nothing. Default: "oidc:".
	GroupsPrefix *string `json:"groupsPrefix,omitempty"`
	// Claims that a token must have, with their values.
	RequiredClaims map[string]string `json:"requiredClaims,omitempty"`
	// The CAs of the provider's certificate: a local PEM file, or the PEM text. Default: the system's, and trust.caBundle.
	CACert string `json:"caCert,omitempty" local:"true"`
}

// PodSecurity holds the defaults of Pod Security admission.
type PodSecurity struct {
	// Pods that break this level are refused. Default: privileged.
	Enforce string `json:"enforce,omitempty" enum:"privileged,baseline,restricted"`
	// Pods that break this level are marked in the audit log. Default: privileged.
	Audit string `json:"audit,omitempty" enum:"privileged,baseline,restricted"`
	// Whoever makes a pod that breaks this level is warned. Default: privileged.
	Warn string `json:"warn,omitempty" enum:"privileged,baseline,restricted"`
	// The Kubernetes minor whose definition of the levels counts, such as v1.34. Default: latest.
	Version string `json:"version,omitempty"`
	// Namespaces that are not checked, besides kube-system.
	ExemptNamespaces []string `json:"exemptNamespaces,omitempty"`
}

// Encrypts reports whether Secrets are to be encrypted in etcd.
func (s Security) Encrypts() bool { return s.EncryptSecrets == nil || *s.EncryptSecrets }

// CIS reports whether the cluster is to pass the CIS checks that can break workloads too.
func (s Security) CIS() bool { return s.Profile == "cis" }

// Given reports whether the file changes the defaults of Pod Security admission.
func (p PodSecurity) Given() bool {
	return p.Enforce+p.Audit+p.Warn != "" || len(p.ExemptNamespaces) > 0
}

// Unread reports whether a local file is yet to be read.
func (s Security) Unread() bool {
	authentication := s.Authentication != nil && s.Authentication.LocalPath() != ""
	auditPolicy := s.AuditPolicy != nil && s.AuditPolicy.LocalPath() != ""
	return authentication || auditPolicy || certs.LocalPath(s.OIDC.CACert) != ""
}

var levelVersion = regexp.MustCompile(`^(latest|v1\.(0|[1-9]\d{0,2}))$`)

// Check checks the section for a Kubernetes version, and normalises it. What is given as a local file is
// left for whoever reads that file.
func (s *Security) Check(e *yamltree.Element, kubernetes release.Version) {
	s.OIDC.check(e.Get("oidc"))
	if s.Authentication != nil && e.Get("oidc").Given() {
		e.Get("authentication").FailKey("give oidc or authentication, not both; authentication can list several issuers")
	} else if s.Authentication != nil && s.Authentication.LocalPath() == "" {
		s.Authentication.Check(e.Get("authentication"), kubernetes)
	}
	if s.AuditPolicy != nil && s.AuditPolicy.LocalPath() == "" {
		s.AuditPolicy.Check(e.Get("auditPolicy"))
	}
	if version := e.Get("podSecurity", "version"); version.Text() != "" && !levelVersion.MatchString(version.Text()) {
		version.Fail("must be latest or a minor such as v1.34, not %s", yamltree.Quote(version.Text()))
	}
	for _, name := range e.Get("podSecurity", "exemptNamespaces").Items() {
		if len(validation.IsDNS1123Label(name.Text())) > 0 {
			name.Fail("%s is not the name of a namespace; patterns are not supported", yamltree.Quote(name.Text()))
		}
	}
}

// CheckComponents reports what in one components mapping would undo a key under security.
func (s Security) CheckComponents(components *yamltree.Element) {
	for _, flag := range components.Get("apiServer", "args").Keys() {
		if key := s.clashingKey(flag); key != "" {
			flag.FailKey("--%s clashes with security.%s; remove one of them", owned.FlagName(flag), key)
		}
	}
	for _, mount := range components.Get("apiServer", "mounts").Items() {
		target := mount.Get("mountPath")
		if target.Text() == "" {
			target = mount.Get("hostPath")
		}
		if s.AuditPolicy != nil && target.Text() == layout.AuditPolicy {
			target.Fail("this would hide security.auditPolicy; remove one of them")
		}
	}
	if !s.CIS() {
		return
	}
	for _, key := range []string{"apiServer", "controllerManager", "scheduler"} {
		for _, flag := range components.Get(key, "args").Keys() {
			if need := cisRequirement(flag); need != "" {
				flag.FailKey("security.profile: cis needs --%s to be %s", owned.FlagName(flag), need)
			}
		}
	}
	if profiling := components.Get("scheduler", "config", "enableProfiling"); string(profiling.JSON) == "true" {
		profiling.Fail("security.profile: cis needs this to be false")
	}
}

// clashingKey returns the key under security that a flag of the API server clashes with, or "".
func (s Security) clashingKey(flag *yamltree.Element) string {
	name := owned.FlagName(flag)
	authenticates := name == "authentication-config" || strings.HasPrefix(name, "oidc-")
	switch {
	case authenticates && s.OIDC.IssuerURL != "":
		return "oidc"
	case authenticates && s.Authentication != nil:
		return "authentication"
	case name == "audit-policy-file" && s.AuditPolicy != nil:
		return "auditPolicy"
	case !s.PodSecurity.Given():
	case name == "admission-control-config-file",
		name == "disable-admission-plugins" && listsEntry(flag, "PodSecurity"):
		return "podSecurity"
	}
	return ""
}

// listsEntry says whether one of a flag's values has an entry between its commas.
func listsEntry(flag *yamltree.Element, entry string) bool {
	return slices.ContainsFunc(flag.OneOrMany(), func(value *yamltree.Element) bool {
		return slices.Contains(strings.Split(value.Text(), ","), entry)
	})
}

// cisMinimums are the least that the benchmark accepts for the audit log.
var cisMinimums = map[string]int{"audit-log-maxage": 30, "audit-log-maxbackup": 10, "audit-log-maxsize": 100}

// cisRequirement returns what the CIS benchmark requires of a flag, or "" if the flag meets it.
func cisRequirement(flag *yamltree.Element) string {
	var value string
	for _, item := range flag.OneOrMany() {
		value = item.Text()
	}
	name := owned.FlagName(flag)
	number, _ := strconv.Atoi(value) // what is no number falls short
	switch {
	case (name == "profiling" || name == "service-account-extend-token-expiration") && value != "false":
		return "false"
	case (name == "audit-log-path" || name == "audit-policy-file" || name == "kubelet-certificate-authority") && value == "":
		return "set"
	case name == "enable-admission-plugins" && value == "":
		return "set, so that NodeRestriction stays on"
	case name == "disable-admission-plugins" && listsEntry(flag, "NodeRestriction"):
		return "without NodeRestriction"
	case cisMinimums[name] > 0 && number < cisMinimums[name]:
		return "at least " + strconv.Itoa(cisMinimums[name])
	}
	return ""
}

// Check finds what would keep the API server from starting, and drops what has no effect.
func (p *AuditPolicy) Check(e *yamltree.Element) {
	p.APIVersion, p.Kind, p.Metadata = "", "", PolicyMetadata{}
	upstream.CheckAuditPolicy(e)
}

// Package security is the security section of a cluster file: authentication, auditing, Pod Security
// and the CIS profile. Its rules find what would keep the API server from starting, and the flags and
// mounts that would undo the section.
package security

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
	Authentication *Authentication `json:"authentication,omitempty"`
	// Upstream's audit Policy, in place or as a local file. Default: metadata, and no bodies.
	AuditPolicy *AuditPolicy `json:"auditPolicy,omitempty"`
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
	CACert string `json:"caCert,omitempty"`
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

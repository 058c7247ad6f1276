package security

import "github.com/slipway-k8s/slipway/internal/model/clusterfile/validate"

// These types mirror the API server's configuration files. Its own are in
// k8s.io/apiserver, which would decide the version of etcd's libraries.

// Authentication is upstream's AuthenticationConfiguration.
type Authentication struct {
	// Optional. Slipway writes the version that the API server reads.
	APIVersion string `json:"apiVersion,omitempty" enum:"apiserver.config.k8s.io/v1,apiserver.config.k8s.io/v1beta1"`
	// Optional.
	Kind string `json:"kind,omitempty" enum:"AuthenticationConfiguration"`
	// The issuers whose tokens are accepted.
	JWT []JWTAuthenticator `json:"jwt,omitempty"`
	// Which requests need no credentials. Default: any, as far as RBAC allows.
	Anonymous *Anonymous `json:"anonymous,omitempty"`

	validate.LocalFile
}

// JWTAuthenticator turns the tokens of one issuer into users.
type JWTAuthenticator struct {
	// Who signs the tokens, and for whom.
	Issuer JWTIssuer `json:"issuer" required:"true"`
	// What a token's claims must satisfy.
	ClaimValidationRules []ClaimRule `json:"claimValidationRules,omitempty"`
	// How claims become a user.
	ClaimMappings ClaimMappings `json:"claimMappings" required:"true"`
	// What the resulting user must satisfy.
	UserValidationRules []UserRule `json:"userValidationRules,omitempty"`
}

// JWTIssuer is a provider of tokens.
type JWTIssuer struct {
	// The https URL in the iss claim.
	URL string `json:"url" required:"true"`
	// Where the discovery document is, if not below url.
	DiscoveryURL string `json:"discoveryURL,omitempty"`
	// The CAs of the provider's certificate, as PEM text. Default: the system's, and trust.caBundle.
	CertificateAuthority string `json:"certificateAuthority,omitempty"`
	// A token must be meant for one of these.
	Audiences []string `json:"audiences" required:"true"`
	// Required with several audiences.
	AudienceMatchPolicy string `json:"audienceMatchPolicy,omitempty" enum:"MatchAny"`
	// The egress selection through which the provider is reached. From Kubernetes 1.34.
	EgressSelectorType string `json:"egressSelectorType,omitempty" enum:"controlplane,cluster"`
}

// ClaimRule is a condition on a token.
type ClaimRule struct {
	// A claim that must have requiredValue. Give this or expression.
	Claim string `json:"claim,omitempty"`
	// The value of claim.
	RequiredValue string `json:"requiredValue,omitempty"`
	// A CEL expression over claims that must be true.
	Expression string `json:"expression,omitempty"`
	// What is logged when expression is false.
	Message string `json:"message,omitempty"`
}

// ClaimMappings say how claims become a user.
type ClaimMappings struct {
	// The user's name.
	Username PrefixedClaim `json:"username" required:"true"`
	// The user's groups.
	Groups PrefixedClaim `json:"groups,omitzero"`
	// The user's UID.
	UID Claim `json:"uid,omitzero"`
	// More attributes of the user.
	Extra []ExtraMapping `json:"extra,omitempty"`
}

// Claim is a value taken from a token.
type Claim struct {
	// The claim that holds it. Give this or expression.
	Claim string `json:"claim,omitempty"`
	// A CEL expression over claims that yields it.
	Expression string `json:"expression,omitempty"`
}

// PrefixedClaim is a Claim that goes into a name.
type PrefixedClaim struct {
	Claim
	// What goes before the value, or "" for nothing. Required with claim.
	Prefix *string `json:"prefix,omitempty"`
}

// ExtraMapping is an attribute of the user.
type ExtraMapping struct {
	// Its name below a domain, such as example.com/tenant.
	Key string `json:"key" required:"true"`
	// A CEL expression over claims that yields it.
	ValueExpression string `json:"valueExpression" required:"true"`
}

// UserRule is a condition on a user.
type UserRule struct {
	// A CEL expression over user that must be true.
	Expression string `json:"expression" required:"true"`
	// What is logged when it is false.
	Message string `json:"message,omitempty"`
}

// Anonymous says which requests need no credentials.
type Anonymous struct {
	// Must be true, since health checks have no credentials.
	Enabled bool `json:"enabled"`
	// The only paths that need none. Slipway adds /healthz, /livez, /readyz and the ConfigMap cluster-info.
	Conditions []AnonymousPath `json:"conditions,omitempty"`
}

// AnonymousPath is open to requests without credentials.
type AnonymousPath struct {
	// An exact path, such as /version.
	Path string `json:"path" required:"true"`
}

// AuditPolicy is upstream's audit Policy.
type AuditPolicy struct {
	// Optional.
	APIVersion string `json:"apiVersion,omitempty" enum:"audit.k8s.io/v1"`
	// Optional.
	Kind string `json:"kind,omitempty" enum:"Policy"`
	// Optional, and of no effect.
	Metadata PolicyMetadata `json:"metadata,omitzero"`
	// The first rule that matches a request decides. One that matches none is not logged.
	Rules []AuditRule `json:"rules" required:"true"`
	// Stages that are never logged: RequestReceived, ResponseStarted, ResponseComplete or Panic.
	OmitStages []string `json:"omitStages,omitempty"`
	// Whether logged bodies lose their managedFields.
	OmitManagedFields bool `json:"omitManagedFields,omitempty"`

	validate.LocalFile
}

// PolicyMetadata describes a policy to people.
type PolicyMetadata struct {
	// The policy's name.
	Name string `json:"name,omitempty"`
	// Its labels.
	Labels map[string]string `json:"labels,omitempty"`
	// Its annotations.
	Annotations map[string]string `json:"annotations,omitempty"`
	// What Kubernetes' libraries write as null.
	CreationTimestamp string `json:"creationTimestamp,omitempty"`
}

// AuditRule matches the requests that meet all that it lists.
type AuditRule struct {
	// How much of a request is logged.
	Level string `json:"level" required:"true" enum:"None,Metadata,Request,RequestResponse"`
	// Names of users.
	Users []string `json:"users,omitempty"`
	// Groups, of which the user must be in one.
	UserGroups []string `json:"userGroups,omitempty"`
	// Verbs, such as get or create.
	Verbs []string `json:"verbs,omitempty"`
	// Resources, by API group.
	Resources []AuditResources `json:"resources,omitempty"`
	// Namespaces, where "" stands for resources that have none.
	Namespaces Namespaces `json:"namespaces,omitempty"`
	// Paths outside the resources, which may end in *.
	NonResourceURLs []string `json:"nonResourceURLs,omitempty"`
	// More stages that are not logged.
	OmitStages []string `json:"omitStages,omitempty"`
	// Overrides the policy's omitManagedFields.
	OmitManagedFields *bool `json:"omitManagedFields,omitempty"`
}

// Namespaces is a list in which the empty name has a meaning.
type Namespaces []string

// AuditResources are resources of one API group.
type AuditResources struct {
	// The API group, or "" for the core one.
	Group string `json:"group,omitempty"`
	// Resources such as pods or pods/log. Default: all of the group.
	Resources []string `json:"resources,omitempty"`
	// Names of single objects.
	ResourceNames []string `json:"resourceNames,omitempty"`
}

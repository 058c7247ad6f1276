package clusterfile

import "github.com/slipway-k8s/slipway/internal/model/clusterfile/lifetime"

// PKI says who signs the cluster's certificates, and how long they last.
type PKI struct {
	// How long the certificates of components and kubelets last, such as 90d. It is whole days, hours, minutes or
	// seconds, from 2m up to caLifetime. Below 90d, status warns before renewal is due, so that is for tests.
	// Shortening it, or lengthening it by a fifth, renews certificates at once. Default: 365d.
	LeafLifetime lifetime.Duration `json:"leafLifetime,omitempty"`
	// How long a CA that Slipway makes lasts. It is from 2m to 36500d, and a change counts from the next rotation.
	// Default: 3650d.
	CALifetime lifetime.Duration `json:"caLifetime,omitempty"`
	// The CA of the API server, the kubelets and their clients. Default: Slipway makes one.
	ClusterCA Authority `json:"clusterCA,omitzero"`
	// The CA of etcd and its clients. Default: Slipway makes one.
	EtcdCA Authority `json:"etcdCA,omitzero"`
	// The CA by which aggregated APIs know the API server. Default: Slipway makes one.
	FrontProxyCA Authority `json:"frontProxyCA,omitzero"`
	// How to reach the Vault that holds a CA.
	Vault Vault `json:"vault,omitzero"`
}

// Authority is a CA of the user's. The zero value has Slipway make one. After
// Cluster.Resolve, Cert is the PEM of the issuing CA alone, and Key reveals its
// key as one PKCS #8 block.
type Authority struct {
	// The CA's certificate, alone or in a chain: a local PEM file, or the PEM text. Of a chain, the certificate that
	// matches the key is used. If it limits its extended key usage, that must have clientAuth and, except for the
	// front proxy's, serverAuth.
	Cert string `json:"cert,omitempty"`
	// The CA's private key, in PEM form and not encrypted. It is RSA of at least 2048 bits, or ECDSA of at least 256.
	// plan, apply, rotate, restore and recover need it. If cert is a chain, so does every command that needs the
	// hosts' secrets.
	Key *Secret `json:"key,omitempty"`
	// In place of cert and key: an issuer in Vault, as MOUNT for its default issuer, or MOUNT/issuer/NAME.
	Vault string `json:"vault,omitempty"`
}

// Vault says how to reach HashiCorp Vault from the workstation.
type Vault struct {
	// Vault's URL, such as https://vault.example.com:8200. http is allowed only on loopback.
	Address string `json:"address,omitempty" required:"true"`
	// The Vault namespace of the mounts and of the login.
	Namespace string `json:"namespace,omitempty"`
	// The CAs of Vault's own certificate: a local PEM file, or the PEM text. Default: the system's.
	CACert string `json:"caCert,omitempty"`
	// A Vault token. Give this or appRole.
	Token *Secret `json:"token,omitempty"`
	// An AppRole to log in with. Give this or token.
	AppRole AppRole `json:"appRole,omitzero"`
	// A role that each PKI mount has, to pass to sign-verbatim.
	Role string `json:"role,omitempty"`
}

// AppRole is a login by Vault's AppRole method.
type AppRole struct {
	// The role ID: text or a secret.
	RoleID Value `json:"roleID,omitzero"`
	// The secret ID.
	SecretID *Secret `json:"secretID,omitempty"`
	// Where the method is mounted, below auth/. Default: approle.
	Mount string `json:"mount,omitempty"`
}

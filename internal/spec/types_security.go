package spec

// Security says how the API guards the cluster.
type Security struct {
	// Whether Secrets are encrypted in etcd. Default: true.
	EncryptSecrets *bool `json:"encryptSecrets,omitempty"`
}

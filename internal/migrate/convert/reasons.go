package convert

// Reasons that several formats share for leaving a field behind.
const (
	reasonCNI        = "Slipway has its own pod network"
	reasonProxyMode  = "see network.kubeProxy, which is nftables by default"
	reasonRuntime    = "Slipway installs and configures containerd"
	reasonAddons     = "Slipway installs no add-ons"
	reasonIPv6       = "Slipway has no IPv6"
	reasonOIDC       = "see security.oidc"
	reasonAudit      = "see security.auditPolicy"
	reasonNotBoolean = "it is neither true nor false"
	reasonEncrypts   = "see security.encryptSecrets, which is on by default"
)

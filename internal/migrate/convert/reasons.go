package convert

// Reasons that several formats share for leaving a field behind.
const (
	reasonCNI            = "the pod network is Slipway's own, or with network.cni: none an add-on"
	reasonProxyMode      = "see network.kubeProxy, which is nftables by default"
	reasonRuntime        = "Slipway installs and configures containerd; see runtime"
	reasonAddons         = "list its chart or manifests under addons"
	reasonAudit          = "Slipway keeps an audit log; see security.auditPolicy"
	reasonEncrypts       = "see security.encryptSecrets, which is on by default"
	reasonEtcd           = "Slipway runs etcd on the control-plane nodes, and only there"
	reasonBalancer       = "Slipway has its own balancer on each host"
	reasonAPIPort        = "the API servers listen on 6443"
	reasonBackup         = "see backup"
	reasonSnapshots      = "see upkeep.snapshots"
	reasonCloud          = "a cloud controller is an add-on; see docs/addons.md#a-cloud-controller"
	reasonSSHCertificate = "load the certificate into your SSH agent"
	reasonNodeCache      = "see dns.nodeCache, which has no settings"
)

const noteKeyLeftOut = "An SSH key or its passphrase was left out. Give ssh.identityFile and ssh.passphrase, or use an agent."

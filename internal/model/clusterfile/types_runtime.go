package clusterfile

// Paths are the folders of a host's data. The usual ones become links to them.
type Paths struct {
	// The folder of etcd's data, on control-plane nodes. Default: /var/lib/etcd.
	Etcd string `json:"etcd,omitempty"`
	// The folder of containerd's images and containers. Default: /var/lib/containerd.
	Containerd string `json:"containerd,omitempty"`
	// The folder of the kubelet's state and of the pods' volumes. Default: /var/lib/kubelet.
	Kubelet string `json:"kubelet,omitempty"`
}

// Runtime adjusts Slipway's containerd, or names a runtime to use in its place.
type Runtime struct {
	// The socket of a CRI runtime that the host already has, such as unix:///var/run/crio/crio.sock. Slipway leaves that runtime alone.
	Endpoint string `json:"endpoint,omitempty"`
	// Files or sockets of the runtime that must exist before the kubelet starts.
	WaitFor []string `json:"waitFor,omitzero"`
	// How Slipway's containerd reaches image registries. They become /etc/containerd/certs.d/NAME. A login goes into
	// hosts.toml, which only root can then read, or into config.toml on containerd 2.0, which cannot get a token
	// otherwise.
	Registries []Registry `json:"registries,omitzero"`
	// TOML documents that are merged, in order, over the configuration of Slipway's containerd: text or secrets.
	// Tables merge, and everything else replaces. version, root, state, grpc.address, the registries' config_path and
	// configs, and runc's SystemdCgroup are refused. With a secret patch, only root can read config.toml, and plans
	// show its keys without the patches' values.
	Patches []Patch `json:"patches,omitzero"`
}

// Registry says how one image registry is reached.
type Registry struct {
	// The registry's HOST or HOST:PORT, as image names have it, or _default for all that have no entry.
	Name string `json:"name" required:"true"`
	// URLs to try, in order, before the registry itself. A mirror's own credentials go in an entry with its name. A
	// path with v2 in it is the root of the API. Any other /PATH is tried as /v2/PATH, and then as /PATH/v2.
	Mirrors []string `json:"mirrors,omitempty"`
	// The user to log in as.
	Username string `json:"username,omitempty"`
	// That user's password or token.
	Password *Secret `json:"password,omitempty"`
	// The CAs of the registry and its mirrors: a local PEM file, or the PEM text.
	CACert string `json:"caCert,omitempty"`
}

// AnyRegistry is the Registry.Name that stands for all others.
const AnyRegistry = "_default"

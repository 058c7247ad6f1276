package clusterfile

// Artifacts says where binaries, images and charts are downloaded from.
type Artifacts struct {
	// Sites with upstream's layout, to use in place of upstream's.
	Mirrors Mirrors `json:"mirrors,omitzero"`
	// HOST[:PORT][/PATH] of a registry with the images of registry.k8s.io, after http:// if it has no TLS. Hosts keep
	// upstream's names. So a change restarts nothing, and a runtime other than containerd needs a mirror in its own
	// configuration. CoreDNS may be at coredns/coredns or coredns.
	ImageRepository string `json:"imageRepository,omitempty"`
	// Logins for mirrors, registries and chart repositories. A login follows no redirect to another host. For any
	// other registry, Slipway tries runtime.registries, then Docker's configuration with its credential helpers, and
	// then no login.
	Credentials []Credential `json:"credentials,omitempty"`
	// The CAs of mirrors, registries and the proxy, besides the system's: a local PEM file, or the PEM text. Those of
	// trust.caBundle and runtime.registries count too.
	CACert string `json:"caCert,omitempty"`
	// Whether the workstation downloads and pushes over SSH, or each host pulls for itself. A host that pulls gets the
	// proxy, the CAs and its one login over SSH, and stores none of them. Whether it can reach the sites shows only
	// when it pulls, which is before anything on it stops. An etcd image that Slipway had to build is still pushed.
	// pull cannot be combined with bundles. Default: push.
	Delivery string `json:"delivery,omitempty" enum:"push,pull"`
	// A local file that records every digest when it is first seen. A later mismatch is refused. plan, apply and
	// bundle create add to it. The digests hold for any mirror.
	LockFile string `json:"lockFile,omitempty"`
}

// Pull is the Artifacts.Delivery by which hosts download for themselves.
const Pull = "pull"

// Mirrors replace the beginning of upstream's URLs.
type Mirrors struct {
	// The URL in place of https://dl.k8s.io.
	Kubernetes string `json:"kubernetes,omitempty"`
	// The URL in place of https://github.com, for containerd, runc, the CNI plugins and etcd.
	GitHub string `json:"github,omitempty"`
}

// Credential is the login for one host.
type Credential struct {
	// The HOST or HOST:PORT, as URLs and image names have it.
	Name string `json:"name" required:"true"`
	// The user to log in as.
	Username string `json:"username" required:"true"`
	// That user's password or token.
	Password *Secret `json:"password" required:"true"`
}

// HTTPProxy carries downloads: Slipway's own, and the pulls of its containerd.
type HTTPProxy struct {
	// The proxy, such as http://proxy.example.com:3128.
	URL string `json:"url" required:"true"`
	// The user to log in to it as.
	Username string `json:"username,omitempty"`
	// That user's password.
	Password *Secret `json:"password,omitempty"`
	// Names, .domains, addresses and ranges to reach directly. These need no entry: loopback, the pod and Service
	// ranges, .svc, the DNS domain, api.endpoint, api.virtualIP, and the /24 or /64 around each node. A node in a new
	// subnet therefore restarts the others' containerd. List the name of a registry that runs on a node.
	NoProxy []string `json:"noProxy,omitempty"`
}

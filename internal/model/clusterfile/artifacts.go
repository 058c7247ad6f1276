package clusterfile

import (
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/validate"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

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
	CACert string `json:"caCert,omitempty" local:"true"`
	// Whether the workstation downloads and pushes over SSH, or each host pulls for itself. A host that pulls gets the
	// proxy, the CAs and its one login over SSH, and stores none of them. Whether it can reach the sites shows only
	// when it pulls, which is before anything on it stops. An etcd image that Slipway had to build is still pushed.
	// pull cannot be combined with bundles. Default: push.
	Delivery string `json:"delivery,omitempty" enum:"push,pull"`
	// A local file that records every digest when it is first seen. A later mismatch is refused. plan, apply and
	// bundle create add to it. The digests hold for any mirror.
	LockFile string `json:"lockFile,omitempty" local:"true"`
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

func (c *Cluster) checkArtifacts(e *yamltree.Element) {
	a := &c.Artifacts
	for key, site := range map[string]*string{"kubernetes": &a.Mirrors.Kubernetes, "github": &a.Mirrors.GitHub} {
		if *site = strings.TrimRight(*site, "/"); *site != "" && !validate.IsSiteURL(*site) {
			e.Get("mirrors", key).Fail("must be an https or http URL with no user or query; a login goes in artifacts.credentials")
		}
	}
	if _, _, ok := SplitRepository(a.ImageRepository); a.ImageRepository != "" && !ok {
		e.Get("imageRepository").Fail("must be a registry's HOST[:PORT][/PATH], such as registry.example.com/k8s")
	}
	seen := yamltree.FirstSeen[string]{}
	for _, item := range e.Get("credentials").Items() {
		name := item.Get("name")
		if host, _, ok := validate.SplitHostPort(name.Text(), 0); name.Text() != "" && (!ok || !validate.IsHost(host)) {
			name.Fail("must be a HOST or HOST:PORT, such as registry.example.com:5000")
		}
		seen.Unique(name.Text(), name, "host")
	}
	validate.Certificates(e.Get("caCert"), &a.CACert)
	if a.Delivery == Pull && len(c.Bundles) > 0 {
		e.Get("delivery").Fail("hosts cannot pull from a bundle; remove this, or bundles")
	}
}

// SplitRepository takes the scheme off [http://]HOST[:PORT][/PATH], and says whether it was http.
func SplitRepository(text string) (repository string, plain, ok bool) {
	repository, plain = strings.CutPrefix(text, "http://")
	repository = strings.TrimRight(strings.TrimPrefix(strings.TrimPrefix(repository, "https://"), "oci://"), "/")
	host, _, _ := strings.Cut(repository, "/")
	_, err := name.NewRepository(repository + "/pause")
	// Any other first word would be taken for a user of Docker Hub.
	namesRegistry := strings.ContainsAny(host, ".:") || host == "localhost"
	return repository, plain, err == nil && validate.IsSiteURL("https://"+repository) && namesRegistry
}

func (p *HTTPProxy) check(e *yamltree.Element) {
	p.URL = strings.TrimRight(p.URL, "/")
	if p.URL != "" && (!validate.IsSiteURL(p.URL) || strings.Count(p.URL, "/") > 2) {
		e.Get("url").Fail("must be an http or https URL with no user or path, such as http://proxy.example.com:3128; " +
			"a login goes in username and password")
	}
	if (p.Username == "") != (p.Password == nil) && !e.Get("password").Failed {
		e.Fail("a username and a password go together")
	}
	for _, item := range e.Get("noProxy").Items() {
		if !printableWord.MatchString(item.Text()) || strings.Contains(item.Text(), ",") || strings.Contains(item.Text(), "://") {
			item.Fail("must be one name, .domain, address or range")
		}
	}
}

func (r *resolver) artifacts(c *Cluster) {
	for _, login := range pointers(c.Artifacts.Credentials) {
		login.Password = r.secret(login.Password, ForDownloads, r.readPassword)
	}
	c.HTTPProxy.Password = r.secret(c.HTTPProxy.Password, ForHosts|ForDownloads, r.readPassword)
	r.certificates(&c.Artifacts.CACert, reference{field: "artifacts.caCert"})
	r.makeAbsolute(&c.Artifacts.LockFile)
}

// Address is the proxy's URL, which with a login is a secret.
func (p HTTPProxy) Address() Value {
	address, err := url.Parse(p.URL)
	if err != nil || p.Password == nil {
		return Value{Text: p.URL}
	}
	address.User = url.UserPassword(p.Username, p.Password.Reveal())
	secret := p.Password.AsWritten()
	secret.value = address.String()
	return Value{Secret: secret}
}

// NoProxy lists all that is reached without the proxy, joined by commas. It has the
// nodes' subnets and not their addresses, so that a new node restarts no other's containerd.
func (c *Cluster) NoProxy() string {
	direct := append([]string{"localhost", "127.0.0.0/8", "::1", ".svc", "." + c.Network.DNSDomain}, c.HTTPProxy.NoProxy...)
	ranges := slices.Concat(c.Network.PodCIDRs, c.Network.ServiceCIDRs)
	for _, n := range c.Nodes {
		for _, addr := range n.Address {
			bits := 64
			if addr.Is4() {
				bits = 24
			}
			ranges = append(ranges, netip.PrefixFrom(addr, bits).Masked())
		}
	}
	direct = append(direct, lists.Map(ranges, netip.Prefix.String)...)
	if host, _, ok := validate.SplitHostPort(c.API.Endpoint, 0); ok && host != "" {
		direct = append(direct, host)
	}
	if c.API.VirtualIP != "" {
		direct = append(direct, c.API.VirtualIP)
	}
	slices.Sort(direct)
	return strings.Join(slices.Compact(direct), ",")
}

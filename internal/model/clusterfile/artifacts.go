package clusterfile

import (
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/validate"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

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
	secret := p.Password.asWritten()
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
	for _, r := range ranges {
		direct = append(direct, r.String())
	}
	if host, _, ok := validate.SplitHostPort(c.API.Endpoint, 0); ok && host != "" {
		direct = append(direct, host)
	}
	if c.API.VirtualIP != "" {
		direct = append(direct, c.API.VirtualIP)
	}
	slices.Sort(direct)
	return strings.Join(slices.Compact(direct), ",")
}

package spec

import (
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
)

func (c *Cluster) checkArtifacts(e *element) {
	a := &c.Artifacts
	for key, site := range map[string]*string{"kubernetes": &a.Mirrors.Kubernetes, "github": &a.Mirrors.GitHub} {
		if *site = strings.TrimRight(*site, "/"); *site != "" && !validSite(*site) {
			e.get("mirrors", key).fail("must be an https or http URL with no user or query; a login goes in artifacts.credentials")
		}
	}
	if _, _, ok := SplitRepository(a.ImageRepository); a.ImageRepository != "" && !ok {
		e.get("imageRepository").fail("must be a registry's HOST[:PORT][/PATH], such as registry.example.com/k8s")
	}
	seen := firstSeen[string]{}
	for _, item := range e.get("credentials").items() {
		name := item.get("name")
		if host, _, ok := splitHostPort(name.text(), 0); name.text() != "" && (!ok || !validHost(host)) {
			name.fail("must be a HOST or HOST:PORT, such as registry.example.com:5000")
		} else if first := seen.again(name.text(), name); first != nil {
			name.fail("duplicate host; it is also on line %d", first.line())
		}
	}
	checkCertificates(e.get("caCert"), &a.CACert)
	if a.Delivery == Pull && len(c.Bundles) > 0 {
		e.get("delivery").fail("hosts cannot pull from a bundle; remove this, or bundles")
	}
}

func validSite(text string) bool {
	if rest, plain := strings.CutPrefix(text, "http://"); plain {
		text = "https://" + rest
	}
	return validServerURL(text)
}

// SplitRepository takes the scheme off [http://]HOST[:PORT][/PATH], and says whether it was http.
func SplitRepository(text string) (repository string, plain, ok bool) {
	repository, plain = strings.CutPrefix(text, "http://")
	repository = strings.TrimRight(strings.TrimPrefix(strings.TrimPrefix(repository, "https://"), "oci://"), "/")
	host, _, _ := strings.Cut(repository, "/")
	_, err := name.NewRepository(repository + "/pause")
	// Any other first word would be taken for a user of Docker Hub.
	return repository, plain, err == nil && validSite("https://"+repository) && (strings.ContainsAny(host, ".:") || host == "localhost")
}

func (p *HTTPProxy) check(e *element) {
	p.URL = strings.TrimRight(p.URL, "/")
	if p.URL != "" && (!validSite(p.URL) || strings.Count(p.URL, "/") > 2) {
		e.get("url").fail("must be an http or https URL with no user or path, such as http://proxy.example.com:3128; a login goes in username and password")
	}
	if (p.Username == "") != (p.Password == nil) && !e.get("password").failed {
		e.fail("a username and a password go together")
	}
	for _, item := range e.get("noProxy").items() {
		if !printableWord.MatchString(item.text()) || strings.Contains(item.text(), ",") || strings.Contains(item.text(), "://") {
			item.fail("must be one name, .domain, address or range")
		}
	}
}

func (r *resolver) artifacts(c *Cluster) {
	for _, login := range pointers(c.Artifacts.Credentials) {
		login.Password = r.secret(login.Password, ForDownloads, r.readPassword)
	}
	c.HTTPProxy.Password = r.secret(c.HTTPProxy.Password, ForHosts|ForDownloads, r.readPassword)
	r.certificates(&c.Artifacts.CACert, reference{field: "artifacts.caCert"})
	r.locate(&c.Artifacts.LockFile)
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
	if host, _, ok := splitHostPort(c.API.Endpoint, 0); ok && host != "" {
		direct = append(direct, host)
	}
	if c.API.VirtualIP != "" {
		direct = append(direct, c.API.VirtualIP)
	}
	slices.Sort(direct)
	return strings.Join(slices.Compact(direct), ",")
}

package supply

import (
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"

	"github.com/slipway-k8s/slipway/internal/download"
	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/spec"
	"github.com/slipway-k8s/slipway/internal/wire"
)

func sitesOf(c *spec.Cluster) release.Sites {
	images, _, _ := spec.SplitRepository(c.Artifacts.ImageRepository)
	return release.Sites{Kubernetes: c.Artifacts.Mirrors.Kubernetes, GitHub: c.Artifacts.Mirrors.GitHub, Images: images}
}

// accessOf also takes the logins and CAs that the file gives containerd, which a bundle's images need.
func accessOf(c *spec.Cluster, more ...string) wire.Access {
	a := c.Artifacts
	access := wire.Access{Proxy: c.HTTPProxy.Address().Reveal(), NoProxy: c.NoProxy(), Logins: map[string]wire.Login{}}
	authorities := []string{a.CACert, c.Trust.CABundle}
	for _, n := range c.Nodes {
		for _, r := range n.Runtime.Registries {
			if !slices.Contains(authorities, r.CACert) {
				authorities = append(authorities, r.CACert)
			}
			if r.Password != nil {
				access.Logins[r.Name] = wire.Login{Username: r.Username, Password: r.Password.Reveal()}
			}
		}
	}
	access.CAs = strings.Join(authorities, "")
	for _, login := range a.Credentials {
		access.Logins[login.Name] = wire.Login{Username: login.Username, Password: login.Password.Reveal()}
	}
	sites := append([]string{a.ImageRepository, a.Mirrors.Kubernetes, a.Mirrors.GitHub}, more...)
	for _, addon := range c.Addons {
		sites = append(sites, addon.Chart.Repository)
	}
	for _, site := range sites {
		if rest, plain := strings.CutPrefix(site, "http://"); plain {
			host, _, _ := strings.Cut(rest, "/")
			access.PlainHTTP = append(access.PlainHTTP, host)
		}
	}
	return access
}

func newClient(access wire.Access) *download.Client {
	client := download.New(access)
	client.Keychain = authn.DefaultKeychain
	return client
}

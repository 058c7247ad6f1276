package resolve

import (
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"

	"github.com/slipway-k8s/slipway/internal/artifact/download"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

func sitesOf(c *clusterfile.Cluster) release.Sites {
	images, _, _ := clusterfile.SplitRepository(c.Artifacts.ImageRepository)
	return release.Sites{Kubernetes: c.Artifacts.Mirrors.Kubernetes, GitHub: c.Artifacts.Mirrors.GitHub, Images: images}
}

// accessOf also takes the logins and CAs that the file gives containerd, which a bundle's images need.
func accessOf(c *clusterfile.Cluster, more ...string) agentapi.Access {
	a := c.Artifacts
	access := agentapi.Access{Proxy: c.HTTPProxy.Address().Reveal(), NoProxy: c.NoProxy(), Logins: map[string]agentapi.Login{}}
	authorities := []string{a.CACert, c.Trust.CABundle}
	for _, n := range c.Nodes {
		for _, r := range n.Runtime.Registries {
			if !slices.Contains(authorities, r.CACert) {
				authorities = append(authorities, r.CACert)
			}
			if r.Password != nil {
				access.Logins[r.Name] = agentapi.Login{Username: r.Username, Password: r.Password.Reveal()}
			}
		}
	}
	access.CAs = strings.Join(authorities, "")
	for _, login := range a.Credentials {
		access.Logins[login.Name] = agentapi.Login{Username: login.Username, Password: login.Password.Reveal()}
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

func newClient(access agentapi.Access) *download.Client {
	client := download.New(access)
	client.Keychain = authn.DefaultKeychain
	return client
}

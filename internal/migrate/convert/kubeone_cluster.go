package convert

import (
	"cmp"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/migrate/convert/input"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
)

func (c *conversion) kubeOneNetwork(network *input.Value) {
	families := map[string][2]rangeField{
		"IPv4": {{network.Get("podSubnet"), "10.244.0.0/16"}, {network.Get("serviceSubnet"), "10.96.0.0/12"}},
		"IPv6": {{network.Get("podSubnetIPv6"), "fd01::/48"}, {network.Get("serviceSubnetIPv6"), "fd02::/120"}},
	}
	network.DismissKeys("ipFamily leaves this family out", "podSubnet", "serviceSubnet", "podSubnetIPv6", "serviceSubnetIPv6")
	chosen := network.Get("ipFamily")
	var pods, services rangeFields
	for name := range strings.SplitSeq(cmp.Or(chosen.Text(), "IPv4"), "+") {
		fields, ok := families[name]
		if !ok {
			c.fail(chosen, "must be IPv4, IPv6, IPv4+IPv6 or IPv6+IPv4")
		}
		pods, services = append(pods, fields[0]), append(services, fields[1])
	}
	if input.Consume(chosen); len(pods) > 1 {
		c.ipv6Fields = append(c.ipv6Fields, chosen)
	}
	c.ranges(pods, services)
	c.dnsDomain(network.Get("serviceDomainName"))

	for _, plugin := range network.Get("cni").Keys() {
		if plugin.Choose(reasonCNI); plugin.Key == "external" && !plugin.HasChildren() {
			c.ownPodNetwork(plugin)
		}
	}
	proxy := network.Get("kubeProxy")
	if proxy.Get("skipInstallation").ReadSwitch() {
		c.proxyMode(networking.None, proxy.Get("skipInstallation"))
	}
	for _, mode := range []string{"iptables", "ipvs"} {
		if settings := proxy.Get(mode); settings.Given() {
			settings.ConsumeEmpty()
			c.proxyMode(mode, nil)
		}
	}
	c.noteNetwork("KubeOne's, which is Canal by default", "KubeOne's default, iptables")
}

func (c *conversion) kubeOneFeatures(features *input.Value) {
	provider := features.Get("openidConnect", "config")
	provider.Get("signingAlgs").Dismiss("the API server accepts every usual algorithm")
	c.oidc(oidcFields{
		enabled: features.Get("openidConnect", "enable"), issuer: provider.Get("issuerUrl"), clientID: provider.Get("clientId"),
		usernameClaim: provider.Get("usernameClaim"), usernamePrefix: provider.Get("usernamePrefix"),
		groupsClaim: provider.Get("groupsClaim"), groupsPrefix: provider.Get("groupsPrefix"),
		caFile: provider.Get("caFile"), requiredClaims: provider.Get("requiredClaim"),
	}, oidcDefaults{clientID: "kubernetes", prefix: "oidc:", groupsClaim: "groups"})
	carryEncryption(features.Get("encryptionProviders", "enable"))
	c.dnsReplicas(features.Get("coreDNS", "replicas"))
	c.nodeCacheSwitch(features.Get("nodeLocalDNS", "deploy"))

	if server := features.Get("metricsServer"); server.Get("enable").Says(false) {
		server.Dismiss(input.ReasonSwitchedOff)
	} else {
		c.noteBundled("KubeOne", "metrics-server")
	}
}

func (c *conversion) kubeOneDownloads(file *input.Value) {
	c.httpProxy(file.Get("proxy", "https"), file.Get("proxy", "http"), file.Get("proxy", "noProxy"))
	if registry := file.Get("registryConfiguration"); registry.Get("insecureRegistry").ReadSwitch() {
		c.imageRepository("http://", registry.Get("overwriteRegistry"))
	} else {
		c.imageRepository("", registry.Get("overwriteRegistry"))
	}
	containerd := file.Get("containerRuntime", "containerd")
	containerd.ConsumeEmpty()
	for _, registry := range containerd.Get("registries").Keys() {
		registry.Explain("see runtime.registries, which takes a password as a secret")
		c.mirrors(registry.Key, nil, registry.Get("mirrors").List())
	}
	bundle := input.First(file.Get("certificateAuthority", "bundle"), file.Get("caBundle"))
	if strings.Contains(bundle.Text(), "-----BEGIN") {
		c.setCluster(func(cluster *clusterfile.Cluster) { cluster.Trust.CABundle = bundle.Text() }, bundle)
	}
}

func (c *conversion) kubeOneAddons(file *input.Value) {
	addons := file.Get("addons")
	releases := slices.Clone(file.Get("helmReleases").List())
	for _, item := range addons.Get("addons").Items() {
		if release := item.Get("helmRelease"); release != nil {
			releases = append(releases, release)
		}
	}
	// v1beta3 has no switch.
	enabled := addons.Get("enable")
	switch folder := addons.Get("path"); {
	case !enabled.Says(true) && !strings.HasSuffix(file.Get("apiVersion").Text(), "v1beta3"):
		addons.Dismiss(input.ReasonSwitchedOff)
	case folder.Text() == "":
	case c.hasTemplates(path.Clean(folder.Text())):
		folder.Explain("its files are KubeOne's templates; render them, and list them under addons")
	default:
		c.manifests(folder, enabled)
	}
	for _, entry := range releases {
		c.kubeOneRelease(entry)
	}
}

// hasTemplates says whether a file below a folder of the input's has a placeholder.
func (c *conversion) hasTemplates(folder string) (found bool) {
	// What cannot be read here is reported by validate.
	_ = fs.WalkDir(c.in.Folder, folder, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			data, _ := input.ReadBounded(c.in.Folder, name)
			found = found || strings.Contains(string(data), "{{")
		}
		return nil
	})
	return found
}

func (c *conversion) kubeOneRelease(entry *input.Value) {
	chart, repository := entry.Get("chart"), entry.Get("repoURL")
	r := helmRelease{
		entry: entry, name: input.First(entry.Get("releaseName"), chart), namespace: entry.Get("namespace"), version: entry.Get("version"),
		timeout: entry.Get("timeout"), repository: repository.Text(), chart: chart.Text(), from: []*input.Value{chart, repository},
	}
	if url := input.First(entry.Get("chartURL"), chart); strings.HasPrefix(url.Text(), "oci://") {
		r.repository, r.chart = path.Split(url.Text())
		r.from = append(r.from, url)
		r.name = input.First(entry.Get("releaseName"))
	}
	entry.Get("wait").Dismiss("Slipway waits for every add-on")
	for _, layer := range entry.Get("values").List() {
		if inline := layer.Get("inline"); inline.Given() {
			r.values = append(r.values, inline)
		}
		if file := layer.Get("valuesFile"); file.Given() {
			r.valuesFiles = append(r.valuesFiles, file)
		}
	}
	c.release(r)
}

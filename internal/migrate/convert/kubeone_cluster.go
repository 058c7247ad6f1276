package convert

import (
	"cmp"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
)

func (c *conversion) kubeOneNetwork(network *value) {
	families := map[string][2]rangeField{
		"IPv4": {{network.get("podSubnet"), "10.244.0.0/16"}, {network.get("serviceSubnet"), "10.96.0.0/12"}},
		"IPv6": {{network.get("podSubnetIPv6"), "fd01::/48"}, {network.get("serviceSubnetIPv6"), "fd02::/120"}},
	}
	network.dismissKeys("ipFamily leaves this family out", "podSubnet", "serviceSubnet", "podSubnetIPv6", "serviceSubnetIPv6")
	chosen := network.get("ipFamily")
	var pods, services rangeFields
	for name := range strings.SplitSeq(cmp.Or(chosen.text(), "IPv4"), "+") {
		fields, ok := families[name]
		if !ok {
			c.fail(chosen, "must be IPv4, IPv6, IPv4+IPv6 or IPv6+IPv4")
		}
		pods, services = append(pods, fields[0]), append(services, fields[1])
	}
	if consume(chosen); len(pods) > 1 {
		c.ipv6Fields = append(c.ipv6Fields, chosen)
	}
	c.ranges(pods, services)
	c.dnsDomain(network.get("serviceDomainName"))

	for _, plugin := range network.get("cni").keys() {
		if plugin.choose(reasonCNI); plugin.key == "external" && len(plugin.children) == 0 {
			c.ownPodNetwork(plugin)
		}
	}
	proxy := network.get("kubeProxy")
	if proxy.get("skipInstallation").readSwitch() {
		c.proxyMode(networking.None, proxy.get("skipInstallation"))
	}
	for _, mode := range []string{"iptables", "ipvs"} {
		if settings := proxy.get(mode); settings.given() {
			settings.consumeEmpty()
			c.proxyMode(mode, nil)
		}
	}
	c.noteNetwork("KubeOne's, which is Canal by default", "KubeOne's default, iptables")
}

func (c *conversion) kubeOneFeatures(features *value) {
	provider := features.get("openidConnect", "config")
	provider.get("signingAlgs").dismiss("the API server accepts every usual algorithm")
	c.oidc(oidcFields{
		enabled: features.get("openidConnect", "enable"), issuer: provider.get("issuerUrl"), clientID: provider.get("clientId"),
		usernameClaim: provider.get("usernameClaim"), usernamePrefix: provider.get("usernamePrefix"),
		groupsClaim: provider.get("groupsClaim"), groupsPrefix: provider.get("groupsPrefix"),
		caFile: provider.get("caFile"), requiredClaims: provider.get("requiredClaim"),
	}, oidcDefaults{clientID: "kubernetes", prefix: "oidc:", groupsClaim: "groups"})
	features.get("encryptionProviders", "enable").encryption()
	c.dnsReplicas(features.get("coreDNS", "replicas"))
	c.nodeCacheSwitch(features.get("nodeLocalDNS", "deploy"))

	if server := features.get("metricsServer"); server.get("enable").says(false) {
		server.dismiss(reasonSwitchedOff)
	} else {
		c.noteBundled("KubeOne", "metrics-server")
	}
}

func (c *conversion) kubeOneDownloads(file *value) {
	c.httpProxy(file.get("proxy", "https"), file.get("proxy", "http"), file.get("proxy", "noProxy"))
	if registry := file.get("registryConfiguration"); registry.get("insecureRegistry").readSwitch() {
		c.imageRepository("http://", registry.get("overwriteRegistry"))
	} else {
		c.imageRepository("", registry.get("overwriteRegistry"))
	}
	containerd := file.get("containerRuntime", "containerd")
	containerd.consumeEmpty()
	for _, registry := range containerd.get("registries").keys() {
		registry.explain("see runtime.registries, which takes a password as a secret")
		c.mirrors(registry.key, nil, registry.get("mirrors").list())
	}
	if bundle := first(file.get("certificateAuthority", "bundle"), file.get("caBundle")); strings.Contains(bundle.text(), "-----BEGIN") {
		c.setCluster(func(cluster *clusterfile.Cluster) { cluster.Trust.CABundle = bundle.text() }, bundle)
	}
}

func (c *conversion) kubeOneAddons(file *value) {
	addons := file.get("addons")
	releases := slices.Clone(file.get("helmReleases").list())
	for _, item := range addons.get("addons").items() {
		if release := item.get("helmRelease"); release != nil {
			releases = append(releases, release)
		}
	}
	// v1beta3 has no switch.
	enabled := addons.get("enable")
	switch folder := addons.get("path"); {
	case !enabled.says(true) && !strings.HasSuffix(file.get("apiVersion").text(), "v1beta3"):
		addons.dismiss(reasonSwitchedOff)
	case folder.text() == "":
	case c.hasTemplates(path.Clean(folder.text())):
		folder.explain("its files are KubeOne's templates; render them, and list them under addons")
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
			data, _ := readBounded(c.in.Folder, name)
			found = found || strings.Contains(string(data), "{{")
		}
		return nil
	})
	return found
}

func (c *conversion) kubeOneRelease(entry *value) {
	chart, repository := entry.get("chart"), entry.get("repoURL")
	r := helmRelease{
		entry: entry, name: first(entry.get("releaseName"), chart), namespace: entry.get("namespace"), version: entry.get("version"),
		timeout: entry.get("timeout"), repository: repository.text(), chart: chart.text(), from: []*value{chart, repository},
	}
	if url := first(entry.get("chartURL"), chart); strings.HasPrefix(url.text(), "oci://") {
		r.repository, r.chart = path.Split(url.text())
		r.from = append(r.from, url)
		r.name = first(entry.get("releaseName"))
	}
	entry.get("wait").dismiss("Slipway waits for every add-on")
	for _, layer := range entry.get("values").list() {
		if inline := layer.get("inline"); inline.given() {
			r.values = append(r.values, inline)
		}
		if file := layer.get("valuesFile"); file.given() {
			r.valuesFiles = append(r.valuesFiles, file)
		}
	}
	c.release(r)
}

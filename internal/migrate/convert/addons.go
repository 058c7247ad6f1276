package convert

import (
	"cmp"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/validate"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// helmRelease is a release as the input describes it.
type helmRelease struct {
	// entry is all that the input has about it.
	entry                             *value
	name, namespace, version, timeout *value
	// repository and chart are worked out from the fields in from.
	repository, chart string
	from              []*value
	// values are mappings or YAML in a text, the weakest first. valuesFiles are the other way to give them.
	values, valuesFiles []*value
}

// release carries over a release as a whole or not at all, since a chart without some of its values is another thing.
func (c *conversion) release(r helmRelease) {
	addon := clusterfile.Addon{
		Name:      cmp.Or(r.name.text(), r.chart),
		Namespace: r.namespace.text(),
		Chart:     clusterfile.Chart{Repository: r.repository, Name: r.chart, Version: r.version.text()},
	}
	from := slices.Concat(r.from, r.values, r.valuesFiles, []*value{r.name, r.namespace, r.version})
	if timeout, err := time.ParseDuration(r.timeout.text()); err == nil {
		addon.Timeout.Duration, from = timeout, append(from, r.timeout)
	}
	var obstacle string
	if addon.Values, obstacle = c.chartValues(r); r.repository == "" {
		obstacle = "the chart has no repository"
	}
	if obstacle != "" {
		r.entry.refuse(obstacle + "; list the release under addons yourself")
	}
	if obstacle != "" || !c.addon(addon, from...) {
		c.warnf("The Helm release at %s was left out, for the reason below.", r.entry.path())
	}
}

func (c *conversion) chartValues(r helmRelease) (values clusterfile.Values, obstacle string) {
	if len(r.valuesFiles) > 0 {
		file, found := c.besideInput(r.valuesFiles[0].text())
		if !found || len(r.values)+len(r.valuesFiles) > 1 {
			return values, "its values are in several places, or in a file that is not below the input's folder"
		}
		return clusterfile.Values{LocalFile: validate.LocalFileAt(file)}, ""
	}
	for _, given := range r.values {
		switch layer := given.embedded(); {
		case strings.TrimSpace(given.text()) == "" && !given.is(yaml.MappingNode):
		case !layer.is(yaml.MappingNode):
			return values, "its values are not a mapping"
		case whyUnusable(given, layer) == reasonSecret || layer.mayHoldChartSecret():
			return values, "its values may hold a secret, which belongs in secretValues"
		case values.JSON == nil:
			values.JSON = layer.data()
		default:
			values.JSON = yamltree.MergeJSON(values.JSON, layer.data())
		}
	}
	return values, ""
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// manifests carries over a file or folder of manifests, whose path is relative to the input.
func (c *conversion) manifests(v *value, from ...*value) bool {
	local, found := c.besideInput(v.text())
	if !found {
		v.explain("it is no file or folder below the input's; list a local copy under addons")
		return false
	}
	name := strings.TrimSuffix(path.Clean(v.text()), path.Ext(v.text()))
	name = strings.Trim(notInName.ReplaceAllString(strings.ToLower(name), "-"), "-")
	return c.addon(clusterfile.Addon{Name: name, Manifests: local}, append(from, v)...)
}

// besideInput returns a path that is relative to the input as the new file must name it, and whether it exists.
func (c *conversion) besideInput(name string) (string, bool) {
	name = path.Clean(name)
	_, err := fs.Stat(c.in.Folder, name)
	return filepath.Join(c.in.FolderPath, name), err == nil && name != "."
}

// podNetworkChart matches the charts that must come first, since no other's pods start without them.
var podNetworkChart = regexp.MustCompile(`^(cilium|calico|tigera-operator|flannel|kube-ovn|antrea)$`)

func (c *conversion) addon(addon clusterfile.Addon, from ...*value) bool {
	if slices.ContainsFunc(c.cluster.Addons, func(other clusterfile.Addon) bool { return other.Name == addon.Name }) {
		refuseAll(from, "another item of addons has this name")
		return false
	}
	return c.setCluster(func(cluster *clusterfile.Cluster) {
		at := len(cluster.Addons)
		if podNetworkChart.MatchString(addon.Chart.Name) {
			at = 0
		}
		cluster.Addons = slices.Insert(cluster.Addons, at, addon)
	}, from...)
}

// noteBundled names what the tool installs without being asked.
func (c *conversion) noteBundled(tool, addons string) {
	c.notef("%s installs %s by default, and Slipway does not. List what you need under addons.", tool, addons)
}

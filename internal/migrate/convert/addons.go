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

	"github.com/slipway-k8s/slipway/internal/migrate/convert/input"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/validate"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// helmRelease is a release as the input describes it.
type helmRelease struct {
	// entry is all that the input has about it.
	entry                             *input.Value
	name, namespace, version, timeout *input.Value
	// repository and chart are worked out from the fields in from.
	repository, chart string
	from              []*input.Value
	// values are mappings or YAML in a text, the weakest first. valuesFiles are the other way to give them.
	values, valuesFiles []*input.Value
}

// release carries over a release as a whole or not at all, since a chart without some of its values is another thing.
func (c *conversion) release(r helmRelease) {
	addon := clusterfile.Addon{
		Name:      cmp.Or(r.name.Text(), r.chart),
		Namespace: r.namespace.Text(),
		Chart:     clusterfile.Chart{Repository: r.repository, Name: r.chart, Version: r.version.Text()},
	}
	from := slices.Concat(r.from, r.values, r.valuesFiles, []*input.Value{r.name, r.namespace, r.version})
	if timeout, err := time.ParseDuration(r.timeout.Text()); err == nil {
		addon.Timeout.Duration, from = timeout, append(from, r.timeout)
	}
	var obstacle string
	if addon.Values, obstacle = c.chartValues(r); r.repository == "" {
		obstacle = "the chart has no repository"
	}
	if obstacle != "" {
		r.entry.Refuse(obstacle + "; list the release under addons yourself")
	}
	if obstacle != "" || !c.addon(addon, from...) {
		c.warnf("The Helm release at %s was left out, for the reason below.", r.entry.Path())
	}
}

func (c *conversion) chartValues(r helmRelease) (values clusterfile.Values, obstacle string) {
	if len(r.valuesFiles) > 0 {
		file, found := c.besideInput(r.valuesFiles[0].Text())
		if !found || len(r.values)+len(r.valuesFiles) > 1 {
			return values, "its values are in several places, or in a file that is not below the input's folder"
		}
		return clusterfile.Values{LocalFile: validate.LocalFileAt(file)}, ""
	}
	for _, given := range r.values {
		switch layer := given.Embedded(); {
		case strings.TrimSpace(given.Text()) == "" && !given.Is(yaml.MappingNode):
		case !layer.Is(yaml.MappingNode):
			return values, "its values are not a mapping"
		case input.WhyUnusable(given, layer) == input.ReasonSecret || layer.MayHoldChartSecret():
			return values, "its values may hold a secret, which belongs in secretValues"
		case values.JSON == nil:
			values.JSON = layer.Data()
		default:
			values.JSON = yamltree.MergeJSON(values.JSON, layer.Data())
		}
	}
	return values, ""
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// manifests carries over a file or folder of manifests, whose path is relative to the input.
func (c *conversion) manifests(v *input.Value, from ...*input.Value) bool {
	local, found := c.besideInput(v.Text())
	if !found {
		v.Explain("it is no file or folder below the input's; list a local copy under addons")
		return false
	}
	name := strings.TrimSuffix(path.Clean(v.Text()), path.Ext(v.Text()))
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

func (c *conversion) addon(addon clusterfile.Addon, from ...*input.Value) bool {
	if slices.ContainsFunc(c.cluster.Addons, func(other clusterfile.Addon) bool { return other.Name == addon.Name }) {
		input.RefuseAll(from, "another item of addons has this name")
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

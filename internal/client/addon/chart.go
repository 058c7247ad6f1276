package addon

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// chart is a Helm chart with its values. Helm changes both as it works, so each use gets its own.
type chart struct {
	files   []*archive.BufferedFile
	values  []byte
	version string
	// secretKeys are those of the values that are secret.
	secretKeys []string
	// inputs is a digest of the files and the values, and public one without the secret values.
	inputs, public string
	// doubt says why it cannot be rendered without a cluster.
	doubt error
}

func loadChart(ctx context.Context, a clusterfile.Addon, charts Charts) (*chart, error) {
	var loaded *helmchart.Chart
	var err error
	if a.Chart.Remote() {
		var packed []byte
		if packed, err = charts(ctx, a.Chart); err == nil {
			loaded, err = loader.LoadArchive(bytes.NewReader(packed))
		}
	} else {
		loaded, err = loader.Load(a.Local())
	}
	if err != nil {
		return nil, fmt.Errorf("chart %s: %w", a.Chart, err)
	}
	for _, needed := range loaded.Metadata.Dependencies {
		if !slices.ContainsFunc(loaded.Dependencies(), func(has *helmchart.Chart) bool { return has.Name() == needed.Name }) {
			return nil, fmt.Errorf("chart %s lacks its dependency %s: run helm dependency build", a.Chart, needed.Name)
		}
	}
	c := &chart{version: loaded.Name() + " " + loaded.Metadata.Version, secretKeys: slices.Sorted(maps.Keys(a.SecretValues))}
	var digests []string
	for _, f := range loaded.Raw {
		c.files, digests = append(c.files, &archive.BufferedFile{Name: f.Name, Data: f.Data}), append(digests, f.Name+state.Digest(f.Data))
	}
	slices.Sort(digests)
	c.public = state.Digest(fmt.Append(nil, digests, a.Values.JSON))
	if c.values, err = valuesOf(a); err != nil {
		return nil, err
	}
	c.inputs = state.Digest(fmt.Append(nil, digests, c.values))[:32]
	return c, nil
}

func valuesOf(a clusterfile.Addon) ([]byte, error) {
	values := common.Values{}
	if a.Values.JSON != nil {
		if err := json.Unmarshal(a.Values.JSON, &values); err != nil {
			return nil, err
		}
	}
	for _, key := range slices.Sorted(maps.Keys(a.SecretValues)) {
		if err := a.SecretValues[key].Missing(); err != nil {
			return nil, fmt.Errorf("secretValues: %s: %w", key, err)
		}
		if unstructured.SetNestedField(values, a.SecretValues[key].Reveal(), strings.Split(key, ".")...) != nil {
			return nil, fmt.Errorf("secretValues: %s lies below a value that is not a mapping", key)
		}
	}
	return json.Marshal(values)
}

func (c *chart) open() (*helmchart.Chart, common.Values, error) {
	loaded, err := loader.LoadFiles(c.files)
	if err != nil {
		return nil, nil, err
	}
	if len(c.secretKeys) > 0 {
		keys := labels.Set{secretKeysAnnotation: strings.Join(c.secretKeys, "\n")}
		loaded.Metadata.Annotations = labels.Merge(loaded.Metadata.Annotations, keys)
	}
	var values common.Values
	err = json.Unmarshal(c.values, &values)
	return loaded, values, err
}

// openWith gives the chart other values than its own.
func (c *chart) openWith(values common.Values) opener {
	return func() (*helmchart.Chart, common.Values, error) {
		loaded, _, err := c.open()
		return loaded, values, err
	}
}

func newConfiguration() *action.Configuration {
	return action.NewConfiguration(action.ConfigurationSetLogger(slog.DiscardHandler))
}

// capabilities is what a chart may ask about a cluster without looking anything up.
type capabilities struct {
	kubernetes string
	apis       []string
}

// target is the release that a chart is rendered for.
type target struct {
	name, namespace string
	capabilities
}

// install returns a Helm install that needs no cluster, and so looks nothing up in one.
func (t target) install() (_ *action.Install, err error) {
	install := action.NewInstall(newConfiguration())
	install.DryRunStrategy, install.ReleaseName, install.Namespace, install.APIVersions = action.DryRunClient, t.name, t.namespace, t.apis
	install.KubeVersion, err = common.ParseKubeVersion(t.kubernetes)
	return install, err
}

// opener gives a chart with its values.
type opener func() (*helmchart.Chart, common.Values, error)

// renderWith puts stand-ins at the keys, of which there may be none.
func renderWith(ctx context.Context, install *action.Install, open opener, keys []string, other standIn) (*helmrelease.Release, error) {
	loaded, values, err := open()
	if err == nil {
		values, err = withStandIns(values, keys, other)
	}
	if err != nil {
		return nil, err
	}
	return asRelease(install.RunWithContext(ctx, loaded, values))
}

// render needs no cluster. Its error shows nothing that was made from a secret value.
func (c *chart) render(ctx context.Context, a clusterfile.Addon, has capabilities) (*helmrelease.Release, error) {
	run := func(replaced []string) (*helmrelease.Release, error) {
		install, err := target{a.Name, a.Home(), has}.install()
		if err != nil {
			return nil, err
		}
		return renderWith(ctx, install, c.open, replaced, lookalike)
	}
	rendered, err := run(nil)
	if err != nil && len(c.secretKeys) > 0 {
		_, withStandIns := run(c.secretKeys)
		return nil, withoutOwnWords(err, withStandIns)
	}
	return rendered, err
}

// renderAlone returns the objects in crds/, and all that the templates make without a cluster.
func (c *chart) renderAlone(ctx context.Context, a clusterfile.Addon, kubernetes release.Version) (crds, others []object, _ error) {
	// The dependencies that the values turn off are gone once it has been rendered, and their CRDs with them.
	rendered, err := c.render(ctx, a, capabilities{kubernetes: kubernetes.String()})
	if err != nil {
		// It may ask for an API or an object that only the cluster has, and is judged against that.
		loaded, _, err := c.open()
		if err != nil {
			return nil, nil, err
		}
		rendered = &helmrelease.Release{Chart: loaded}
	}
	c.doubt = err
	for _, crd := range rendered.Chart.CRDObjects() {
		found, err := parseObjects(string(crd.File.Data))
		if crds = append(crds, found...); err != nil {
			return nil, nil, fmt.Errorf("%s: %w", crd.Filename, err)
		}
	}
	text := rendered.Manifest
	for _, hook := range rendered.Hooks {
		if !slices.Contains(hook.Events, helmrelease.HookTest) {
			text += "\n---\n" + hook.Manifest
		}
	}
	for document := range strings.SplitSeq(text, "\n---") {
		var o unstructured.Unstructured
		if yaml.Unmarshal([]byte(document), &o.Object) == nil { // a hook may leave its name to the API
			others = append(others, &o)
		}
	}
	return crds, others, nil
}

func asRelease(found any, err error) (*helmrelease.Release, error) {
	if err != nil {
		return nil, err
	}
	r, ok := found.(*helmrelease.Release)
	if !ok {
		return nil, fmt.Errorf("a release of the form %T is unknown", found)
	}
	return r, nil
}

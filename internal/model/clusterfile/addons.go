package clusterfile

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/validate"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// Addon is a group of objects of the user's. Give one of manifests, kustomize and chart.
type Addon struct {
	// A name that is unique in the list, and that of a chart's release.
	Name string `json:"name" required:"true"`
	// The namespace of the release, and of objects that name none. It is made if it is missing. It is pruned only if
	// it was among an add-on's objects and no add-on has it any more. Default: default.
	Namespace string `json:"namespace,omitempty"`
	// A local YAML or JSON file, or a folder of them, which is read at every depth in the order of the names. The
	// limits on nesting and aliases are those of the cluster file. Give exactly one of manifests, kustomize and chart.
	Manifests string `json:"manifests,omitempty" local:"true"`
	// A local folder with a kustomization. It may name only local files. Plugins and helmCharts are off.
	Kustomize string `json:"kustomize,omitempty" local:"true"`
	// A Helm chart: a local folder or archive, oci://REPOSITORY/NAME:VERSION, or its repository, name and version.
	Chart Chart `json:"chart,omitzero" local:"true"`
	// The chart's values: in place, or the path of a local file. Hosts keep them in the applied spec, so put no secret
	// here.
	Values Values `json:"values,omitzero" local:"true"`
	// More values, which are secret, by their keys joined with dots. Whatever the chart makes from them is masked in
	// diffs, errors and the names of objects. To find it, Slipway renders the chart again with stand-ins and
	// hides each line that differs, so random and looked-up values are hidden too. They are needed by images, bundle
	// create, and a plan or apply that covers add-ons. If one is missing, status says so and compares no add-on,
	// and logs and support-bundle cut short the lines that could quote it.
	SecretValues map[string]*Secret `json:"secretValues,omitempty"`
	// Whether the chart's crds folder is left out, for CRDs that another add-on or someone else keeps.
	SkipCRDs bool `json:"skipCRDs,omitempty"`
	// Images that it needs and its objects do not name, for a bundle to carry.
	Images []string `json:"images,omitempty"`
	// How long it may take to become ready. Default: 5m.
	Timeout metav1.Duration `json:"timeout,omitzero"`

	// local is the path of its manifests, kustomization or chart, once Resolve has made it absolute.
	local string
}

// Chart says where a Helm chart is.
type Chart struct {
	// A local folder or archive, in place of the other keys.
	Path string `json:"path,omitempty" local:"true"`
	// The https URL of a chart repository, or oci://HOST/PATH.
	Repository string `json:"repository,omitempty"`
	// The chart's name in the repository.
	Name string `json:"name,omitempty"`
	// The chart's exact version.
	Version string `json:"version,omitempty"`
}

// Values are a chart's.
type Values struct {
	validate.LocalFile
	// JSON is an object.
	JSON json.RawMessage `json:"json"`
}

// Local is the absolute path of the add-on's files once Resolve has run, and empty for a chart from a repository.
func (a Addon) Local() string { return a.local }

// Patience returns the add-on's timeout: how long it may take to become ready.
func (a Addon) Patience() time.Duration { return cmp.Or(a.Timeout.Duration, 5*time.Minute) }

// Home is the add-on's namespace.
func (a Addon) Home() string { return cmp.Or(a.Namespace, "default") }

// Remote says that the chart comes from a repository.
func (c Chart) Remote() bool { return c.Repository != "" }

func (c Chart) String() string {
	if !c.Remote() {
		return c.Path
	}
	return c.Repository + "/" + c.Name + ":" + c.Version
}

var exactVersion = regexp.MustCompile(`^v?\d+\.\d+\.\d+([-+][\w.+-]+)?$`)

func readChart(e *yamltree.Element) (c Chart) {
	switch text := e.Text(); {
	case !e.Is(yaml.ScalarNode):
		e.DecodeStruct(&c)
	case strings.HasPrefix(text, "oci://"):
		c.Repository, c.Name = path.Split(text)
		c.Name, c.Version, _ = strings.Cut(c.Name, ":")
	case strings.Contains(text, "://"):
		e.Fail("for a chart from a repository, write {repository: URL, name: NAME, version: VERSION}")
	default:
		c.Path = e.ReadText()
	}
	c.Repository = strings.TrimRight(c.Repository, "/")
	u, err := url.Parse(c.Repository)
	switch {
	case e.Failed || c == Chart{Path: c.Path}:
	case c.Path != "":
		e.Fail("a chart has a path or a repository, not both")
	case err != nil || !slices.Contains([]string{"https", "http", "oci"}, u.Scheme) || u.Host == "" || u.User != nil || u.RawQuery != "":
		e.Get("repository").Fail("must be an https or oci URL with no user or query, such as https://charts.example.com")
	case c.Name == "" || strings.ContainsAny(c.Name, "/: "):
		e.Get("name").Fail("the chart needs its name in the repository")
	case !exactVersion.MatchString(c.Version):
		e.Get("version").Fail("the chart needs an exact version, such as 1.2.3, so that the same file always means the same")
	}
	return c
}

func (r *resolver) addons(addons []Addon) {
	for i, a := range pointers(addons) {
		a.local = cmp.Or(a.Manifests, a.Kustomize, a.Chart.Path)
		r.makeAbsolute(&a.local)
		for key, secret := range a.SecretValues {
			a.SecretValues[key] = r.secret(secret, ForAddons, r.readLine)
		}
		readLocalFile(r, fmt.Sprintf("addons[%d].values", i), &a.Values, nil)
	}
}

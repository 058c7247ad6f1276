package clusterfile

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/validate"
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
	Manifests string `json:"manifests,omitempty"`
	// A local folder with a kustomization. It may name only local files. Plugins and helmCharts are off.
	Kustomize string `json:"kustomize,omitempty"`
	// A Helm chart: a local folder or archive, oci://REPOSITORY/NAME:VERSION, or its repository, name and version.
	Chart Chart `json:"chart,omitzero"`
	// The chart's values: in place, or the path of a local file. Hosts keep them in the applied spec, so put no secret
	// here.
	Values Values `json:"values,omitzero"`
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
	Path string `json:"path,omitempty"`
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

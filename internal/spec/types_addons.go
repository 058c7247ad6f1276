package spec

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Addon is a group of objects of the user's. Give one of manifests, kustomize and chart.
type Addon struct {
	// A name that is unique in the list, and that of a chart's release.
	Name string `json:"name" required:"true"`
	// The namespace of the release, and of objects that name none. It is made if it is missing. Default: default.
	Namespace string `json:"namespace,omitempty"`
	// A local YAML or JSON file, or a folder of them.
	Manifests string `json:"manifests,omitempty"`
	// A local folder with a kustomization.
	Kustomize string `json:"kustomize,omitempty"`
	// A Helm chart: a local folder or archive, oci://REPOSITORY/NAME:VERSION, or its repository, name and version.
	Chart Chart `json:"chart,omitzero"`
	// The chart's values: in place, or the path of a local file. They are not secret.
	Values Values `json:"values,omitzero"`
	// More values, which are secret, by their keys joined with dots.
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
	localFile
	// JSON is an object.
	JSON json.RawMessage `json:"json"`
}

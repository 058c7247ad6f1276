package validate

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// maxReleaseName is Helm's limit.
const maxReleaseName = 53

// Addons checks the list of add-ons.
func Addons(addons *yamltree.Element) {
	ItemNames(addons)
	for _, e := range addons.Items() {
		if len(e.Get("name").Text()) > maxReleaseName {
			e.Get("name").Fail("an add-on's name has at most %d characters", maxReleaseName)
		}
		if namespace := e.Get("namespace"); namespace.Text() != "" && len(validation.IsDNS1123Label(namespace.Text())) > 0 {
			namespace.Fail("%s is not the name of a namespace", yamltree.Quote(namespace.Text()))
		}
		sources := []*yamltree.Element{e.Get("manifests"), e.Get("kustomize"), e.Get("chart")}
		sources = slices.DeleteFunc(sources, func(source *yamltree.Element) bool {
			return !source.Failed && source.Text() == "" && len(source.Keys()) == 0
		})
		if len(sources) != 1 && e.Is(yaml.MappingNode) {
			e.Fail("an add-on has exactly one of manifests, kustomize and chart")
		}
		for _, key := range []string{"manifests", "kustomize"} {
			if strings.Contains(e.Get(key).Text(), "://") {
				e.Get(key).Fail("must be a local path; download it, so that the same file always means the same")
			}
		}
		for _, key := range []string{"values", "secretValues", "skipCRDs"} {
			if e.Get(key).Given() && !e.Get("chart").Given() && !e.Get("chart").Failed {
				e.Get(key).FailKey("has no effect without a chart, so remove it")
			}
		}
		for _, secret := range e.Get("secretValues").Keys() {
			if !secret.Given() || slices.Contains(strings.Split(secret.Name(), "."), "") {
				secret.FailKey("write KEY.KEY: {env: NAME}, or {file: PATH}")
			}
		}
		for _, image := range e.Get("images").Items() {
			Image(image)
		}
	}
}

package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/spec"
)

// missingCargo names the images that a bundle which is meant to be whole lacks, and that
// a host has neither at hand nor a registry for.
func missingCargo(v *View) []Refusal {
	cargo := v.goal.Cargo
	if cargo == nil || !cargo.Whole {
		return nil
	}
	var refusals []Refusal
	told := map[string]bool{}
	for _, h := range v.managed {
		if !h.facts.System.Runtime.TakesImages() {
			continue
		}
		for _, image := range component.NamedImages(v.goal.Cluster, *h.Node, cargo.Addons) {
			registry, _, _ := strings.Cut(image, "/")
			// One that is carried for any architecture is not built for the others.
			if told[image] || h.facts.Images[image] != "" ||
				slices.ContainsFunc(cargo.Carried, func(a release.Artifact) bool { return a.Ref() == image }) ||
				slices.ContainsFunc(h.Runtime.Registries, func(r spec.Registry) bool { return r.Name == registry || r.Name == spec.AnyRegistry }) {
				continue
			}
			told[image], refusals = true, append(refusals, Refusal{CodeMissingArtifact, h.Name,
				fmt.Sprintf("%s needs the image %s, and no bundle has it", h.Name, image),
				"Make the bundle again with slipway bundle create. If the hosts can pull it, list " + registry + " under runtime.registries"})
		}
	}
	return refusals
}

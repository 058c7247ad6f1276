package preflight

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
)

// AssessArtifacts refuses a run that needs a binary or an image which no bundle has.
func AssessArtifacts(v *desired.View, d *plan.Decision, _ func(plan.Inquiry) plan.Answers) {
	d.Refusals = slices.Concat(d.Refusals, missingBytes(v, d.Steps), missingExtraImages(v))
}

func missingBytes(v *desired.View, steps []plan.Step) []plan.Refusal {
	var refusals []plan.Refusal
	seen := map[release.Artifact]bool{}
	for _, step := range steps {
		for _, a := range step.Uploads() {
			if !seen[a] && a.Reference == "" && !v.Goal.Catalog.Has(a) {
				reason := fmt.Sprintf("%s needs %s %s as the cluster has it, and no bundle has that", step.Node, a.Name, a.Version)
				refusals = append(refusals, plan.Refuse(plan.CodeMissingArtifact, step.Node, reason, "List the bundle that it came from"))
			}
			seen[a] = true
		}
	}
	return refusals
}

// missingExtraImages names the images that a bundle which is meant to be whole lacks, and that
// a host has neither at hand nor a registry for.
func missingExtraImages(v *desired.View) []plan.Refusal {
	extraImages := v.Goal.ExtraImages
	if extraImages == nil || !extraImages.Whole {
		return nil
	}
	var refusals []plan.Refusal
	told := map[string]bool{}
	for _, h := range v.Managed {
		if !h.Facts.System.Runtime.TakesImages() {
			continue
		}
		for _, image := range component.NamedImages(v.Goal.Cluster, *h.Node, extraImages.Addons) {
			registry, _, _ := strings.Cut(image, "/")
			// If a bundle carries the image for any architecture, it was not built for the others.
			carried := slices.ContainsFunc(extraImages.Carried, func(a release.Artifact) bool { return a.Ref() == image })
			canPull := slices.ContainsFunc(h.Runtime.Registries, func(r clusterfile.Registry) bool {
				return r.Name == registry || r.Name == clusterfile.AnyRegistry
			})
			if told[image] || h.Facts.Images[image] != "" || carried || canPull {
				continue
			}
			told[image], refusals = true, append(refusals, plan.Refuse(plan.CodeMissingArtifact, h.Name,
				fmt.Sprintf("%s needs the image %s, and no bundle has it", h.Name, image),
				"Make the bundle again with slipway bundle create. If the hosts can pull it, list "+registry+" under runtime.registries"))
		}
	}
	return refusals
}

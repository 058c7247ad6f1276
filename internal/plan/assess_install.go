package plan

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/spec"
	"github.com/slipway-k8s/slipway/internal/wire"
)

var missingFile = regexp.MustCompile(`(?i)no such file or directory|does not exist`)

// assessInstall has the programs judge the file's flags and gates before a cluster is founded. It calls inquire only if there are some.
func (v *view) assessInstall(d *Decision, inquire func(Inquiry) Answers) {
	trials := v.installTrials()
	if len(trials) == 0 {
		return
	}
	found := inquire(Inquiry{Trials: trials})
	for i, objection := range found.Objections {
		// A trial does not have the files that the install is to write.
		if missingFile.MatchString(objection) {
			found.Objections[i] = ""
		}
	}
	d.Refusals = append(d.Refusals, rejections(trials, found.Objections, "Correct them under components, and apply again")...)
	// The install does not depend on a trial, and says for itself what is wrong with a host or an artifact.
	for _, failure := range slices.Sorted(slices.Values(found.Failures)) {
		d.Notes = append(d.Notes, Note{Message: fmt.Sprintf("%s\n  A mistake in them shows only once it starts", failure)})
	}
}

func (v *view) installTrials() []Trial {
	var trials trialSet
	add := func(h *host, trial *wire.Trial, settings spec.Components) {
		if trial != nil && trial.Artifact.Digest != "" {
			trials.add(h, *trial, settings)
		}
	}
	for _, h := range v.managed {
		// Workers may be thousands, so one is not rendered for nothing.
		if kubelet := h.Components.Kubelet; h.isControlPlane() || component.SetsFlagsOrGates(kubelet.Args, kubelet.Config) {
			for _, c := range v.changes(h) {
				if !c.inOrder() { // what already runs has been judged by running
					add(h, c.InstallTrial(h.Components), settingsOf(c.Name, h.Components))
				}
			}
		}
		if proxy := v.goal.Cluster.Components.KubeProxy; component.SetsFlagsOrGates(proxy.Args, proxy.Config) {
			image, _ := v.inForce().Find(release.KubeProxy, h.facts.System.Arch)
			add(h, component.KubeProxyInstallTrial(v.goal.Cluster, image), spec.Components{})
		}
	}
	return trials.list
}

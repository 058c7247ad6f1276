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

// assessSettings has the programs judge the file's settings before an install or an edit. It calls inquire only if there are trials.
func assessSettings(d *Decision, trials []Trial, inquire func(Inquiry) Answers) {
	if len(trials) == 0 {
		return
	}
	found := inquire(Inquiry{Trials: trials})
	for i, objection := range found.Objections {
		// A trial does not have the files that the run is to write.
		if missingFile.MatchString(objection) {
			found.Objections[i] = ""
		}
	}
	d.Refusals = append(d.Refusals, rejections(trials, found.Objections, ", and apply again")...)
	// The run does not depend on a trial, and says for itself what is wrong with a host or an artifact.
	for _, failure := range slices.Sorted(slices.Values(found.Failures)) {
		d.Notes = append(d.Notes, Note{Code: CodeSettingsUntried, Message: fmt.Sprintf("%s\n  A mistake in them shows only once it starts", failure)})
	}
}

func installTrials(v *View) []Trial {
	var trials trialSet
	add := func(h *Host, trial *wire.Trial, settings spec.Settings) {
		if trial != nil && trial.Artifact.Digest != "" {
			trials.add(h, *trial, settings)
		}
	}
	for _, h := range v.managed {
		// Workers may be thousands, so one is not rendered for nothing.
		if kubelet := h.Components.Kubelet; h.isControlPlane() || len(kubelet.Args)+len(kubelet.Config)+len(h.Runtime.Patches) > 0 {
			for _, c := range v.changes(h) {
				if !c.upToDate() { // what already runs has been judged by running
					add(h, c.InstallTrial(h.Components), settingsOf(c.Name, h))
				}
			}
		}
		if proxy := v.goal.Cluster.Components.KubeProxy; component.SetsFlagsOrGates(proxy.Args, proxy.Config) {
			image, _ := v.inForce().Find(release.KubeProxy, h.facts.System.Arch)
			add(h, component.KubeProxyInstallTrial(v.goal.Cluster, image), spec.Settings{})
		}
	}
	return trials.list
}

package plan

import (
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/state"
)

// lenientReaders has, by its configuration file, each program that runs on without a setting which it does not know.
// No health check would show such a mistake, so the revert of a restart does not cover it.
var lenientReaders = map[string]string{layout.KubeletConfig: component.Kubelet, layout.ContainerdConfig: component.Containerd}

// editTrials ask about the configurations that the steps write. A program that an upgrade replaces is left to that upgrade's trials.
func editTrials(v *View, steps []Step, hops []*state.Hop) []Trial {
	last := v.course.Hop
	if len(hops) > 0 {
		last = hops[len(hops)-1]
	}
	var trials trialSet
	for _, step := range steps {
		for _, f := range step.Files() {
			name, lenient := lenientReaders[f.Path]
			h := v.hostAt(step)
			if !lenient || h == nil || !h.managed {
				continue
			}
			trial := v.changeOf(h, name).IgnoredTrial()
			if trial != nil && (last == nil || slices.Contains(last.Artifacts, trial.Artifact)) {
				trials.add(h, *trial, settingsOf(name, h))
			}
		}
	}
	var possible []Trial
	for _, trial := range trials.list {
		canUpload := v.goal.Catalog.Has(trial.Artifact) && !v.scope.SkipsEdits
		if useStored(v, &trial) || canUpload {
			possible = append(possible, trial)
		}
	}
	return possible
}

// useStored moves a trial to a host that has its program, if there is one, which spares an upload.
func useStored(v *View, trial *Trial) bool {
	path := component.StorePath(trial.Artifact)
	i := slices.IndexFunc(v.managed, func(h *Host) bool { return h.facts.Binaries[path] == trial.Artifact.Size })
	if i >= 0 {
		trial.Host, trial.Stored = v.managed[i].IP(), path
	}
	return i >= 0
}

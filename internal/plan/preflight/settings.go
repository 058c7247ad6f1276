package preflight

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// AssessInstall has the programs judge the settings of a new cluster, or else the edits of a running one.
func AssessInstall(v *desired.View, d *plan.Decision, inquire func(plan.Inquiry) plan.Answers) {
	if v.Bootstrapped {
		AssessEdits(v, d, inquire)
	} else if len(d.Refusals) == 0 {
		assessSettings(d, installTrials(v), inquire)
	}
}

// AssessEdits has the programs judge the configurations that the run writes.
func AssessEdits(v *desired.View, d *plan.Decision, inquire func(plan.Inquiry) plan.Answers) {
	if route, _ := v.Itinerary(); len(d.Refusals) == 0 {
		assessSettings(d, editTrials(v, d.Steps, route), inquire)
	}
}

var missingFile = regexp.MustCompile(`(?i)no such file or directory|does not exist`)

// assessSettings has the programs judge the file's settings before an install or an edit. It calls inquire only if there are trials.
func assessSettings(d *plan.Decision, trials []plan.Trial, inquire func(plan.Inquiry) plan.Answers) {
	if len(trials) == 0 {
		return
	}
	found := inquire(plan.Inquiry{Trials: trials})
	for i, objection := range found.Objections {
		// A trial does not have the files that the run is to write.
		if missingFile.MatchString(objection) {
			found.Objections[i] = ""
		}
	}
	d.Refusals = append(d.Refusals, Rejections(trials, found.Objections, ", and apply again")...)
	// The run does not depend on a trial, and says for itself what is wrong with a host or an artifact.
	for _, failure := range slices.Sorted(slices.Values(found.Failures)) {
		message := fmt.Sprintf("%s\n  A mistake in them shows only once it starts", failure)
		d.Notes = append(d.Notes, plan.Note{Code: plan.CodeSettingsUntried, Message: message})
	}
}

func installTrials(v *desired.View) []plan.Trial {
	var trials TrialSet
	add := func(h *snapshot.Host, trial *agentapi.Trial, name string) {
		if trial != nil && trial.Artifact.Digest != "" {
			trials.Add(h, *trial, name)
		}
	}
	for _, h := range v.Managed {
		// Workers may be thousands, so one is not rendered for nothing.
		if kubelet := h.Components.Kubelet; h.IsControlPlane() || len(kubelet.Args)+len(kubelet.Config)+len(h.Runtime.Patches) > 0 {
			for _, c := range v.Changes(h) {
				if !c.UpToDate() { // what already runs has been judged by running
					add(h, c.InstallTrial(h.Components), c.Name)
				}
			}
		}
		if proxy := v.Goal.Cluster.Components.KubeProxy; component.SetsFlagsOrGates(proxy.Args, proxy.Config) {
			image, _ := v.InForce().Find(release.KubeProxy, h.Facts.System.Arch)
			add(h, component.KubeProxyInstallTrial(v.Goal.Cluster, image), component.KubeProxy)
		}
	}
	return trials.List
}

// editTrials ask about the configurations that the steps write. A program that an upgrade replaces is left to that upgrade's trials.
func editTrials(v *desired.View, steps []plan.Step, route []*state.UpgradeStep) []plan.Trial {
	last := v.Upgrade.UpgradeStep
	if len(route) > 0 {
		last = route[len(route)-1]
	}
	var trials TrialSet
	for _, step := range steps {
		h := v.HostAt(step)
		if h == nil || !h.Managed {
			continue
		}
		for _, f := range step.Files() {
			for _, name := range component.Names(func(d *component.Definition) bool { return d.LenientConfig == f.Path }) {
				trial := v.ChangeOf(h, name).IgnoredTrial()
				if trial != nil && (last == nil || slices.Contains(last.Artifacts, trial.Artifact)) {
					trials.Add(h, *trial, name)
				}
			}
		}
	}
	var possible []plan.Trial
	for _, trial := range trials.List {
		canUpload := v.Goal.Catalog.Has(trial.Artifact) && !v.Scope.SkipsEdits
		if useStored(v, &trial) || canUpload {
			possible = append(possible, trial)
		}
	}
	return possible
}

// useStored moves a trial to a host that has its program, if there is one, which spares an upload.
func useStored(v *desired.View, trial *plan.Trial) bool {
	path := component.StorePath(trial.Artifact)
	h := lists.Find(v.Managed, func(h *snapshot.Host) bool { return h.Facts.Binaries[path] == trial.Artifact.Size })
	if h != nil {
		trial.Host, trial.Stored = h.IP(), path
	}
	return h != nil
}

// TrialSet has one trial for each program and its settings. The zero value is ready.
type TrialSet struct {
	List  []plan.Trial
	index map[string]int
}

// Add adds the trial of a host's named component. Nodes with the same program and settings share one trial.
func (s *TrialSet) Add(h *snapshot.Host, trial agentapi.Trial, name string) {
	if s.index == nil {
		s.index = map[string]int{}
	}
	described, _ := json.Marshal(component.DefinitionOf(name).Settings(h.Settings)) // the file's own types always encode
	key := fmt.Sprint(trial.Artifact.Digest, h.Facts.System.CgroupV2, string(described))
	if _, known := s.index[key]; !known {
		s.index[key], s.List = len(s.List), append(s.List, plan.Trial{Trial: trial, Host: h.IP()})
	}
	if t := &s.List[s.index[key]]; !slices.Contains(t.Nodes, h.Name) {
		t.Nodes = append(t.Nodes, h.Name)
	}
}

// Rejections has a refusal for each objection to a trial. Its remedy ends with then.
func Rejections(trials []plan.Trial, objections []string, then string) []plan.Refusal {
	var refusals []plan.Refusal
	told := map[string]bool{} // later upgrade steps would repeat an objection
	for i, objection := range objections {
		trial := trials[i]
		if key := fmt.Sprint(trial.Artifact.Name, trial.Nodes, objection); objection != "" && !told[key] {
			told[key] = true
			place := "components"
			if trial.Artifact.Name == release.Containerd {
				place = "runtime.patches"
			}
			nodes := plan.BaseNames(trial.Nodes)
			refusals = append(refusals, plan.Refuse(plan.CodeBadSettings, trial.Nodes[0],
				fmt.Sprintf("%s %s rejects its settings for %s: %s", trial.Artifact.Name, trial.Artifact.Version, nodes, objection),
				"Correct them under "+place+then))
		}
	}
	return refusals
}

package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/spec"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/wire"
)

// The checks of this file are made once, before a run. Unlike the loop's, they
// cost uploads, or look at what the rollout itself changes for a while.

// Inquiry is what must be found out before a cluster is founded, hops are opened, or nodes are drained.
type Inquiry struct {
	Trials []Trial
	// APIs asks for the deprecated APIs in use.
	APIs bool
	// Drains asks what the drains of these nodes would meet.
	Drains []string
}

// Trial asks one program, on one host, for all the nodes with the same settings.
type Trial struct {
	wire.Trial
	Host  netip.Addr
	Nodes []string
}

// Answers are what an Inquiry has found.
type Answers struct {
	// Objections has an entry for each trial, which is "" if it passed.
	Objections []string
	Budgets    []state.Budget
	APIs       []state.DeprecatedAPI
	// BarePods has, by node, the pods without a controller that a drain would evict.
	BarePods map[string][]string
	// EmptyDirPods has, by node, the pods with an emptyDir volume that a drain would evict.
	EmptyDirPods map[string][]string
	// Failures say what could not be found out.
	Failures []string
}

// assessArtifacts refuses a run that needs a binary or an image which no bundle has.
func assessArtifacts(v *View, d *Decision, _ func(Inquiry) Answers) {
	d.Refusals = slices.Concat(d.Refusals, missingBytes(v, d.Steps), missingCargo(v))
}

// assessInstall has the programs judge the settings of a new cluster, or else the edits of a running one.
func assessInstall(v *View, d *Decision, inquire func(Inquiry) Answers) {
	if v.bootstrapped {
		assessEdits(v, d, inquire)
	} else if len(d.Refusals) == 0 {
		assessSettings(d, installTrials(v), inquire)
	}
}

// assessEdits has the programs judge the configurations that the run writes.
func assessEdits(v *View, d *Decision, inquire func(Inquiry) Answers) {
	if hops, _ := v.itinerary(); len(d.Refusals) == 0 {
		assessSettings(d, editTrials(v, d.Steps, hops), inquire)
	}
}

// assessStaging names the downgrades of a change of versions, and refuses one whose artifacts would fill a disk.
func assessStaging(v *View, d *Decision, _ func(Inquiry) Answers) {
	hops, _ := v.itinerary()
	d.Downgrades = v.downgrades()
	d.Refusals = append(d.Refusals, diskSpace(v, hops)...)
}

// assessUpgrade has the new versions judge the file's settings, and looks for APIs in use that they remove.
func assessUpgrade(v *View, d *Decision, inquire func(Inquiry) Answers) {
	hops, _ := v.itinerary()
	further := len(hops) > 0
	if open := v.course.Hop; open != nil && !v.opens() && !open.Held && slices.ContainsFunc(d.Steps, Step.Disruptive) {
		hops = slices.Insert(hops, 0, open) // the file may have changed since it was opened
	}
	if len(hops) > 0 && len(oneCluster(v)) == 0 {
		inquiry := upgradeInquiry(v, hops, further)
		d.Refusals = append(d.Refusals, judgeAnswers(v, inquiry, inquire(inquiry))...)
	}
}

// opens says that the run is to begin a hop, or would but for a refusal.
func (v *Versions) opens() bool { return v.due != nil || v.offCourse != nil }

func missingBytes(v *View, steps []Step) []Refusal {
	var refusals []Refusal
	seen := map[release.Artifact]bool{}
	for _, step := range steps {
		for _, a := range step.Uploads() {
			if !seen[a] && a.Reference == "" && !v.goal.Catalog.Has(a) {
				refusals = append(refusals, Refusal{CodeMissingArtifact, step.Node,
					fmt.Sprintf("%s needs %s %s as the cluster has it, and no bundle has that", step.Node, a.Name, a.Version), "List the bundle that it came from"})
			}
			seen[a] = true
		}
	}
	return refusals
}

// upgradeInquiry is told whether any of the hops has yet to be opened.
func upgradeInquiry(v *View, hops []*state.Hop, further bool) Inquiry {
	last := hops[len(hops)-1]
	inquiry := Inquiry{APIs: further && last.Kubernetes.Minor > v.course.Floor}
	var trials trialSet
	add := func(h *Host, trial *wire.Trial, settings spec.Settings) {
		if trial != nil && trial.Artifact.Kind == release.Image && !h.facts.System.Runtime.TakesImages() {
			return
		}
		// What already runs has been judged by running.
		if trial == nil || trial.Artifact.Digest == "" || slices.Contains(v.course.Settled.Artifacts, trial.Artifact) {
			return
		}
		trials.add(h, *trial, settings)
	}
	for _, hop := range hops {
		for _, h := range v.managed {
			if !h.serves(component.Containerd) || !h.serves(component.Kubelet) {
				continue // it is installed or mended first, and the others speak for it
			}
			input := v.hostInput(h)
			input.Staged, input.Pinned, input.Emulate = nil, nil, 0
			if hop.Held {
				input.Emulate = v.course.Floor
			}
			for _, step := range append(slices.Clone(hop.EtcdSteps), nil) {
				input.Artifacts = hop.Artifacts.With(step)
				for _, c := range v.render(input).components {
					add(h, c.Trial, settingsOf(c.Name, h))
				}
			}
			proxy, _ := hop.Artifacts.Find(release.KubeProxy, h.facts.System.Arch)
			add(h, component.KubeProxyTrial(v.goal.Cluster, proxy), spec.Settings{})
		}
	}
	inquiry.Trials = trials.list
	return inquiry
}

// trialSet has one trial for each program and its settings. The zero value is ready.
type trialSet struct {
	list  []Trial
	index map[string]int
}

func (s *trialSet) add(h *Host, trial wire.Trial, settings spec.Settings) {
	if s.index == nil {
		s.index = map[string]int{}
	}
	described, _ := json.Marshal(settings) // the file's own types always encode
	key := fmt.Sprint(trial.Artifact.Digest, h.facts.System.CgroupV2, string(described))
	if _, known := s.index[key]; !known {
		s.index[key], s.list = len(s.list), append(s.list, Trial{Trial: trial, Host: h.IP()})
	}
	if t := &s.list[s.index[key]]; !slices.Contains(t.Nodes, h.Name) {
		t.Nodes = append(t.Nodes, h.Name)
	}
}

// settingsOf keeps only what the file says about one component.
func settingsOf(name string, h *Host) spec.Settings {
	if name == component.Containerd {
		return spec.Settings{Runtime: spec.Runtime{Patches: h.Runtime.Patches}}
	}
	all := h.Components
	return spec.Settings{Components: map[string]spec.Components{
		component.Etcd: {Etcd: all.Etcd}, component.APIServer: {APIServer: all.APIServer}, component.ControllerManager: {ControllerManager: all.ControllerManager},
		component.Scheduler: {Scheduler: all.Scheduler}, component.Kubelet: {Kubelet: all.Kubelet},
	}[name]}
}

// rejections has a refusal for each objection to a trial. Its remedy ends with then.
func rejections(trials []Trial, objections []string, then string) []Refusal {
	var refusals []Refusal
	told := map[string]bool{} // later hops would repeat an objection
	for i, objection := range objections {
		trial := trials[i]
		if key := fmt.Sprint(trial.Artifact.Name, trial.Nodes, objection); objection != "" && !told[key] {
			told[key] = true
			place := "components"
			if trial.Artifact.Name == release.Containerd {
				place = "runtime.patches"
			}
			refusals = append(refusals, Refusal{CodeBadSettings, trial.Nodes[0],
				fmt.Sprintf("%s %s rejects its settings for %s: %s", trial.Artifact.Name, trial.Artifact.Version, baseNames(trial.Nodes), objection),
				"Correct them under " + place + then})
		}
	}
	return refusals
}

func judgeAnswers(v *View, inquiry Inquiry, found Answers) []Refusal {
	refusals := rejections(inquiry.Trials, found.Objections, ". The change can come with the upgrade")
	slices.SortFunc(found.APIs, func(a, b state.DeprecatedAPI) int { return cmp.Compare(a.Name, b.Name) })
	for _, api := range slices.Compact(found.APIs) {
		if api.RemovedIn > v.course.Floor && api.RemovedIn <= v.goal.Applied.Kubernetes.Minor {
			refusals = append(refusals, Refusal{
				Code:   CodeVersionConflict,
				Reason: fmt.Sprintf("Kubernetes 1.%d removes %s, which a client has used since the API servers started", api.RemovedIn, api.Name),
				Remedy: "Move the client off it; the audit log marks such requests with k8s.io/removed-release. Then, with the old version in the file: slipway restart kube-apiserver",
			})
		}
	}
	slices.Sort(found.Failures)
	for _, failure := range found.Failures {
		refusals = append(refusals, Refusal{
			Code:   CodeUnhealthy,
			Reason: failure,
			Remedy: "An upgrade begins on a healthy cluster. To mend it, set the versions back and run slipway apply",
		})
	}
	return refusals
}

// imageGrowth is an image's size in containerd, packed and unpacked, to its blob's.
const imageGrowth = 5

// diskMargin is the least that Slipway leaves free on any disk.
const diskMargin = 256 << 20

// mustStayFree is the space to leave on a disk that holds these folders, so that the kubelet evicts nothing.
func mustStayFree(h *Host, disk state.Disk, folders []string) int64 {
	keep := int64(diskMargin)
	for usual, signal := range map[string]string{layout.KubeletData: component.NodeFS, layout.ContainerdData: component.ImageFS} {
		if slices.Contains(folders, usual) || slices.Contains(folders, h.Paths.Of(usual)) {
			keep = max(keep, component.EvictsBelow(*h.Node, signal, disk.Size))
		}
	}
	return keep
}

// diskSpace counts the artifacts of all hops, which are staged before the first.
func diskSpace(v *View, hops []*state.Hop) []Refusal {
	if len(hops) == 0 {
		return nil
	}
	var refusals []Refusal
	for _, h := range v.managed {
		needs := map[string]int64{}
		if _, taken := v.dueSnapshot(); taken || !v.opens() {
			needs[layout.Records] = h.facts.EtcdSize * int64(len(hops))
		}
		input := v.hostInput(h)
		input.Staged = stagedFor(hops...)
		r := v.render(input)
		for _, c := range r.components {
			for _, a := range (Step{Actions: r.compare(&c, h.facts).uploads}).Uploads() {
				if needs[layout.Store] += a.Size; a.Kind == release.Image {
					needs[layout.ContainerdData] += imageGrowth * a.Blob.Size
				}
			}
		}
		need, folders := map[uint64]int64{}, map[uint64][]string{}
		for _, dir := range slices.Sorted(maps.Keys(h.facts.Disks)) {
			device := h.facts.Disks[dir].Device
			need[device], folders[device] = need[device]+needs[dir], append(folders[device], dir)
		}
		for _, device := range slices.Sorted(maps.Keys(need)) {
			disk := h.facts.Disks[folders[device][0]]
			keep := mustStayFree(h, disk, folders[device])
			if need[device] > 0 && disk.Free-need[device] < keep {
				refusals = append(refusals, Refusal{CodeDiskFull, h.Name,
					fmt.Sprintf("%s has %d MiB free for %s; the upgrade takes %d MiB and must leave %d MiB", h.Name, disk.Free>>20, strings.Join(folders[device], ", "), need[device]>>20, keep>>20),
					"Free some space there"})
			}
		}
	}
	return refusals
}

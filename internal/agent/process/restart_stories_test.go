package process

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/agent/inventory"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/test/fakes/hosttest"
)

const (
	// newSecret is in a file that only the new side has, to which a link is turned.
	newSecret, newSecretFile = "the new private key", layout.KubeletPKI + "/new.pem"
	// staleState fits neither side.
	staleState = layout.KubeletData + "/cpu_manager_state"
)

// restartStory is one request for a restart.
type restartStory struct {
	name string
	// changed get new files, and asIs restarts with those that it has.
	changed []string
	asIs    string
	// broken is unhealthy with its new files, and stays has no way back.
	broken, stays string
	// repair has no way back for any.
	repair, apiDown bool
}

var (
	kubeletAndEtcd = restartStory{name: "a unit and a pod", changed: []string{release.Kubelet, release.Etcd}}
	brokenKubelet  = restartStory{name: "a broken unit", changed: []string{release.Kubelet, release.Etcd}, broken: release.Kubelet}

	// cutStories are cut at every step. Between them they take each way to stop a pod, and each way to end.
	cutStories = []restartStory{
		kubeletAndEtcd,
		{name: "a broken pod beside one that stays", changed: machinePods, broken: release.APIServer, stays: release.Etcd},
		{name: "a repair without the API", changed: []string{release.APIServer}, repair: true, apiDown: true},
		brokenKubelet,
	}
	allStories = append([]restartStory{
		{name: "a pod beside one that restarts as it is", changed: []string{release.Etcd}, asIs: release.APIServer},
		{name: "a repair that fails", changed: []string{release.Etcd}, broken: release.Etcd, repair: true},
	}, cutStories...)
)

// storyHost is a machine that runs the old side of a story.
type storyHost struct {
	*machine
	story   restartStory
	request agentapi.RestartTransaction
	// The files that it has before the restart, after it, and after a revert.
	oldSide, newSide, revertedSide diskImage
}

func (s restartStory) run(t *testing.T, test func(*storyHost)) {
	synctest.Test(t, func(t *testing.T) {
		h := &storyHost{machine: newMachine(t), story: s}
		h.apiDown = s.apiDown
		h.installOldSide()
		h.prepareRequest()
		test(h)
	})
}

func forEachStory(t *testing.T, stories []restartStory, test func(*storyHost)) {
	for _, story := range stories {
		t.Run(story.name, func(t *testing.T) { story.run(t, test) })
	}
}

// runnerOf has the fingerprint as its version, which shows what side the inventory has.
func runnerOf(process, fingerprint string) state.Runner {
	return state.Runner{
		Name: process, Pod: process != release.Kubelet, Probe: state.Probe{URL: "http://127.0.0.1/" + process},
		Artifact: release.Artifact{Version: fingerprint},
	}
}

// filesOf has the definition first, so that the restart must find the right order by itself.
func (h *storyHost) filesOf(process, fingerprint, config string) []agentapi.File {
	return []agentapi.File{
		{Path: h.root + definitionOf(process), Mode: 0o644, Content: []byte(definitionStart + fingerprint + definitionEnd)},
		{Path: h.root + configOf(process), Mode: 0o600, Content: []byte(config)},
	}
}

func (h *storyHost) installOldSide() {
	agent := h.newRestarter()
	files := []agentapi.File{{Path: h.root + layout.KubeletClientPEM, Link: "old.pem"}}
	for _, process := range append([]string{release.Kubelet}, machinePods...) {
		files = append(files, h.filesOf(process, "old", "old settings")...)
		h.ok(agent.Declare(h.power, runnerOf(process, "old")))
	}
	h.ok(agent.store.PutFiles(h.power, agentapi.FilesRequest{Files: files}))
	h.ok(os.WriteFile(h.root+staleState, []byte("stale"), 0o600))
	h.ok(h.boot())
	h.oldSide = h.files()
}

func (h *storyHost) prepareRequest() {
	s := h.story
	h.request = agentapi.RestartTransaction{Revert: !s.repair, Timeout: time.Second, Clear: []string{h.root + staleState}}
	h.newSide, h.revertedSide = maps.Clone(h.oldSide), maps.Clone(h.oldSide)
	add := func(f agentapi.File) {
		h.request.Files.Files = append(h.request.Files.Files, f)
		h.newSide[strings.TrimPrefix(f.Path, h.root)] = storedAs(f)
	}
	for _, process := range s.changed {
		target, config := agentapi.RestartTarget{Runner: runnerOf(process, "new"), Goal: state.Goal{Fingerprint: "new"}}, "new settings"
		if process == s.broken {
			config = brokenConfig
		}
		for _, f := range h.filesOf(process, "new", config) {
			if add(f); process == s.stays {
				target.Stays = append(target.Stays, f.Path)
				h.revertedSide[strings.TrimPrefix(f.Path, h.root)] = storedAs(f)
			}
		}
		h.request.Targets = append(h.request.Targets, target)
	}
	if s.asIs != "" {
		h.request.Targets = append(h.request.Targets, agentapi.RestartTarget{Runner: state.Runner{Name: s.asIs}, Goal: state.Goal{Fingerprint: "old"}, AsIs: true})
	}
	add(agentapi.File{Path: h.root + newSecretFile, Mode: 0o600, Content: []byte(newSecret), Secret: true})
	add(agentapi.File{Path: h.root + layout.KubeletClientPEM, Link: "new.pem"})
}

// files leaves out the records, and the state that belongs to neither side.
func (h *storyHost) files() diskImage {
	image := h.image()
	maps.DeleteFunc(image, func(name string, _ storedFile) bool { return isRecord(name) || name == staleState })
	return image
}

func (h *storyHost) begin() error { return h.newRestarter().Begin(h.power, h.request) }

// finish returns the failure of the restart in the journal, once its unit has ended.
func (h *storyHost) finish() string {
	h.t.Helper()
	result, err := h.newRestarter().Finish(h.power, func(string) {}, func() {})
	h.ok(err)
	h.restartUnit.Wait()
	return result.Failure
}

func (h *storyHost) runRestart() string {
	h.t.Helper()
	h.ok(h.begin())
	return h.finish()
}

// result is nil unless a restart has ended.
func (h *storyHost) result() *agentapi.RestartResult {
	return hosttest.Must(hostfs.ReadRecord[agentapi.RestartResult](h.newRestarter().store.Records, inventory.ResultRecord))
}

// wantOutcome checks the end of a restart that was seen through.
func (h *storyHost) wantOutcome(failure string) {
	h.t.Helper()
	if fails := h.story.broken != ""; fails != (failure != "") {
		h.t.Errorf("the restart ended with the failure %q", failure)
	}
	h.wantSide(h.sideAfter(failure))
}

func (h *storyHost) sideAfter(failure string) diskImage {
	if failure == "" || h.story.repair {
		return h.newSide
	}
	return h.revertedSide
}

// wantSide checks that the files, the records and the processes are wholly those of one side.
func (h *storyHost) wantSide(side diskImage) {
	h.t.Helper()
	h.wantFiles(side)
	for _, process := range append([]string{release.Kubelet}, machinePods...) {
		live := h.running[process]
		if want := (liveRun{live.ID, h.fingerprintOf(process), side[configOf(process)].Content}); live != want {
			h.t.Errorf("%s runs as %+v, want %+v", process, live, want)
		}
	}
}

func (h *storyHost) wantFiles(side diskImage) {
	h.t.Helper()
	if files := h.files(); !maps.Equal(side, files) {
		h.t.Errorf("the host's files (-want +got):\n%s", cmp.Diff(side, files))
	}
	if _, isNew := side[newSecretFile]; isNew && hostfs.Exists(h.root+staleState) {
		h.t.Error("the new side has the stale state")
	}
	if h.hasJournal() {
		h.t.Error("the journal is still there")
	}
	facts := state.NewHost(time.Now(), state.System{})
	inv := hosttest.Must(h.newRestarter().store.Observe(facts))
	if len(facts.Edited)+len(facts.Damaged) > 0 {
		h.t.Errorf("the host reports %v as edited, and %q as damaged", facts.Edited, facts.Damaged)
	}
	var listed []string
	for name, e := range inv.Entries {
		if e.Kind == inventory.KindFile {
			listed = append(listed, strings.TrimPrefix(name, h.root))
		}
	}
	if slices.Sort(listed); !slices.Equal(listed, slices.Sorted(maps.Keys(side))) {
		h.t.Errorf("the inventory lists %q", listed)
	}
	for name, p := range inv.Processes {
		if want := h.fingerprintOf(name); p.Artifact.Version != want {
			h.t.Errorf("the inventory has the version %q of %s, and the disk %q", p.Artifact.Version, name, want)
		}
	}
}

// wantNoLitter checks that the records are only the inventory, its equal copy and a result. So no secret is among them.
func (h *storyHost) wantNoLitter() {
	h.t.Helper()
	image := h.image()
	kept := []string{layout.Records + "/" + inventory.InventoryRecord, layout.Opt + "/" + inventory.InventoryRecord, layout.Records + "/" + inventory.ResultRecord}
	for name, f := range image {
		if isRecord(name) && (!slices.Contains(kept, name) || strings.Contains(f.Content, newSecret)) {
			h.t.Errorf("%s is left", name)
		}
	}
	if image[kept[0]] != image[kept[1]] {
		h.t.Error("the inventory differs from its copy")
	}
}

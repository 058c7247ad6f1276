package process

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/agent/inventory"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/test/fakes/hosttest"
)

func (h *storyHost) wantSaid(failure string, parts ...string) {
	h.t.Helper()
	for _, part := range parts {
		if !strings.Contains(failure, part) {
			h.t.Errorf("the failure lacks %q:\n%s", part, failure)
		}
	}
}

func TestARestartRestartsItsTargetsAndNothingElse(t *testing.T) {
	forEachStory(t, allStories, func(h *storyHost) {
		before := maps.Clone(h.running)
		h.wantOutcome(h.runRestart())
		h.wantNoLitter()
		for process, old := range before {
			isTarget := slices.Contains(h.story.changed, process) || process == h.story.asIs
			// A kubelet that has no API must be restarted to let go of a pod.
			want := isTarget || process == release.Kubelet && h.story.apiDown
			if restarted := h.running[process].ID != old.ID; restarted != want {
				h.t.Errorf("%s was restarted: %v", process, restarted)
			}
		}
	})
}

// The caller then releases their leases, which would make two leaders of a process that still ran.
func TestARestartTellsOnceThatTheOldProcessesHaveEnded(t *testing.T) {
	brokenKubelet.run(t, func(h *storyHost) {
		before, told := maps.Clone(h.running), 0
		h.ok(h.begin())
		hosttest.Must(h.newRestarter().Finish(h.power, func(string) {}, func() {
			told++
			synctest.Wait()
			for _, process := range h.story.changed {
				if h.running[process].ID == before[process].ID {
					h.t.Errorf("the old %s still runs", process)
				}
			}
		}))
		if h.restartUnit.Wait(); told != 1 {
			h.t.Errorf("it told so %d times", told)
		}
	})
}

func TestAFailedRestartSaysWhyAndWhatItLeft(t *testing.T) {
	forEachStory(t, allStories, func(h *storyHost) {
		failure, s := h.runRestart(), h.story
		if s.broken != "" {
			h.wantSaid(failure, s.broken+" did not become healthy", "its configuration is broken", "the last words of "+s.broken)
		}
		if s.stays != "" {
			h.wantSaid(failure, s.stays+" cannot go back")
		}
		if said := strings.Contains(failure, "reverted, and the host is healthy again"); said != (s.broken != "" && !s.repair) {
			h.t.Errorf("the failure is %q", failure)
		}
	})
}

func TestBeginningARestartOnlyWritesAPrivateJournal(t *testing.T) {
	kubeletAndEtcd.run(t, func(h *storyHost) {
		before := maps.Clone(h.running)
		h.ok(h.begin())
		if !maps.Equal(h.files(), h.oldSide) || !maps.Equal(h.running, before) {
			h.t.Errorf("the host has changed: %v, %v", h.files(), h.running)
		}
		if mode := h.image()[layout.RestartJournal].Mode; mode != 0o600 {
			h.t.Errorf("the journal has the mode %o", mode)
		}
		if names := hosttest.Must(h.newRestarter().store.Restarting()); !slices.Equal(names, h.story.changed) {
			h.t.Errorf("the host reports a restart of %q", names)
		}
	})
}

func TestASecondRestartIsRefusedUntilTheFirstHasEnded(t *testing.T) {
	kubeletAndEtcd.run(t, func(h *storyHost) {
		h.ok(h.begin())
		hosttest.WantError(h.t, h.newRestarter().Begin(h.power, agentapi.RestartTransaction{Targets: h.request.Targets[:1]}), "another restart has not finished")
		h.wantOutcome(h.finish())
	})
}

func TestARestartThatIsLostDoesNotPassForTheOneBefore(t *testing.T) {
	kubeletAndEtcd.run(t, func(h *storyHost) {
		h.wantOutcome(h.runRestart())
		h.ok(h.begin())
		h.ok(os.Remove(h.root + layout.RestartJournal))
		_, err := h.newRestarter().Finish(h.power, func(string) {}, func() {})
		hosttest.WantError(h.t, err, "left no result")
	})
}

func TestARestartOutlivesTheRunThatBeganIt(t *testing.T) {
	brokenKubelet.run(t, func(h *storyHost) {
		h.ok(h.begin())
		connection, cut := context.WithCancel(h.power)
		_, err := h.newRestarter().Finish(connection, func(string) { cut() }, func() {})
		if synctest.Wait(); !errors.Is(err, context.Canceled) || !h.hasJournal() {
			h.t.Fatalf("the wait ended with %v, and not in the middle of the restart", err)
		}
		h.restartUnit.Wait()
		h.wantSide(h.revertedSide)
		h.wantSaid(h.finish(), "reverted")
	})
}

func TestARevertBringsAHandEditBack(t *testing.T) {
	brokenKubelet.run(t, func(h *storyHost) {
		edited := h.root + configOf(release.Kubelet)
		h.ok(os.WriteFile(edited, []byte("by hand"), 0o600))
		h.wantSaid(h.runRestart(), "healthy again")
		facts := state.NewHost(hosttest.IssuedAt, state.System{})
		if hosttest.Must(h.newRestarter().store.Observe(facts)); h.running[release.Kubelet].Config != "by hand" || !facts.Edited[edited] {
			h.t.Errorf("the kubelet runs as %+v, and %v count as edited", h.running[release.Kubelet], facts.Edited)
		}
	})
}

func TestARevertSaysIfTheOldSideIsUnhealthyToo(t *testing.T) {
	brokenKubelet.run(t, func(h *storyHost) {
		files := h.filesOf(release.Etcd, "old", brokenConfig)
		h.ok(h.newRestarter().store.PutFiles(h.power, agentapi.FilesRequest{Files: files}))
		before := h.files()
		h.wantSaid(h.runRestart(), "kubelet did not become healthy", "The old files are back, but the host has not recovered: etcd did not become healthy")
		h.wantSide(before)
	})
}

func TestARevertLeavesARequestForCertificatesUnanswered(t *testing.T) {
	for name, c := range map[string]struct {
		request state.Request
		reopens bool
	}{
		"a reissue":               {state.Request{ID: "1", Open: true, Reissue: true}, true},
		"a plain restart":         {state.Request{ID: "1", Open: true}, false},
		"a reissue that was done": {state.Request{ID: "1", Reissue: true}, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := hosttest.NewDir(t)
			store := &inventory.Store{Records: r.Path("records"), Spare: r.Path("spare")}
			restarts := &Restarter{&Supervisor{store: store}, inventory.NewKeyring(store)}
			runner := state.Runner{Name: "kubelet"}
			r.OK(store.Update(func(inv *inventory.Inventory) error {
				inv.Processes[runner.Name] = inventory.ProcessEntry{Runner: runner, Request: c.request}
				return nil
			}, nil))
			// With Stays, this machine's systemd is not asked what runs.
			target := agentapi.RestartTarget{Runner: runner, Stays: []string{r.Path("unit")}}
			r.OK(restarts.Begin(t.Context(), agentapi.RestartTransaction{Targets: []agentapi.RestartTarget{target}, Revert: true}))
			j := hosttest.Must(hostfs.ReadRecord[inventory.Journal](store.Records, inventory.JournalRecord))

			want := c.request
			want.Open = false
			r.OK(store.PutSide(j.New, nil))
			if got := hosttest.Must(store.Process(runner.Name)).Request; got != want {
				t.Errorf("the new side has the request %+v, want %+v", got, want)
			}
			want.Open = c.reopens
			r.OK(store.PutSide(j.Old, nil))
			if got := hosttest.Must(store.Process(runner.Name)).Request; got != want {
				t.Errorf("the old side has the request %+v, want %+v", got, want)
			}
		})
	}
}

// Another host's upkeep may ask for such a restart, and must not be able to change a process's health check with it.
func TestNeitherSideOfARestartAsIsChangesHowAProcessIsDeclared(t *testing.T) {
	r := hosttest.NewDir(t)
	store := &inventory.Store{Records: r.Path("records"), Spare: r.Path("spare")}
	restarts := &Restarter{&Supervisor{store: store}, inventory.NewKeyring(store)}
	declared := state.Runner{Name: "kubelet", Probe: state.Probe{Command: []string{"declared"}}}
	r.OK(store.Update(func(inv *inventory.Inventory) error {
		inv.Started(declared, "")
		return nil
	}, nil))
	asked := state.Runner{Name: declared.Name, Probe: state.Probe{Command: []string{"another"}}}
	target := agentapi.RestartTarget{Runner: asked, AsIs: true, Stays: []string{r.Path("unit")}}
	r.OK(restarts.Begin(t.Context(), agentapi.RestartTransaction{Targets: []agentapi.RestartTarget{target}, Revert: true}))
	j := hosttest.Must(hostfs.ReadRecord[inventory.Journal](store.Records, inventory.JournalRecord))
	for name, side := range map[string]inventory.Side{"new": j.New, "old": j.Old} {
		r.OK(store.PutSide(side, nil))
		if got := hosttest.Must(store.Process(declared.Name)).Probe.Command; !slices.Equal(got, declared.Probe.Command) {
			t.Errorf("the %s side has the health check %q", name, got)
		}
	}
}

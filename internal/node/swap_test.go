//go:build linux

package node

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/wire"
)

func (h *storyHost) wantSaid(failure string, parts ...string) {
	h.t.Helper()
	for _, part := range parts {
		if !strings.Contains(failure, part) {
			h.t.Errorf("the failure lacks %q:\n%s", part, failure)
		}
	}
}

func TestASwapRestartsItsTargetsAndNothingElse(t *testing.T) {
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

func TestAFailedSwapSaysWhyAndWhatItLeft(t *testing.T) {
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

func TestBeginningASwapOnlyWritesAPrivateJournal(t *testing.T) {
	kubeletAndEtcd.run(t, func(h *storyHost) {
		before := maps.Clone(h.running)
		h.ok(h.begin())
		if !maps.Equal(h.files(), h.oldSide) || !maps.Equal(h.running, before) {
			h.t.Errorf("the host has changed: %v, %v", h.files(), h.running)
		}
		if mode := h.image()[layout.SwapJournal].Mode; mode != 0o600 {
			h.t.Errorf("the journal has the mode %o", mode)
		}
		if names := must(h.newRestarter().store.Restarting()); !slices.Equal(names, h.story.changed) {
			h.t.Errorf("the host reports a swap of %q", names)
		}
	})
}

func TestASecondSwapIsRefusedUntilTheFirstHasEnded(t *testing.T) {
	kubeletAndEtcd.run(t, func(h *storyHost) {
		h.ok(h.begin())
		wantError(h.t, h.newRestarter().Begin(h.power, wire.SwapRequest{Targets: h.request.Targets[:1]}), "another swap has not finished")
		h.wantOutcome(h.finish())
	})
}

func TestASwapThatIsLostDoesNotPassForTheOneBefore(t *testing.T) {
	kubeletAndEtcd.run(t, func(h *storyHost) {
		h.wantOutcome(h.runRestart())
		h.ok(h.begin())
		h.ok(os.Remove(h.root + layout.SwapJournal))
		_, err := h.newRestarter().Finish(h.power, func(string) {})
		wantError(h.t, err, "left no result")
	})
}

func TestASwapOutlivesTheRunThatBeganIt(t *testing.T) {
	brokenKubelet.run(t, func(h *storyHost) {
		h.ok(h.begin())
		connection, cut := context.WithCancel(h.power)
		_, err := h.newRestarter().Finish(connection, func(string) { cut() })
		if synctest.Wait(); !errors.Is(err, context.Canceled) || !h.hasJournal() {
			h.t.Fatalf("the wait ended with %v, and not in the middle of the swap", err)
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
		facts := state.NewHost(issuedAt, state.System{})
		if must(h.newRestarter().store.observe(facts)); h.running[release.Kubelet].Config != "by hand" || !facts.Edited[edited] {
			h.t.Errorf("the kubelet runs as %+v, and %v count as edited", h.running[release.Kubelet], facts.Edited)
		}
	})
}

func TestARevertSaysIfTheOldSideIsUnhealthyToo(t *testing.T) {
	brokenKubelet.run(t, func(h *storyHost) {
		files := h.filesOf(release.Etcd, "old", brokenConfig)
		h.ok(h.newRestarter().store.PutFiles(h.power, wire.FilesRequest{Files: files}))
		before := h.files()
		h.wantSaid(h.runRestart(), "kubelet did not become healthy", "The old files are back, but the host has not recovered: etcd did not become healthy")
		h.wantSide(before)
	})
}

package process

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
)

// cutsOfRestart runs the story's restart to its end. A cut after the revert has begun is among them, if the story has one.
func (h *storyHost) cutsOfRestart() []cutPoint {
	cuts := h.cutsOf(func() { h.wantOutcome(h.runRestart()) })
	isMixed := func(cut cutPoint) bool {
		return cut.written[configOf(h.story.changed[0])] != h.oldSide[configOf(h.story.changed[0])] && cut.written[newSecretFile] == storedFile{}
	}
	if !slices.ContainsFunc(cuts, isMixed) {
		h.t.Fatalf("none of the %d cuts has files of both sides", len(cuts))
	}
	return cuts
}

// wantSideOfResult checks a host without a journal: its result, or the lack of one, tells which side it has.
func (h *storyHost) wantSideOfResult() {
	h.t.Helper()
	if result := h.result(); result == nil {
		h.wantSide(h.oldSide)
	} else {
		h.wantSide(h.sideAfter(result.Failure))
		h.wantNoLitter()
	}
}

// wantARepeatToFinish does what the same command would: it asks again unless the host has the new side.
func (h *storyHost) wantARepeatToFinish() {
	h.t.Helper()
	if !maps.Equal(h.files(), h.newSide) {
		h.wantOutcome(h.runRestart())
	}
	h.wantNoLitter()
}

// wantRecoveryAtBoot boots the host, which goes back if it may.
func (h *storyHost) wantRecoveryAtBoot() {
	h.t.Helper()
	interrupted := h.hasJournal()
	h.ok(h.boot())
	h.wantSideOfResult()
	if result := h.result(); interrupted && (result == nil || strings.Contains(result.Failure, "reverted at its boot") == h.story.repair) {
		h.t.Errorf("the recovery left the result %+v", result)
	}
}

func TestARestartThatIsKilledAtAnyStepIsFinishedByTheNextRun(t *testing.T) {
	forEachStory(t, cutStories, func(h *storyHost) {
		h.afterEachKill(h.cutsOfRestart(), func() {
			if h.hasJournal() {
				h.wantOutcome(h.finish())
			} else {
				h.wantSideOfResult()
				h.wantARepeatToFinish()
			}
			h.wantNoLitter()
		})
	})
}

func TestARestartThatLosesPowerAtAnyStepIsSettledAtBoot(t *testing.T) {
	forEachStory(t, cutStories, func(h *storyHost) {
		cuts, repeated := h.cutsOfRestart(), map[string]bool{}
		// What has been reported stays true.
		reported := h.result().Failure
		h.afterEachPowerLoss(cuts[len(cuts)-1:], func() {
			h.ok(h.boot())
			h.wantOutcome(reported)
		})
		h.afterEachPowerLoss(cuts, func() {
			// Most cuts recover to the same disk, from which one repeat is enough.
			h.wantRecoveryAtBoot()
			if recovered := fmt.Sprint(h.image()); !repeated[recovered] {
				repeated[recovered] = true
				h.wantARepeatToFinish()
			}
		})
	})
}

func TestARevertThatIsKilledDoesNotTryTheNewSideAgain(t *testing.T) {
	brokenKubelet.run(t, func(h *storyHost) {
		cuts := h.cutsOfRestart()
		runsBroken := func(cut cutPoint) bool { return cut.running[h.story.broken].Config == brokenConfig }
		cuts = cuts[slices.IndexFunc(cuts, runsBroken):]
		reverting := cuts[slices.IndexFunc(cuts, func(cut cutPoint) bool { return !runsBroken(cut) }):]
		h.onStep = func(what string, _ *os.File) error {
			if h.running[h.story.broken].Config == brokenConfig {
				h.t.Errorf("the broken side runs again at %q", what)
			}
			return nil
		}
		h.afterEachKill(reverting, func() { h.wantSaid(h.finish(), "its configuration is broken", "healthy again") })
	})
}

// atEachStep runs check once for each step of the story's restart, at which disturb is called.
func (h *storyHost) atEachStep(disturb func() error, check func()) {
	start, running := h.image(), maps.Clone(h.running)
	for at, reached := 0, true; reached; at++ {
		h.restore(start)
		h.running, reached = maps.Clone(running), false
		steps := 0
		h.onStep = func(string, *os.File) error {
			if steps++; steps-1 != at {
				return nil
			}
			reached = true
			return disturb()
		}
		h.checkAfter(fmt.Sprint("a disturbance at step ", at), check)
	}
}

func TestARestartWhoseHostShutsDownAtAnyStepIsSettledAtBoot(t *testing.T) {
	brokenKubelet.run(t, func(h *storyHost) {
		h.ok(h.begin())
		h.atEachStep(func() error { h.shutDown(); return nil }, func() {
			h.ok(h.RunOnce(h.power, RestartUnit))
			h.restartUnit.Wait()
			h.onStep = nil
			h.wantRecoveryAtBoot()
			if failure := h.result().Failure; strings.Contains(failure, "canceled") {
				h.t.Errorf("the shutdown was taken for a failure: %s", failure)
			}
		})
	})
}

func TestARestartThatMeetsAnErrorAtAnyStepEndsOnOneSide(t *testing.T) {
	kubeletAndEtcd.run(t, func(h *storyHost) {
		h.atEachStep(func() error { return errors.New("input/output error") }, func() {
			if err := h.begin(); err != nil && !h.hasJournal() {
				h.wantSide(h.oldSide)
			} else {
				h.wantSide(h.sideAfter(h.finish()))
			}
			h.wantNoLitter()
		})
	})
}

package process

import (
	"maps"
	"os"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/test/fakes/hosttest"
)

// interrupt leaves the host as a power loss does that comes when all but the manifests are new.
func (h *storyHost) interrupt() {
	cuts := h.cutsOfRestart()
	h.restore(cuts[slices.IndexFunc(cuts, func(cut cutPoint) bool { return cut.written[layout.KubeletClientPEM].Link == "new.pem" })].written)
	clear(h.running)
}

func TestARecoveryThatLosesPowerAtAnyStepIsFinishedAtTheNextBoot(t *testing.T) {
	forEachStory(t, cutStories, func(h *storyHost) {
		h.interrupt()
		h.afterEachPowerLoss(h.cutsOf(h.wantRecoveryAtBoot), h.wantRecoveryAtBoot)
	})
}

func TestASecondRecoveryChangesNothing(t *testing.T) {
	forEachStory(t, cutStories, func(h *storyHost) {
		h.interrupt()
		h.wantRecoveryAtBoot()
		before := h.image()
		cuts := h.cutsOf(func() { h.ok(h.newRestarter().Recover(h.power)) })
		if len(cuts) > 1 || !maps.Equal(h.image(), before) {
			h.t.Errorf("it went on to %s, and changed %q", cuts[0].name, differing(before, h.image()))
		}
	})
}

func TestARecoveryDoesNotWaitForTheRunThatHoldsTheHost(t *testing.T) {
	kubeletAndEtcd.run(t, func(h *storyHost) {
		h.interrupt()
		other := &hostfs.RunLock{Path: h.root + layout.LockFile}
		if holder := hosttest.Must(other.Take(h.power, state.Holder{Who: "ann"})); holder != nil {
			h.t.Fatalf("%v has the lock", holder)
		}
		defer func() { h.ok(other.Release()) }()
		h.wantRecoveryAtBoot()
		h.wantSaid(h.finish(), "reverted at its boot")
	})
}

func TestARunThatResumesARestartWaitsForTheRecovery(t *testing.T) {
	kubeletAndEtcd.run(t, func(h *storyHost) {
		h.interrupt()
		var next sync.WaitGroup
		var result agentapi.RestartResult
		h.onReload = func() {
			next.Go(func() { result = hosttest.Must(h.newRestarter().Finish(h.power, func(string) {}, func() {})) })
			time.Sleep(10 * h.request.Timeout)
		}
		h.ok(h.newRestarter().Recover(h.power))
		next.Wait()
		h.restartUnit.Wait()
		h.wantSaid(result.Failure, "reverted at its boot")
		h.wantFiles(h.revertedSide)
	})
}

func TestARecoveryLeavesARestartThatARunHasResumed(t *testing.T) {
	brokenKubelet.run(t, func(h *storyHost) {
		h.interrupt()
		h.ok(h.RunOnce(h.power, RestartUnit))
		synctest.Wait()
		before, began := h.image(), time.Now()
		h.ok(h.newRestarter().Recover(h.power))
		if changed := differing(before, h.image()); changed != nil || time.Since(began) > 0 {
			h.t.Errorf("the recovery took %s, and changed %q", time.Since(began), changed)
		}
		h.wantOutcome(h.finish())
	})
}

func TestADamagedJournalIsNeverActedOn(t *testing.T) {
	kubeletAndEtcd.run(t, func(h *storyHost) {
		h.interrupt()
		interrupted, path := h.image(), h.root+layout.RestartJournal
		whole := interrupted[layout.RestartJournal].Content
		for _, content := range append([]string{whole[:len(whole)/2], whole[:len(whole)-1], hosttest.NewerFormat}, hosttest.Damage...) {
			h.restore(interrupted)
			h.ok(os.WriteFile(path, []byte(content), 0o600))
			before := h.image()
			_, waitErr := h.newRestarter().Finish(h.power, func(string) {}, func() {})
			for _, err := range []error{h.newRestarter().Recover(h.power), h.newRestarter().Run(h.power), waitErr} {
				hosttest.WantError(h.t, err, path)
			}
			if changed := differing(before, h.image()); changed != nil {
				h.t.Errorf("with the journal %.40q, %q changed", content, changed)
			}
		}
	})
}

func TestAHostWithADamagedJournalCanBeRepaired(t *testing.T) {
	kubeletAndEtcd.run(t, func(h *storyHost) {
		h.interrupt()
		h.ok(os.Truncate(h.root+layout.RestartJournal, 100))
		hosttest.WantError(h.t, h.boot(), "is damaged")
		h.ok(h.newRestarter().RepairRecords(h.power, agentapi.None{}))
		h.wantOutcome(h.runRestart())
	})
}

func TestARepairWaitsForTheRestartWhoseJournalWasDamaged(t *testing.T) {
	restartStory{changed: machinePods}.run(t, func(h *storyHost) {
		h.ok(h.begin())
		h.ok(h.RunOnce(h.power, RestartUnit))
		synctest.Wait()
		h.ok(os.Truncate(h.root+layout.RestartJournal, 100))
		h.ok(h.newRestarter().RepairRecords(h.power, agentapi.None{}))
		h.wantSide(h.newSide)
	})
}

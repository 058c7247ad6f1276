package engine

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestTheFirstTrialToFailEndsTheOthersBeforeItReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var all trials
		stillWriting, other := true, make(chan error, 1)
		go func() {
			other <- all.try(t.Context(), func(ctx context.Context) error {
				<-ctx.Done()
				time.Sleep(time.Second)
				stillWriting = false
				return ctx.Err()
			})
		}()
		synctest.Wait()
		broken := errors.New("broken")
		if err := all.try(t.Context(), func(context.Context) error { return broken }); !errors.Is(err, broken) || stillWriting {
			t.Errorf("the failure is %v, and whether the other may still write %v", err, stillWriting)
		}
		if err := <-other; err != nil {
			t.Errorf("the other fails too: %v", err)
		}
		if err := all.try(t.Context(), func(context.Context) error { return errors.New("it ran") }); err != nil {
			t.Errorf("a later one: %v", err)
		}
	})
}

func TestAnInterruptedTrialGivesNothingUp(t *testing.T) {
	var all trials
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := all.try(ctx, context.Cause); !errors.Is(err, context.Canceled) {
		t.Errorf("the interrupted one: %v", err)
	}
	ran := false
	if err := all.try(t.Context(), func(context.Context) error { ran = true; return nil }); err != nil || !ran {
		t.Errorf("the next one returns %v, and whether it ran is %v", err, ran)
	}
}

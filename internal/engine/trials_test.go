package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
)

func TestTheFirstTrialToFailHasTheChangeTakenBackWhileNoOtherWritesOrGoesOn(t *testing.T) {
	for undoErr, othersEnd := range map[error]string{nil: "<nil> <nil>", errors.New("stuck"): "broken stuck"} {
		synctest.Test(t, func(t *testing.T) {
			var all trials
			order := make(chan string, 4)
			takeBack := func() error {
				order <- "taken back"
				return undoErr
			}
			go func() {
				failure, undoErr := all.try(t.Context(), func(ctx context.Context) error {
					<-ctx.Done()
					time.Sleep(time.Minute)
					order <- "the other's last write"
					return ctx.Err()
				}, takeBack)
				order <- fmt.Sprint(failure, " ", undoErr)
			}()
			synctest.Wait()
			broken := errors.New("broken")
			failure, gotUndoErr := all.try(t.Context(), func(context.Context) error { return broken }, takeBack)
			if !errors.Is(failure, broken) || !errors.Is(gotUndoErr, undoErr) {
				t.Errorf("the first returns %v and %v", failure, gotUndoErr)
			}
			want := []string{"the other's last write", "taken back", othersEnd}
			if got := []string{<-order, <-order, <-order}; !slices.Equal(got, want) {
				t.Errorf("the order is %q, not %q", got, want)
			}
			if failure, _ := all.try(t.Context(), func(context.Context) error { return errors.New("it ran") }, takeBack); failure != nil {
				t.Errorf("a later one: %v", failure)
			}
		})
	}
}

func TestAnInterruptedTrialGivesNothingUp(t *testing.T) {
	var all trials
	takeBack := func() error { return errors.New("taken back") }
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if failure, undoErr := all.try(cancelled, context.Cause, takeBack); !errors.Is(failure, context.Canceled) || undoErr != nil {
		t.Errorf("the one that was cancelled returns %v and %v", failure, undoErr)
	}
	cut := func(context.Context) error { return agentapi.ErrConnectionLost }
	if failure, undoErr := all.try(t.Context(), cut, takeBack); !errors.Is(failure, agentapi.ErrConnectionLost) || undoErr != nil {
		t.Errorf("the one that lost its connection returns %v and %v", failure, undoErr)
	}
}

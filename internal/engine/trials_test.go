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

func TestTheFirstTrialToFailTakesTheChangeBackWhileNoOtherWritesOrGoesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var all trials
		order := make(chan string, 4)
		takeBack := func(failure error) error {
			time.Sleep(time.Second)
			order <- "taken back"
			return failure
		}
		go func() {
			err := all.try(t.Context(), func(ctx context.Context) error {
				<-ctx.Done()
				time.Sleep(time.Minute)
				order <- "the other's last write"
				return ctx.Err()
			}, takeBack)
			order <- fmt.Sprint("the other returns ", err)
		}()
		synctest.Wait()
		broken := errors.New("broken")
		if err := all.try(t.Context(), func(context.Context) error { return broken }, takeBack); !errors.Is(err, broken) {
			t.Errorf("the failure is %v", err)
		}
		want := []string{"the other's last write", "taken back", "the other returns <nil>"}
		if got := []string{<-order, <-order, <-order}; !slices.Equal(got, want) {
			t.Errorf("the order is %q", got)
		}
		if err := all.try(t.Context(), func(context.Context) error { return errors.New("it ran") }, takeBack); err != nil {
			t.Errorf("a later one: %v", err)
		}
	})
}

func TestAnInterruptedTrialGivesNothingUp(t *testing.T) {
	var all trials
	takeBack := func(error) error { return errors.New("taken back") }
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if err := all.try(cancelled, context.Cause, takeBack); !errors.Is(err, context.Canceled) {
		t.Errorf("the one that was cancelled: %v", err)
	}
	cut := func(context.Context) error { return agentapi.ErrConnectionLost }
	if err := all.try(t.Context(), cut, takeBack); !errors.Is(err, agentapi.ErrConnectionLost) {
		t.Errorf("the one that lost its connection: %v", err)
	}
}

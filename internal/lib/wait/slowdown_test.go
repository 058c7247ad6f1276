package wait

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestALimitPassesMoreSlowlyOnAStarvedHost(t *testing.T) {
	const limit = 100 * time.Second
	steady := func(factor float64) Slowdown { return func(context.Context) float64 { return factor } }
	for name, c := range map[string]struct {
		slowdown Slowdown
		want     time.Duration
	}{
		"no reading":             {nil, limit},
		"an idle host":           {steady(0.5), limit},
		"a host that is silent":  {func(ctx context.Context) float64 { <-ctx.Done(); return 0 }, limit},
		"four tasks to a core":   {steady(4), 370 * time.Second},
		"a thousand to a core":   {steady(1000), 910 * time.Second},
		"a burst of two minutes": {burst(12, 4), 190 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			ctx, cancel := c.slowdown.WithTimeout(t.Context(), limit)
			defer cancel()
			<-ctx.Done()
			// Rounding may add a slice.
			if got := time.Since(began); got != c.want && (c.want == limit || got != c.want+limit/slicesPerLimit) {
				t.Errorf("%s: the limit ended after %s, want %s", name, got, c.want)
			}
			if !errors.Is(ctx.Err(), context.DeadlineExceeded) {
				t.Errorf("%s: it ended with %v", name, ctx.Err())
			}
		})
	}
}

func TestAStarvedHostIsCheckedLessOftenAndForLonger(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		starved := Slowdown(func(context.Context) float64 { return 4 })
		checks := 0
		err := starved.For(t.Context(), 3*time.Second, 100*time.Second, func(string) {}, func(context.Context) (string, error) {
			checks++
			return "a", nil
		})
		if want := "gave up after 6m10s: a"; err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
		// Four come before the first reading, and then one every 12 seconds.
		if checks != 34 {
			t.Errorf("it was checked %d times", checks)
		}
	})
}

func burst(readings int, factor float64) Slowdown {
	return func(context.Context) float64 {
		if readings--; readings < 0 {
			return 1
		}
		return factor
	}
}

func TestQuickWorkCostsNoReading(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := Slowdown(func(context.Context) float64 {
			t.Error("the slowdown was read")
			return 1
		}).WithTimeout(t.Context(), time.Minute)
		time.Sleep(time.Second)
		cancel()
		if synctest.Wait(); !errors.Is(ctx.Err(), context.Canceled) {
			t.Errorf("it ended with %v", ctx.Err())
		}
	})
}

func TestTasksPerCore(t *testing.T) {
	for name, c := range map[string]struct {
		loadavg string
		want    float64
	}{
		"a starved host":        {"60.00 20.00 10.00 54/900 4242\n", 27},
		"tasks that just woke":  {"0.50 0.20 0.30 54/900 4242\n", 0.25},
		"tasks on a dead disk":  {"80.00 80.00 80.00 1/900 4242\n", 0.5},
		"a host that is silent": {"", 0},
	} {
		if got := tasksPerCore(c.loadavg, 2); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

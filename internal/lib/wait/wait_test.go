package wait

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestFor(t *testing.T) {
	for _, c := range []struct {
		name string
		// answers are given in turn, and the last for ever. Three are orders: fail, hang and cancel.
		answers, reports []string
		err              string
	}{
		{"holds at once", []string{""}, nil, "<nil>"},
		{"reports each new reason once", []string{"a", "a", "b", ""}, []string{"a", "b"}, "<nil>"},
		{"does not retry an error", []string{"a", "fail", ""}, []string{"a"}, "permanent"},
		{"times out with the last reason", []string{"a", "b"}, []string{"a", "b"}, "gave up after 1m0s: b"},
		{"ignores a check that was cut short", []string{"a", "hang"}, []string{"a"}, "gave up after 1m0s: a"},
		{"never gets an answer", []string{"hang"}, nil, "gave up after 1m0s: no answer"},
		{"is cancelled", []string{"a", "cancel"}, []string{"a"}, "interrupted"},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithCancelCause(t.Context())
				defer cancel(nil)
				var reports []string
				asked := 0
				err := For(ctx, time.Second, time.Minute, func(s string) { reports = append(reports, s) }, func(ctx context.Context) (string, error) {
					answer := c.answers[min(asked, len(c.answers)-1)]
					asked++
					switch answer {
					case "fail":
						return "", errors.New("permanent")
					case "cancel":
						cancel(errors.New("interrupted"))
					case "hang":
						<-ctx.Done()
						return "", ctx.Err()
					}
					return answer, nil
				})
				if fmt.Sprint(err) != c.err || !slices.Equal(reports, c.reports) {
					t.Errorf("got %v after %q, want %s after %q", err, reports, c.err, c.reports)
				}
			})
		})
	}
}

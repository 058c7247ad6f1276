package process

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// healthPage answers with as many failed checks as it returns.
type healthPage func() int

func (failing healthPage) RoundTrip(*http.Request) (*http.Response, error) {
	answer := httptest.NewRecorder()
	if n := failing(); n > 0 {
		http.Error(answer, strings.Repeat("[-]poststarthook failed\n", n), http.StatusInternalServerError)
	}
	return answer.Result(), nil
}

func TestOnlyAProcessThatHangsRunsOutOfTime(t *testing.T) {
	const limit = 20 * time.Second
	for name, c := range map[string]struct {
		slowdown float64
		// failing has the number of failed checks in each ten seconds, and then keeps the last.
		failing []int
		healthy bool
		within  time.Duration
	}{
		"it hangs":                   {1, []int{1}, false, limit},
		"it hangs on a starved host": {50, []int{1}, false, 10 * limit},
		"it flaps":                   {1, []int{1, 2, 1, 2, 1, 2, 1, 0}, false, limit},
		"it is late":                 {1, []int{1, 1, 1, 1, 1, 0}, false, limit},
		"it is late and starved":     {5, []int{1, 1, 1, 1, 1, 0}, true, time.Minute},
		"it makes headway":           {1, []int{5, 4, 3, 2, 1, 0}, true, time.Minute},
		"it makes some, and hangs":   {1, []int{5, 4, 3}, false, limit + 2*headwayLimit},
	} {
		kubeletAndEtcd.run(t, func(h *storyHost) {
			began, processes := time.Now(), h.newRestarter().Supervisor
			processes.Slowdown = func(context.Context) float64 { return c.slowdown }
			processes.http.via = healthPage(func() int { return c.failing[min(int(time.Since(began)/(10*time.Second)), len(c.failing)-1)] })
			err := processes.Await(h.power, agentapi.AwaitRequest{Process: release.APIServer, Goal: state.Goal{Fingerprint: "old"}, Timeout: limit}, func(string) {})
			if took := time.Since(began); (err == nil) != c.healthy || took > c.within {
				h.t.Errorf("%s: got %v after %s", name, err, took)
			}
		})
	}
}

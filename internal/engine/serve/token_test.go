package serve

import (
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slipway-k8s/slipway/internal/engine/serve/dashboard"
)

func TestRenewingTheTokenSaysNothingOfTheLoop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := &Keeper{Board: dashboard.New()}
		handler := k.Board.Handler(&net.TCPAddr{})
		expect := func(when string, want int) {
			t.Helper()
			answer := httptest.NewRecorder()
			handler.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/healthz", nil))
			if answer.Code != want {
				t.Errorf("%s: %d %s, want %d", when, answer.Code, answer.Body, want)
			}
		}
		k.Board.Show(dashboard.View{})
		k.Board.Looked(10*time.Minute, nil)

		k.reportToken(nil)
		time.Sleep(5 * time.Minute)
		expect("in a long pause", http.StatusOK)

		time.Sleep(time.Hour)
		k.reportToken(nil)
		expect("while the loop hangs", http.StatusServiceUnavailable)
	})
}

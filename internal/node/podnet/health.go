package podnet

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
)

var errNoAnswer = errors.New("waiting for the list of Nodes")

// reasonsShown bounds a reason when thousands of nodes have the same problem.
const reasonsShown = 3

// health is the outcome of the keeper's last pass.
type health struct {
	mu    sync.Mutex
	names []string
	// reason is empty when everything is in place.
	reason string
	// apiError explains a reason, but is none itself: the network works
	// without the API.
	apiError error
}

func newHealth() *health { return &health{reason: "starting"} }

// set records a pass. It returns the reason, and whether that is a new one.
func (h *health) set(names []string, problems []error) (reason string, changed bool) {
	var parts []string
	for _, p := range problems[:min(len(problems), reasonsShown)] {
		parts = append(parts, p.Error())
	}
	if more := len(problems) - reasonsShown; more > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", more))
	}
	reason = strings.Join(parts, "; ")

	h.mu.Lock()
	defer h.mu.Unlock()
	changed = reason != h.reason
	h.names, h.reason = names, reason
	return reason, changed
}

func (h *health) setAPIError(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.apiError = err
}

func (h *health) answer() (status int, body string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.reason == "" {
		return http.StatusOK, strings.Join(h.names, "\n") + "\n"
	}
	reason := h.reason
	if h.apiError != nil {
		reason += " (last error: " + h.apiError.Error() + ")"
	}
	return http.StatusServiceUnavailable, strings.Join(strings.Fields(reason), " ") + "\n"
}

func (h *health) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		status, body := h.answer()
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	})
	return mux
}

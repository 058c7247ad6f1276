package podnet

import (
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
)

// waitingFor is the problem of not knowing the objects of a kind.
func waitingFor(kind string) error { return fmt.Errorf("waiting for the list of %s", kind) }

// reasonsShown bounds a reason when thousands of nodes have the same problem.
const reasonsShown = 3

// duty is a part of the pod network that is kept by a loop of its own.
type duty string

const (
	routing   duty = "routes"
	filtering duty = "netfilter"
	policing  duty = "NetworkPolicy"
)

// duties is in the order in which their problems are told, since later ones follow from earlier ones.
var duties = []duty{routing, filtering, policing}

// health is the outcome of each duty's last pass.
type health struct {
	log *slog.Logger

	mu sync.Mutex
	// names are the nodes that the routes cover.
	names []string
	// reasons has an empty one for a duty that has everything in place.
	reasons map[duty]string
	// apiErrors, by kind, explain a reason but are none themselves: the network works without the API.
	apiErrors map[string]error
}

func newHealth(log *slog.Logger) *health {
	h := &health{log: log, reasons: map[duty]string{}, apiErrors: map[string]error{}}
	for _, d := range duties {
		h.reasons[d] = "starting"
	}
	return h
}

// set records a pass, and logs an outcome that is new. Problems that are nil do not count.
func (h *health) set(d duty, problems ...error) {
	problems = lists.Filter(problems, func(err error) bool { return err != nil })
	parts := lists.Map(problems[:min(len(problems), reasonsShown)], error.Error)
	if more := len(problems) - reasonsShown; more > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", more))
	}
	reason := strings.Join(parts, "; ")

	h.mu.Lock()
	defer h.mu.Unlock()
	switch reason {
	case h.reasons[d]:
	case "":
		h.log.Info("in place", "part", d)
	default:
		h.log.Warn("incomplete", "part", d, "reason", reason)
	}
	h.reasons[d] = reason
}

func (h *health) setNames(names []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.names = names
}

func (h *health) setAPIError(kind string, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.apiErrors[kind] = err; err == nil {
		delete(h.apiErrors, kind)
	}
}

// problem says what is not in place, or "".
func (h *health) problem() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, d := range duties {
		reason := h.reasons[d]
		if reason == "" {
			continue
		}
		if failing := slices.Sorted(maps.Keys(h.apiErrors)); len(failing) > 0 {
			reason += " (last error: " + h.apiErrors[failing[0]].Error() + ")"
		}
		return strings.Join(strings.Fields(reason), " ")
	}
	return ""
}

func (h *health) answer() (status int, body string) {
	if problem := h.problem(); problem != "" {
		return http.StatusServiceUnavailable, problem + "\n"
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	return http.StatusOK, strings.Join(h.names, "\n") + "\n"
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

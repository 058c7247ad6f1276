package engine_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/engine"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/lib/wait"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/event"
	"github.com/slipway-k8s/slipway/test/sim/fleet"
)

const newKubelets = "components: {kubelet: {config: {maxPods: 50}}}"

type call struct{ node, method string }

// watched is a fleet whose calls are noted, and can be held.
type watched struct {
	*fleet.Fleet
	t *testing.T

	mu    sync.Mutex // covers the rest
	calls []call
	// ended has each step's node and component.
	ended []call
	// held counts the calls that holds has picked so far. They wait until release is closed.
	holds   func(call) bool
	held    int
	release chan struct{}
}

func watch(t *testing.T) *watched {
	f, err := fleet.New()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(f.Close)
	w := &watched{Fleet: f, t: t, release: make(chan struct{})}
	f.Before = func(_ context.Context, node, method string) {
		w.mu.Lock()
		w.calls = append(w.calls, call{node, method})
		held := w.holds != nil && w.holds(call{node, method})
		if held {
			w.held++
		}
		if w.mu.Unlock(); held {
			<-w.release
		}
	}
	return w
}

func (w *watched) apply(hosts int, more string) {
	_, err := fleet.Apply(w.t.Context(), w, fleet.File(hosts, more), func(e event.Event) {
		w.mu.Lock()
		defer w.mu.Unlock()
		if e.Kind == event.Done {
			w.ended = append(w.ended, call{e.Node, e.Component})
		}
	})
	if err != nil {
		w.t.Error(err)
	}
}

// callsOf returns those of one apply. A call that its caller gave up may reach its host after the run has ended.
func (w *watched) callsOf(hosts int, more string) []call {
	w.mu.Lock()
	earlier := len(w.calls)
	w.mu.Unlock()
	w.apply(hosts, more)
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.calls[earlier:])
}

// applyHolding lets the held calls go once nothing is missing, and returns how many they were.
func (w *watched) applyHolding(hosts int, more string, holds func(call) bool, missing func() string) (held int) {
	w.mu.Lock()
	w.holds, w.ended = holds, nil
	w.mu.Unlock()
	var run sync.WaitGroup
	defer run.Wait()
	defer close(w.release)
	run.Go(func() { w.apply(hosts, more) })
	if err := wait.For(w.t.Context(), 10*time.Millisecond, 5*time.Minute, func(string) {}, func(context.Context) (string, error) {
		w.mu.Lock()
		defer w.mu.Unlock()
		held = w.held
		return missing(), nil
	}); err != nil {
		w.t.Error(err)
	}
	return held
}

// lacks names the first node on which no step for the component has ended.
func (w *watched) lacks(name string, workers int) string {
	nodes := []string{"cp1", "cp2", "cp3"}
	for i := range workers {
		nodes = append(nodes, fmt.Sprint("w", i+1))
	}
	for _, node := range nodes {
		if !slices.Contains(w.ended, call{node, name}) {
			return name + " on " + node
		}
	}
	return ""
}

func isUpload(c call) bool {
	return c.method == agentapi.PutBinary.Name || c.method == agentapi.PutImage.Name || c.method == agentapi.PutKept.Name
}

func TestTheWorkstationSendsEachByteOnceUnlessHostsCannotShare(t *testing.T) {
	install := func(hosts int, failure error) (total int64) {
		w, sent := watch(t), map[int]int64{}
		w.Fails = func(_, method string) error { return map[string]error{agentapi.KeepBlob.Name: failure}[method] }
		_, err := fleet.Apply(t.Context(), w, fleet.File(hosts, ""), func(e event.Event) {
			w.mu.Lock()
			defer w.mu.Unlock()
			sent[e.Step] = max(sent[e.Step], e.Bytes)
		})
		if err != nil {
			t.Fatal(err)
		}
		for _, bytes := range sent {
			total += bytes
		}
		return total
	}
	few, many, apart := install(4, nil), install(20, nil), install(20, errors.New("the port is in use"))
	if few == 0 || many != few || apart < 5*few {
		t.Errorf("it sent %d bytes to 4 hosts, %d to 20, and %d to 20 that cannot share", few, many, apart)
	}
}

func TestHostsShareAgainAfterACutConnection(t *testing.T) {
	w := watch(t)
	var cut sync.Once
	var whole atomic.Int64
	w.Before = func(_ context.Context, node, method string) {
		switch method {
		case agentapi.KeepBlob.Name:
			cut.Do(func() {
				w.SetReachable(node, false)
				w.SetReachable(node, true)
			})
		case agentapi.PutBinary.Name, agentapi.PutImage.Name:
			whole.Add(1)
		}
	}
	if w.apply(12, ""); whole.Load() > 0 {
		t.Errorf("%d artifacts went straight to a host", whole.Load())
	}
}

func TestUploadsAreBoundedAndParallel(t *testing.T) {
	const workers = 2 * engine.MaxUploads
	w := watch(t)
	held := w.applyHolding(3+workers, "", isUpload, func() string {
		if w.held < engine.MaxUploads {
			return "more uploads"
		}
		return w.lacks(component.System, workers) // which began beside each host's first upload
	})
	if held != engine.MaxUploads {
		t.Errorf("%d uploads were under way, want %d", held, engine.MaxUploads)
	}
}

func TestAHostGetsTheNextArtifactWhileItUnpacksOne(t *testing.T) {
	w := watch(t)
	unpacks := func(c call) bool { return c == call{"w1", agentapi.PutKept.Name} }
	held := w.applyHolding(4, "", unpacks, func() string {
		fetched := lists.Filter(w.calls, func(c call) bool { return c == call{"w1", agentapi.KeepBlob.Name} })
		if w.held == 0 || len(fetched) < 2 {
			return "the second artifact"
		}
		return ""
	})
	if held != 1 {
		t.Errorf("it unpacked %d artifacts at once", held)
	}
}

func TestASlowUploadHoldsBackOnlyItsWorker(t *testing.T) {
	expect := func(w *watched, more, done string) {
		slow := func(c call) bool { return c.node == "w3" && isUpload(c) }
		if w.applyHolding(6, more, slow, func() string { return w.lacks(done, 2) }) == 0 {
			w.t.Error("no upload was held")
		}
	}
	t.Run("in an install", func(t *testing.T) { expect(watch(t), "", component.PodNetwork) })
	t.Run("in a rollout", func(t *testing.T) {
		w := watch(t)
		w.apply(5, "")
		expect(w, newKubelets, component.Kubelet)
	})
}

func TestARolloutReadsWhatEachBatchRestsOn(t *testing.T) {
	t.Run("in a large cluster", func(t *testing.T) { testReadsOfARollout(t, 51, false) })
	t.Run("in a small cluster", func(t *testing.T) { testReadsOfARollout(t, 6, true) })
}

func testReadsOfARollout(t *testing.T, hosts int, workersRestOnAll bool) {
	t.Helper()
	w := watch(t)
	w.apply(hosts, "")
	calls := w.callsOf(hosts, newKubelets)
	// read has the hosts that were observed since the last restart ended.
	read, restarts, before := map[string]bool{}, 0, ""
	for _, c := range calls {
		switch c.method {
		case agentapi.Observe.Name:
			read[c.node] = true
		case agentapi.FinishRestart.Name:
			clear(read)
		case agentapi.BeginRestart.Name:
			got, want := slices.Sorted(maps.Keys(read)), slices.Compact(slices.Sorted(slices.Values([]string{"cp1", "cp2", "cp3", before, c.node})))
			restsOnAll := restarts == 0 || workersRestOnAll && strings.HasPrefix(c.node, "w")
			if restsOnAll && len(got) != hosts || !restsOnAll && !slices.Equal(got, want) {
				w.t.Errorf("%s was restarted after a look at %s", c.node, strings.Join(got, " "))
			}
			restarts, before = restarts+1, c.node
		}
	}
	if restarts != hosts || len(read) != hosts {
		w.t.Errorf("%d hosts were restarted and %d read at the end, want %d", restarts, len(read), hosts)
	}
}

func TestEveryNodeMovesItsTrafficBeforeAnAPIServerStops(t *testing.T) {
	const hosts = 5
	w := watch(t)
	w.apply(hosts, "")
	calls := w.callsOf(hosts, "components: {apiServer: {args: {audit-log-maxage: '60'}}, kubelet: {config: {maxPods: 50}}}")
	moved, got := 0, map[string]int{}
	for _, c := range calls {
		switch c.method {
		case agentapi.Detour.Name:
			moved++
		case agentapi.FinishRestart.Name:
			got[c.node], moved = moved, 0
		}
	}
	if want := map[string]int{"cp1": hosts, "cp2": hosts, "cp3": hosts, "w1": 0, "w2": 0}; !maps.Equal(got, want) {
		t.Errorf("the nodes that had moved it before each restart are %v, want %v", got, want)
	}
}

package serve_test

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slipway-k8s/slipway/internal/engine"
	"github.com/slipway-k8s/slipway/internal/engine/serve"
	"github.com/slipway-k8s/slipway/internal/engine/serve/dashboard"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/event"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/test/sim/fleet"
)

const (
	interval = time.Minute
	// secret is what every link redacts.
	secret = "hunter2"
	// A bubble's clock starts at midnight, so this window opens after windowOpens.
	window      = `maintenanceWindows: [{name: night, start: "00:02", duration: 5m}]`
	windowOpens = 2 * time.Minute
)

var (
	controlPlane = []string{"cp1", "cp2", "cp3"}
	allNodes     = append([]string{"w1"}, controlPlane...)
	// keys are made in the first bubble, and are valid in all, whose clocks start at the same time.
	keys = sync.OnceValues(fleet.NewKeys)
	// reads are the calls that need no lock, and change nothing.
	reads = []string{agentapi.Observe.Name, agentapi.History.Name, agentapi.ReadApplied.Name, agentapi.Sign.Name}
)

type call struct {
	at           time.Time
	node, method string
}

// cluster is an installed fleet in a synctest bubble, so no test waits for real time.
// A goroutine that outlives the test fails it.
type cluster struct {
	*fleet.Fleet
	t    *testing.T
	file *clusterfile.Cluster
	// pools is nil unless serve has a file with some.
	pools *serve.Pools

	mu    sync.Mutex // covers the rest
	calls []call
	// refused has the error of each host that refuses a login.
	refused map[string]error
	// failing has the error of each method that fails, by "METHOD" or "NODE METHOD", and hanging the method that never answers.
	failing map[string]error
	hanging string
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// inCluster takes further lines of the cluster file.
func inCluster(t *testing.T, more string, test func(*cluster)) {
	inClusterOf(t, len(allNodes), more, test)
}

func inClusterOf(t *testing.T, hosts int, more string, test func(*cluster)) {
	// yamux pools its timers, and one from another bubble cannot be used. Two collections empty a pool.
	runtime.GC()
	runtime.GC()
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{Fleet: must(fleet.WithKeys(must(keys()))), t: t, file: must(clusterfile.Parse(fleet.File(hosts, more))), failing: map[string]error{}, refused: map[string]error{}}
		c.Before, c.Fails = c.note, c.failure
		t.Cleanup(c.Close)
		c.apply(more)
		test(c)
	})
}

func (c *cluster) note(ctx context.Context, node, method string) {
	c.mu.Lock()
	c.calls = append(c.calls, call{time.Now(), node, method})
	hangs := c.hanging == method
	if c.mu.Unlock(); hangs {
		<-ctx.Done()
	}
}

func (c *cluster) failure(node, method string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.hanging == method {
		return errors.New("the call was given up")
	}
	return cmp.Or(c.failing[method], c.failing[node+" "+method])
}

func (c *cluster) Dial(ctx context.Context, node clusterfile.Node) (*agentapi.Client, error) {
	c.mu.Lock()
	err := c.refused[node.Name]
	if c.mu.Unlock(); err != nil {
		return nil, err
	}
	return c.Fleet.Dial(ctx, node)
}

func (c *cluster) refuseLogin(node string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.refused[node] = err
}

// fail with nil lets a method work again.
func (c *cluster) fail(method string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failing[method] = err
}

func (c *cluster) hang(method string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hanging = method
}

func (c *cluster) tryApply(more string) error {
	_, err := fleet.Apply(c.t.Context(), c, fleet.File(len(c.file.Nodes), more), func(event.Event) {})
	c.pass(0)
	return err
}

func (c *cluster) apply(more string) {
	c.t.Helper()
	if err := c.tryApply(more); err != nil {
		c.t.Fatal(err)
	}
}

// pass advances the bubble's clock, and returns the calls that were made since it last did.
func (c *cluster) pass(d time.Duration) (calls []call) {
	time.Sleep(d)
	synctest.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	calls, c.calls = c.calls, nil
	return calls
}

func callsOf(method string, calls []call) []call {
	return slices.DeleteFunc(slices.Clone(calls), func(c call) bool { return c.method != method })
}

// wantOnlyReads also takes further methods that may have been called.
func (c *cluster) wantOnlyReads(calls []call, also ...string) {
	c.t.Helper()
	if len(callsOf(agentapi.Observe.Name, calls)) == 0 {
		c.t.Error("the cluster was not observed")
	}
	for _, call := range calls {
		if !slices.Contains(reads, call.method) && !slices.Contains(also, call.method) {
			c.t.Fatalf("%s was called on %s at %s", call.method, call.node, call.at.UTC().Format(time.TimeOnly))
		}
	}
}

func (c *cluster) session(ctx context.Context) *engine.Session {
	return engine.Connect(ctx, c, c.file, c.file.Nodes)
}

// connect reads the applied spec from the hosts, as the command does.
func (c *cluster) connect(ctx context.Context) (*serve.Link, error) {
	first := c.session(ctx)
	defer first.Close()
	source := first.ObserveHosts(ctx).AppliedOn(c.file.Name)
	if !source.IsValid() {
		return nil, errors.New("no control-plane host answers")
	}
	applied, err := first.ReadRecord(ctx, source)
	if err != nil {
		return nil, err
	}
	recorded := must(clusterfile.ParseRecord(applied.Spec))
	session := engine.Connect(ctx, c, recorded, recorded.Nodes)
	session.Secrets().Add(secret)
	return &serve.Link{Session: session, Cluster: recorded, Applied: *applied, Pools: c.pools, Close: session.Close}, nil
}

// lock takes the cluster's lock as a person's command would.
func (c *cluster) lock() (release func()) {
	c.t.Helper()
	s := c.session(c.t.Context())
	c.t.Cleanup(s.Close)
	if err := s.TryLock(c.t.Context(), state.Holder{Who: "ann", Command: "slipway apply", Since: time.Now()}); err != nil {
		c.t.Fatal(err)
	}
	return s.Close
}

// runsOf returns the history's runs of a command.
func (c *cluster) runsOf(command string) []state.Run {
	s := c.session(c.t.Context())
	defer s.Close()
	history := must(s.History(c.t.Context(), s.ObserveHosts(c.t.Context())))
	return slices.DeleteFunc(history, func(run state.Run) bool { return run.Command != command })
}

func (c *cluster) editProcess(node, name string, edit func(*state.Process)) {
	c.Edit(node, func(h *state.Host) {
		p := h.Processes[name]
		edit(&p)
		h.Processes[name] = p
	})
}

// kill takes a static pod's manifest too, since the kubelet would start it again.
func (c *cluster) kill(node, name string) {
	c.Edit(node, func(h *state.Host) { delete(h.Files, layout.Manifest(name)) })
	c.editProcess(node, name, func(p *state.Process) { p.Running, p.Healthy, p.Fingerprint = false, false, "" })
}

const otherFingerprint = "0123"

// drift has a healthy process run with other settings than the spec's.
func (c *cluster) drift(node, name string) {
	c.editProcess(node, name, func(p *state.Process) { p.Fingerprint = otherFingerprint })
}

func (c *cluster) wantRunning(node, name string, want bool) {
	c.t.Helper()
	if got := c.Facts(node).Processes[name].Running; got != want {
		c.t.Errorf("%s on %s runs: %v", name, node, got)
	}
}

func (c *cluster) wantDrifted(node, name string, want bool) {
	c.t.Helper()
	if got := c.Facts(node).Processes[name].Fingerprint == otherFingerprint; got != want {
		c.t.Errorf("%s on %s has drifted: %v", name, node, got)
	}
}

// instance is one slipway serve.
type instance struct {
	t     *testing.T
	board *dashboard.Board
	// stop returns once the instance has ended.
	stop func()

	mu     sync.Mutex
	events []event.Event
}

// serve starts an instance, whose first round begins at once.
func (c *cluster) serve(every time.Duration) *instance {
	ctx, cancel := context.WithCancel(c.t.Context())
	var running sync.WaitGroup
	i := &instance{t: c.t, board: dashboard.New(), stop: func() { cancel(); running.Wait() }}
	keeper := serve.Keeper{Connect: c.connect, Interval: every, Who: "serve", Board: i.board, Events: func(e event.Event) {
		i.mu.Lock()
		defer i.mu.Unlock()
		i.events = append(i.events, e)
	}}
	running.Go(func() { keeper.Run(ctx) })
	c.t.Cleanup(i.stop)
	return i
}

// said counts the events of a kind that have a text. Without a kind it counts all.
func (i *instance) said(kind event.Kind, text string) (count int) {
	i.mu.Lock()
	defer i.mu.Unlock()
	for _, e := range i.events {
		if (kind == "" || e.Kind == kind) && strings.Contains(e.Message, text) {
			count++
		}
	}
	return count
}

func (i *instance) get(path string) (status int, body string) {
	answer := httptest.NewRecorder()
	request := httptest.NewRequestWithContext(i.t.Context(), http.MethodGet, "http://localhost"+path, nil)
	i.board.Handler(&net.TCPAddr{IP: net.IPv6loopback}).ServeHTTP(answer, request)
	return answer.Code, answer.Body.String()
}

func (i *instance) wantShown(path string, texts ...string) {
	i.t.Helper()
	_, body := i.get(path)
	for _, text := range texts {
		if !strings.Contains(body, text) {
			i.t.Errorf("%s lacks %q:\n%s", path, text, body)
		}
	}
}

func (i *instance) wantNotShown(path string, texts ...string) {
	i.t.Helper()
	_, body := i.get(path)
	for _, text := range texts {
		if strings.Contains(body, text) {
			i.t.Errorf("%s has %q", path, text)
		}
	}
}

// The verdicts at the head of the page.
const healthy, needsAttention, cannotBeRead, stuck = ">healthy<", ">needs attention<", ">cannot be read<", ">stuck<"

func dutyFailing(duty, value string) string {
	return `slipway_duty_failing{cluster="fleet",duty="` + duty + `"} ` + value
}

package engine

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slipway-k8s/slipway/internal/engine/loop"
	"github.com/slipway-k8s/slipway/internal/engine/spread"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/event"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// world is the hosts of a session, as the loop acts on them. Only the loop's own goroutine touches it; steps get
// what they need as a task, and answer with an outcome.
type world struct {
	Job
	session *Session
	// content returns the bytes of a file that a step refers to.
	content func(digest string) []byte
	reads   plan.Facts
	// resumes says that the loop makes lost connections again, so that no step need wait in vain for one.
	resumes bool
	// earlierSteps counts those of the command's earlier turns, so that no two steps have one number in its events.
	earlierSteps int

	clock    atomic.Int64
	lastLook clusterLook

	running  map[int]*task
	outcomes chan loop.Outcome
	workers  workerPool
	// spread has a lock of its own.
	spread spread.Spread
	// movingDNS lets one drain at a time evict CoreDNS.
	movingDNS sync.Mutex
	// proxyUpgrades all write one DaemonSet.
	proxyUpgrades trials

	// history is the runs that were on record when this one began.
	history []state.Run
	// timed and changed are for this run's entry: each step that has ended, and the nodes that steps have acted on.
	timed   []state.StepTime
	changed map[string]bool
}

func (s *Session) newWorld(job Job, content func(string) []byte) *world {
	job.Events = s.secrets.Events(job.Events)
	return &world{
		Job: job, session: s, content: content,
		running: map[int]*task{}, outcomes: make(chan loop.Outcome, 4*len(s.hosts)), changed: map[string]bool{},
	}
}

func (w *world) Start(ctx context.Context, known state.Cluster, tasks []loop.Task) {
	around := &surroundings{known: known}
	for _, next := range tasks {
		step := next.Step
		t := w.newTask(w.earlierSteps+next.ID, step, around)
		ctx, cancel := context.WithCancelCause(ctx)
		t.cancel, w.running[next.ID] = cancel, t
		if step.Node != "" && !step.Waits() {
			w.changed[step.Node] = true
		}
		if w.resumes {
			t.endWhenCutOff(ctx)
		}
		w.launch(step, func() {
			defer cancel(nil)
			err := t.report(func() error { return t.run(ctx) })
			o := loop.Outcome{ID: next.ID, Err: err, FailedIn: t.failedIn, Restarting: t.restarting}
			if err == nil {
				o.After = w.observeAfter(ctx, t, next.Then)
			}
			w.outcomes <- o
		})
	}
}

// launch makes harmless steps on workers wait for a place, since there may be thousands. That is
// safe, because no running step waits for such a step.
func (w *world) launch(step plan.Step, work func()) {
	if c := w.session.hosts[step.Host]; c != nil && c.node.Role == clusterfile.Worker && !step.Disruptive() {
		w.workers.add(work)
	} else {
		go work()
	}
}

func (w *world) Await() []loop.Outcome {
	ended := []loop.Outcome{<-w.outcomes}
	// Planning costs time for each host, so among hundreds of steps it is worth waiting for more of them to end.
	const manySteps, waitPerStep = 100, 200 * time.Microsecond
	patience := time.After(time.Duration(len(w.running)) * waitPerStep)
	for waits := len(w.running) > manySteps; waits && len(ended) < len(w.running)/2; {
		select {
		case o := <-w.outcomes:
			ended = append(ended, o)
		case <-patience:
			waits = false
		}
	}
	for len(w.outcomes) > 0 {
		ended = append(ended, <-w.outcomes)
	}
	for _, o := range ended {
		t := w.running[o.ID]
		delete(w.running, o.ID)
		what := t.step.Component() + ": " + t.step.Reason
		w.timed = append(w.timed, state.StepTime{Node: t.step.Node, What: what, Seconds: t.took.Round(10 * time.Millisecond).Seconds()})
	}
	return ended
}

func (w *world) Cancel(id int, cause error) { w.running[id].cancel(cause) }

func (w *world) notify(node, message string) {
	w.Events(event.Event{Time: time.Now(), Kind: event.Notice, Node: node, Message: message})
}

func (w *world) Observe(ctx context.Context, known state.Cluster, hosts []netip.Addr) loop.Observation {
	s, stamp := w.session, w.clock.Add(1)
	if hosts == nil {
		return loop.Observation{Cluster: s.ObserveFor(ctx, w.reads), Extent: loop.Everything, Stamp: stamp}
	}
	s.rollCall(ctx) // the loop resumes after any connection that this ends, and observes every host
	observed := s.observeSome(ctx, hosts, nil)
	known.Hosts = maps.Clone(known.Hosts)
	maps.Copy(known.Hosts, observed.Hosts)
	observed.Etcd, observed.API = s.observeCluster(ctx, s.serving(known))
	return loop.Observation{Cluster: observed, Extent: loop.HostsAndCluster, Stamp: stamp}
}

// observeAfter runs in the task's own goroutine.
func (w *world) observeAfter(ctx context.Context, t *task, extent loop.Extent) loop.Observation {
	if extent == loop.Everything {
		return w.Observe(ctx, state.Cluster{}, nil)
	}
	after := loop.Observation{Extent: extent, Stamp: w.clock.Add(1)}
	if addr := t.step.Host; extent >= loop.Hosts && w.session.hosts[addr] != nil {
		after.Hosts = map[netip.Addr]state.Fact[state.Host]{addr: w.session.observeHost(ctx, addr, nil)}
	}
	if extent == loop.HostsAndCluster {
		after.Etcd, after.API = w.clusterSince(ctx, after.Stamp, t.via)
	}
	return after
}

// surroundings are what the tasks that start together share. They are worked out on first use.
type surroundings struct {
	known state.Cluster
	via   servers
	// addresses has each host's address by the name of its node.
	addresses map[string]netip.Addr
}

func (a *surroundings) lookUp(s *Session) {
	if a.addresses != nil {
		return
	}
	a.via, a.addresses = s.serving(a.known), map[string]netip.Addr{}
	_, membership := a.known.Records(s.cluster.Name)
	for addr, c := range s.hosts {
		a.addresses[snapshot.NodeName(c.node, a.known.Hosts[addr].Get(), membership)] = addr
	}
}

// clusterLook is the last reading of etcd and the API after a step.
type clusterLook struct {
	mu    sync.Mutex
	began int64
	via   servers
	etcd  state.Fact[state.Etcd]
	api   state.Fact[state.API]
}

// clusterSince returns a reading that began after the stamp. It lists every Node, so
// steps that end together share one.
func (w *world) clusterSince(ctx context.Context, stamp int64, via servers) (state.Fact[state.Etcd], state.Fact[state.API]) {
	l := &w.lastLook
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.began < stamp || !slices.Equal(l.via.etcd, via.etcd) || !slices.Equal(l.via.api, via.api) {
		l.began, l.via = w.clock.Add(1), via
		if l.etcd, l.api = w.session.observeCluster(ctx, via); ctx.Err() != nil {
			l.began = 0 // cut short for this step alone
		}
	}
	return l.etcd, l.api
}

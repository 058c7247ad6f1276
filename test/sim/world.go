// Package sim drives the real planner and gate through seeded stories of edits,
// host failures and killed runs, and holds them to the design's promises.
//
// It models hosts, etcd and the API from what the engine and the agent do with
// each action. It never uses an action's declared effect, so a wrong prediction
// shows as a difference between the two.
package sim

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/component"
)

// world is everything that exists in one story.
type world struct {
	// upgrades says that the story changes the Kubernetes version.
	upgrades bool
	// unemulated is the newest minor that an API server has behaved as, and
	// etcdMinor the newest that all members have run.
	unemulated, etcdMinor int

	rand       *rand.Rand
	renderings *Renderings
	now        time.Time
	file       file
	machines   []*machine
	// rotates says that the story replaces keys.
	rotates  bool
	keysMade int
	// encryptedWith has the keys that Secrets in etcd may be written with.
	encryptedWith map[string]bool
	// etcd is nil until its first member starts.
	etcd *etcd
	api  api
	// contents has every file that was written, by digest.
	contents map[string]*content
	// faults counts the failures so far. Work that was planned before the latest
	// could not take it into account.
	faults int
	// hadQuorum and hadAPI are how the last change left the cluster.
	hadQuorum, hadAPI bool
	// run is the command at work, or nil.
	run *run

	story []line
	// broken is the first promise that was not kept.
	broken error
}

// line is a line of the story, which is formatted only if it is told.
type line struct {
	format string
	args   []any
}

func (w *world) tell(format string, args ...any) {
	if w.broken == nil {
		w.story = append(w.story, line{format, args})
	}
}

func (w *world) told() string {
	var text strings.Builder
	for _, l := range w.story {
		fmt.Fprintf(&text, l.format+"\n", l.args...)
	}
	return text.String()
}

func (w *world) breach(promise error, format string, args ...any) {
	if w.broken == nil {
		w.broken = fmt.Errorf("%w: %s", promise, fmt.Sprintf(format, args...))
	}
}

func (w *world) oneIn(n int) bool { return w.rand.IntN(n) == 0 }

func pick[T any](w *world, from ...T) T { return from[w.rand.IntN(len(from))] }

// any returns nil if no machine fits.
func (w *world) any(fits func(*machine) bool) *machine {
	if found := w.all(fits); len(found) > 0 {
		return pick(w, found...)
	}
	return nil
}

func (w *world) all(fits func(*machine) bool) []*machine {
	return slices.DeleteFunc(slices.Clone(w.machines), func(m *machine) bool { return !fits(m) })
}

// at returns nil for an address that no machine has.
func (w *world) at(addr netip.Addr) *machine {
	for _, m := range w.machines {
		if slices.Contains(m.addresses, addr) {
			return m
		}
	}
	return nil
}

// settle lets all happen that needs no command: systemd and kubelets start what
// they can, etcd elects, and Nodes report.
func (w *world) settle() {
	for _, m := range w.machines {
		w.supervise(m)
	}
	w.elect()
	w.reconcile()
	w.checkTrust()
}

func (w *world) healthy(m *machine, name string) bool {
	p := m.processes[name]
	switch {
	case p == nil || !p.running || p.wedged:
		return false
	case name == component.Etcd:
		return w.votes(m) && w.etcd.leader != nil
	case name == component.APIServer:
		return w.certified(m, name) && w.healthy(m, component.Etcd)
	}
	return true
}

// certified is for the processes that read a renewed certificate by themselves.
func (w *world) certified(m *machine, name string) bool {
	return w.now.Before(m.disk.Credentials[certificates[name]].NotAfter)
}

// serving says that some API server answers.
func (w *world) serving() bool {
	return slices.ContainsFunc(w.machines, func(m *machine) bool { return w.healthy(m, component.APIServer) })
}

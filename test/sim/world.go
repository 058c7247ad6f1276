// Package sim drives the real loop, planner and gate through seeded stories of edits,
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
	"reflect"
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
	// onlyOutages limits the faults to those of power and networks.
	onlyOutages bool
	// keptOff are the machines that the operator has promised to keep off.
	keptOff []*machine
	// oldEtcdIsOver says that a restore has ended, so that nothing may run with the data that it replaced.
	oldEtcdIsOver bool
	// starts counts the starts of processes.
	starts int
	// backups are those that are kept, the oldest first.
	backups []*backup
	// writes counts the users' writes, whatever has become of them.
	writes int
	// carriedOut has the type of each action that has succeeded, and of each condition that has come to hold.
	carriedOut map[reflect.Type]bool

	story []line
	// broken is the first promise that was not kept.
	broken error
}

func newWorld(seed uint64, renderings *Renderings) *world {
	return &world{
		rand: rand.New(rand.NewPCG(seed, 0)), //nolint:gosec // a story must repeat
		now:  time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), contents: map[string]*content{}, renderings: renderings,
		api: newAPI(), encryptedWith: map[string]bool{}, carriedOut: map[reflect.Type]bool{},
	}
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
	w.checkReplacedAreStopped()
}

func (w *world) healthy(m *machine, name string) bool {
	p := m.processes[name]
	switch {
	case p == nil || !p.running || p.wedged:
		return false
	case name == component.Etcd:
		return w.memberServes(m)
	case name == component.APIServer:
		return w.certified(m, name) && w.now.Sub(p.began) < loopbackLifetime && w.healthy(m, component.Etcd)
	}
	return true
}

// certified is for the processes that read a renewed certificate by themselves.
func (w *world) certified(m *machine, name string) bool {
	return w.now.Before(m.disk.Credentials[certificates[name]].NotAfter)
}

// serving says that some API server answers.
func (w *world) serving() bool {
	return slices.ContainsFunc(w.machines, w.servesAPI)
}

// servesAPI says that a machine's API server answers, and with the present data.
func (w *world) servesAPI(m *machine) bool {
	return w.healthy(m, component.APIServer) && !w.isReplaced(m)
}

// calm says that all machines are in the file and in good health, and that no work is left over.
func (w *world) calm() bool {
	return len(w.newestQueue().Entries) == 0 && !slices.ContainsFunc(w.machines, func(m *machine) bool { return w.complaint(m) != "" })
}

// complaint says what keeps a machine from being a healthy part of the cluster, or "".
func (w *world) complaint(m *machine) string {
	id, node := m.disk.Identity, w.api.nodes[m.name]
	switch {
	case !m.entry.listed || m.entry.maintenance || !m.reachable() || m.removal != notRemoved:
		return "it is left out"
	case id == nil || m.lostInventory || id.ControlPlane != m.entry.controlPlane || id.Address != m.address():
		return "it is not set up as the file has it"
	case m.transaction != nil:
		return "a restart is under way"
	case node == nil || !node.Ready || node.CordonedBySlipway:
		return "its Node is not Ready, or is cordoned"
	}
	for _, name := range processes {
		definition := m.files[definitions[name]]
		if wanted := id.ControlPlane || slices.Contains(units, name); wanted && (!w.healthy(m, name) || definition == nil || definition.poisonous) {
			return name + " is not healthy"
		}
	}
	return ""
}

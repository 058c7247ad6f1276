package sim

import (
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// fault makes something fail, most often where a restart is under way.
func (w *world) fault() {
	m := w.any(func(m *machine) bool { return m.transaction != nil })
	if m == nil || w.oneIn(2) {
		m = pick(w, w.machines...)
	}
	if w.oneIn(3) {
		m = w.any(func(other *machine) bool { return other.entry.controlPlane })
	}
	faults := []func(*machine){w.cutOff, w.cutOff, w.powerCut, w.powerCut, w.powerCycle}
	if !w.onlyOutages {
		faults = append(faults, w.reinstall, w.stopUnit, w.wedge, w.handEdit, w.blockPeerPort)
	}
	w.strike(pick(w, faults...), m)
}

// strike lets a fault happen, and excuses what follows from it.
func (w *world) strike(fault func(*machine), m *machine) {
	w.faults++
	fault(m)
	w.settle()
	w.checkServing(licence{outage: true})
}

func (w *world) disconnect(m *machine) {
	if r := w.run; r != nil && r.connected[m] {
		r.connected[m], r.cut = false, append(r.cut, m)
	}
}

func (w *world) cutOff(m *machine) {
	w.tell("! %s cannot be reached", m)
	m.cut = true
	w.disconnect(m)
}

func (w *world) powerCut(m *machine) {
	w.tell("! %s loses power", m)
	m.powerOff()
	w.disconnect(m)
}

func (w *world) powerCycle(m *machine) {
	w.powerCut(m)
	w.tell("! %s boots", m)
	m.boot()
}

// reinstall spares a host without which only a backup could bring the cluster back.
func (w *world) reinstall(m *machine) {
	if id := m.disk.Identity; id == nil || id.ControlPlane {
		intact := w.all(func(other *machine) bool {
			return other != m && other.data != nil && other.data.etcd == w.etcd && !other.data.removed && !other.data.learner && other.disk.Identity.Bootstrapped && !other.lostInventory
		})
		if w.run != nil || w.etcd == nil || 2*len(intact) <= w.etcd.voters() {
			return
		}
	}
	w.tell("! %s is reinstalled", m)
	m.wipe()
	w.disconnect(m)
}

func (w *world) stopUnit(m *machine) {
	name := pick(w, units...)
	if w.oneIn(6) {
		name = pick(w, component.Listener, component.Upkeep)
	}
	w.tell("! %s on %s is stopped", name, m)
	m.stop(name)
}

func (w *world) wedge(m *machine) {
	if m.runs(component.APIServer) {
		w.tell("! the API server on %s turns unready", m)
		m.processes[component.APIServer].wedged = true
	}
}

// handEdit adds a comment to a file, or deletes a manifest.
func (w *world) handEdit(m *machine) {
	path := pick(w, layout.KubeletConfig, balancerConfig, definitions[pick(w, processes...)], definitions[pick(w, pods...)])
	switch c := m.files[path]; {
	case c == nil:
	case w.oneIn(3) && slices.ContainsFunc(pods, func(name string) bool { return definitions[name] == path }):
		w.tell("! %s on %s is deleted", path, m)
		delete(m.files, path)
		for name, p := range m.processes {
			p.doomed = p.doomed || p.running && definitions[name] == path
		}
	default:
		w.tell("! %s on %s is edited", path, m)
		edited := *c
		edited.Digest, edited.edited, edited.found = state.Digest([]byte(c.Digest+"# edited")), true, false
		m.files[path] = &edited
	}
}

// blockPeerPort is a firewall on the hosts that are not in etcd yet.
func (w *world) blockPeerPort(*machine) {
	for _, m := range w.machines {
		if w.etcd != nil && m.data == nil && w.etcd.find(state.Member{Name: m.name, Address: m.address()}) == nil {
			w.tell("! the peer port of %s is blocked", m)
			m.blocked = true
		}
	}
}

// age lets certificates come due, or expire.
func (w *world) age() {
	days := pick(w, 300, 400)
	w.tell("! %d days pass", days)
	w.now = w.now.Add(time.Duration(days) * 24 * time.Hour)
	w.faults++
	w.settle()
	w.checkServing(licence{outage: true})
}

// heal repairs what Slipway cannot: power, networks and firewalls.
func (w *world) heal() {
	w.tell("! power and networks are back")
	for _, m := range w.machines {
		if m.cut, m.blocked, m.path = false, false, pathWorks; m.off && !slices.Contains(w.keptOff, m) {
			m.boot()
		}
	}
	w.faults++
	w.settle()
	w.checkServing(licence{outage: true})
}

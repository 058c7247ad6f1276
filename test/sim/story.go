package sim

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/catalog"
	"github.com/slipway-k8s/slipway/internal/plan/op/restart"
)

// upgradeOdds says that one story in so many changes versions.
const upgradeOdds = 8

// Play lives through the story of one seed. It returns the story, and the first
// promise that was broken in it.
func Play(seed uint64, renderings *Renderings) (story func() string, err error) {
	w := &world{
		rand: rand.New(rand.NewPCG(seed, 0)), //nolint:gosec // a story must repeat
		now:  time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), contents: map[string]*content{}, renderings: renderings,
		api: api{map[string]*state.Node{}, map[state.ObjectRef]json.RawMessage{}, map[string]string{}, map[string]*machine{}},
	}
	defer func() {
		if p := recover(); p != nil {
			story, err = w.told, fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	w.upgrades = w.oneIn(upgradeOdds)
	w.rotates, w.encryptedWith = seed%rotationOdds == 0, map[string]bool{}
	w.setUp()
	for range 1 + w.rand.IntN(3) {
		w.chapter()
	}
	w.converge()
	return w.told, w.broken
}

func (w *world) addMachine(controlPlane bool) {
	n := len(w.machines) + 1
	m := &machine{name: "n" + strconv.Itoa(n), addresses: []netip.Addr{netip.AddrFrom4([4]byte{192, 0, 2, byte(n)})}}
	m.entry = entry{listed: true, controlPlane: controlPlane, zone: pick(w, "", "a", "a", "b"), tier: pick(w, "", "gold")}
	m.wipe()
	w.machines = append(w.machines, m)
	w.tell("+ %s %+v", m, m.entry)
}

func (w *world) setUp() {
	w.file = file{tuned: map[string]int{}, count: 1 + w.rand.IntN(3), percent: pick(w, 0, 0, 25, 50), gate: w.oneIn(4)}
	w.tell("+ maxUnavailable %d or %d%%", w.file.count, w.file.percent)
	for range pick(w, 1, 1, 2, 3, 3, 3, 3, 5) {
		w.addMachine(true)
	}
	for range pick(w, 0, 0, 1, 1, 2, 2, 3, 4, w.rand.IntN(9)) {
		w.addMachine(false)
	}
	w.tell("> apply")
	c := &command{}
	if w.oneIn(8) {
		c = w.newCommand()
	}
	if w.perform(c) != nil {
		w.converge()
	}
}

func (w *world) newCommand() *command {
	return &command{options: catalog.Options{Allow: plan.Allow{Outage: w.oneIn(2)}}, killOdds: pick(w, 0, 0, 1, 1, 20), trouble: w.oneIn(3)}
}

// chapter is some edits and faults, and then one command.
func (w *world) chapter() {
	if w.oneIn(3) {
		w.heal()
	}
	if w.oneIn(25) {
		w.age()
	}
	for range pick(w, 0, 1, 1, 2, 3) {
		w.edit()
	}
	for range pick(w, 0, 0, 1, 1, 2) {
		w.fault()
	}
	// Upgrades are long, so few stories have them, and those have several.
	if w.upgrades && !w.oneIn(4) {
		w.file.release, w.file.hold = w.rand.IntN(len(releases)), w.oneIn(3)
		w.tell("+ kubernetes %s, hold: %v", releases[w.file.release], w.file.hold)
	}
	if w.rotates && !w.oneIn(3) {
		w.rotateKeys()
		return
	}
	c := w.newCommand()
	switch w.rand.IntN(8) {
	case 0:
		c.restart = &restart.Wish{Process: pick(w, processes...), Unhealthy: w.oneIn(4), Reissue: w.oneIn(4)}
		w.tell("> restart %+v, outage allowed: %v", *c.restart, c.options.Allow.Outage)
		_ = w.perform(c) // it may be refused or fail, as long as it keeps the promises
	case 1:
		_ = w.takeOut(c, pick(w, w.machines...))
	default:
		if c.options.Drain = w.oneIn(3); w.oneIn(8) {
			c.options.Selector = labels.SelectorFromSet(labels.Set{tierLabel: "gold"})
		} else if m := w.any(func(m *machine) bool { return m.removal == removalDone && m.entry.listed }); m != nil && w.oneIn(2) {
			c.options.Rejoin = []netip.Addr{m.address()}
		}
		w.tell("> apply, outage allowed: %v, drain: %v, selector: %v, rejoin: %v", c.options.Allow.Outage, c.options.Drain, c.options.Selector, c.options.Rejoin)
		_ = w.perform(c)
	}
	w.noteRemovals()
}

func (w *world) takeOut(c *command, m *machine) error {
	w.tell("> remove %s", m)
	c.remove = m
	err := w.perform(c)
	w.noteRemovals()
	if err == nil && m.disk.Identity == nil {
		m.removal = removalDone
	}
	return err
}

// noteRemovals is the operator reading which removals the hosts have on record.
func (w *world) noteRemovals() {
	var newest state.Membership
	for _, m := range w.machines {
		if r := m.disk.Membership; r != nil && r.Serial > newest.Serial {
			newest = *r
		}
	}
	for _, node := range newest.Nodes {
		if m := w.at(node.Address); node.Removed {
			m.removal = max(m.removal, removalBegun)
		} else {
			m.removal = notRemoved
		}
	}
}

func (w *world) edit() {
	f, m := &w.file, pick(w, w.machines...)
	before := m.entry
	switch w.rand.IntN(16) {
	case 0, 1, 2, 3:
		name := pick(w, tunable...)
		f.tuned[name] = (f.tuned[name] + 1) % 3
	case 4:
		f.poisoned = pick(w, tunable...)
	case 5:
		f.poisoned, f.secret = "", f.secret+1
	case 6:
		f.maxPods = pick(w, 0, 50, 200)
	case 7:
		f.staticCPUs = !f.staticCPUs
	case 8:
		m.entry.tier = pick(w, "", "gold", "silver")
	case 9, 10:
		w.addMachine(true)
	case 11:
		w.addMachine(false)
	case 12:
		m.entry.controlPlane = !m.entry.controlPlane
	case 13:
		m.addresses = append(m.addresses, netip.AddrFrom4([4]byte{198, 51, byte(len(m.addresses)), m.address().As4()[3]}))
	case 14:
		m.entry.listed = !m.entry.listed
	case 15:
		m.entry.maintenance = !m.entry.maintenance
	}
	if w.any(func(m *machine) bool {
		return m.entry.listed && m.entry.controlPlane && !m.entry.maintenance && m.removal == notRemoved
	}) == nil {
		m.entry = before // the file must keep a control plane
	}
	w.tell("+ %s; %s at %s %+v", fmt.Sprintf("%+v", *f), m, m.address(), m.entry)
}

// converge ends the faults, takes the mistakes out of the file, and does what an
// operator would. The cluster must then match the file, with nothing left to plan.
func (w *world) converge() {
	w.heal()
	w.settleVersion()
	w.file.poisoned = ""
	for _, m := range w.machines {
		m.entry.listed, m.entry.maintenance = true, false
	}
	w.tell("+ every node is listed, none is in maintenance, and no flag is poisonous")
	// A run may stop for a new approval, and a removal may need a repair first.
	rounds := 3
	if w.newestKeys().Rotation != nil {
		rounds++ // the operator's answer to it takes one
	}
	var err error
	for range rounds {
		c := &command{options: catalog.Options{Allow: plan.Allow{Outage: true}, Drain: true}}
		for _, m := range w.machines {
			// With no other left in the file, it is taken back.
			if m.removal != notRemoved && w.any(func(m *machine) bool { return m.entry.controlPlane && m.removal == notRemoved }) == nil {
				c.options.Rejoin = append(c.options.Rejoin, m.address())
			}
		}
		w.tell("> apply, outage allowed, drain, rejoin: %v", c.options.Rejoin)
		if err = w.perform(c); w.repairBeforeRetiring(err, c.options) {
			c = &command{options: c.options}
			err = w.perform(c)
		}
		w.noteRemovals()
		if begun := w.all(func(m *machine) bool { return m.removal == removalBegun }); len(begun) > 0 {
			for _, m := range begun {
				err = errors.Join(err, w.takeOut(&command{}, m), errors.New("no apply has followed the removal"))
			}
		}
		if err == nil {
			err = w.finishRotation()
		}
		if err == nil {
			w.checkNothingToPlan(c)
			return
		}
	}
	w.breach(ErrConvergence, "after %d rounds: %v", rounds, err)
}

// repairBeforeRetiring follows a refusal's advice to put off a change of role, and
// says whether there was any.
func (w *world) repairBeforeRetiring(refusal error, options catalog.Options) bool {
	named := w.all(func(m *machine) bool {
		return refusal != nil && strings.Contains(refusal.Error(), "Give "+m.name+" the role control-plane again")
	})
	if len(named) == 0 {
		return false
	}
	for _, m := range named {
		m.entry.controlPlane = true
	}
	w.tell("> apply, with %v in the control plane", named)
	_ = w.perform(&command{options: options}) // the next shows what is left
	for _, m := range named {
		m.entry.controlPlane = false
	}
	w.tell("> apply, with %v as workers", named)
	return true
}

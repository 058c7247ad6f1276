package sim

import (
	"errors"
	"fmt"
	"net/netip"
	"reflect"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/catalog"
	"github.com/slipway-k8s/slipway/internal/plan/op/restart"
)

// upgradeOdds says that one story in so many changes versions.
const upgradeOdds = 8

// A theme is what a story is about, besides the edits and faults that any story may have.
type theme struct {
	name string
	// tell takes the story from its first apply to where the operator puts everything in order.
	tell func(*world)
	// prepare, unless nil, edits the file before the first apply.
	prepare func(*file)
	// plain says that its stories change neither versions nor keys.
	plain bool
	// meetsAll says that a third of them do each.
	meetsAll bool
}

// themes are dealt to seeds in turn. Their number is prime, so that each also meets the seeds that rotate keys.
var themes = [23]theme{
	1:  {name: "queue", tell: (*world).queueStory},
	3:  {name: "serve", tell: (*world).serveStory},
	5:  {name: "restore", tell: (*world).restoreStory, plain: true},
	7:  {name: "defrag", tell: (*world).defragStory},
	9:  {name: "destroy", tell: (*world).destroyStory, plain: true},
	11: {name: "addons", tell: (*world).addonStory, prepare: withAddon},
	13: {name: "kubeadm", tell: (*world).kubeadmStory, prepare: withEndpoint, plain: true},
	15: {name: "records", tell: (*world).recordStory},
	16: {name: "dns", tell: (*world).dnsCacheStory, prepare: withDNSCache, plain: true},
	17: {name: "queue", tell: (*world).queueStory},
	18: {name: "pools", tell: (*world).poolStory, plain: true},
	19: {name: "workloads", tell: (*world).workloadStory},
	20: {name: "upkeep", tell: (*world).upkeepStory, meetsAll: true},
	21: {name: "pools", tell: (*world).poolStory, prepare: withPools, plain: true},
	22: {name: "upkeep", tell: (*world).upkeepStory, meetsAll: true},
}

func themeOf(seed uint64) theme {
	if t := themes[seed%uint64(len(themes))]; t.tell != nil {
		return t
	}
	return theme{name: "edits", tell: (*world).editStory}
}

// Story is what has happened in one seed.
type Story struct {
	// Text tells it.
	Text func() string
	// CarriedOut has the type of each action that has succeeded, and of each condition that has come to hold.
	CarriedOut map[reflect.Type]bool
}

// Play lives through the story of one seed. It returns the story, and the first
// promise that was broken in it.
func Play(seed uint64, renderings *Renderings) (story Story, err error) {
	w := newWorld(seed, renderings)
	story = Story{w.told, w.carriedOut}
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	theme := themeOf(seed)
	w.upgrades, w.rotates = w.oneIn(upgradeOdds) && !theme.plain, seed%rotationOdds == 0 && !theme.plain
	if theme.meetsAll {
		w.upgrades, w.rotates = w.oneIn(3), w.oneIn(3)
	}
	w.install(theme)
	theme.tell(w)
	w.converge()
	return story, w.broken
}

func (w *world) editStory() {
	for range 1 + w.rand.IntN(3) {
		w.chapter()
	}
}

// withDNSCache chooses the first release that can have one.
func withDNSCache(f *file) {
	f.release = slices.IndexFunc(releases, func(v release.Version) bool { return v.Minor >= networking.FirstNodeCacheMinor })
}

// dnsCacheStory turns the cache off and on again, among other edits and faults.
func (w *world) dnsCacheStory() {
	for range 1 + w.rand.IntN(2) {
		w.file.uncached = !w.file.uncached
		w.tell("+ dns.nodeCache: %v", !w.file.uncached)
		w.chapter()
	}
}

// maybeChapter has an ordinary chapter in one story of so many.
func (w *world) maybeChapter(odds int) {
	if w.oneIn(odds) {
		w.chapter()
	}
}

// maybeFault has a fault in one story of so many.
func (w *world) maybeFault(odds int) {
	if w.oneIn(odds) {
		w.fault()
	}
}

func (w *world) addMachine(controlPlane bool) {
	n := len(w.machines) + 1
	m := &machine{name: "n" + strconv.Itoa(n), addresses: []netip.Addr{netip.AddrFrom4([4]byte{192, 0, 2, byte(n)})}}
	m.entry = entry{listed: true, controlPlane: controlPlane, zone: pick(w, "", "a", "a", "b"), tier: pick(w, "", "gold")}
	m.wipe()
	w.machines = append(w.machines, m)
	w.tell("+ %s %+v", m, m.entry)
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
	m.lingers = false
	w.noteRemovals()
	if err == nil && m.disk.Identity == nil {
		m.removal = removalDone
	}
	return err
}

// noteRemovals is the operator reading which removals the hosts have on record.
func (w *world) noteRemovals() {
	for _, node := range w.newestMembership().Nodes {
		if m := w.at(node.Address); node.Removed {
			m.removal = max(m.removal, removalBegun)
		} else {
			m.removal = notRemoved
		}
	}
}

func (w *world) newestMembership() (newest state.Membership) {
	for _, m := range w.machines {
		if r := m.disk.Membership; r != nil && r.Serial > newest.Serial && !w.isOfOlderGeneration(m) {
			newest = *r
		}
	}
	return newest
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
		f.maxPods, f.uncached = pick(w, 0, 50, 200), !f.uncached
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

// correctFile takes the mistakes out of the file.
func (w *world) correctFile() {
	w.file.poisoned = ""
	w.file.correctAddons()
	for _, m := range w.machines {
		m.entry.listed, m.entry.maintenance = true, false
	}
	w.tell("+ every node is listed, none is in maintenance, and nothing in the file is broken")
}

// converge ends the faults, takes the mistakes out of the file, and does what an
// operator would. The cluster must then match the file, with nothing left to plan.
func (w *world) converge() {
	w.heal()
	w.settleVersion()
	w.correctFile()
	// A run may stop for a new approval, and a removal may need a repair first.
	rounds := 3
	if w.newestKeys().Rotation != nil {
		rounds++ // the operator's answer to it takes one
	}
	if w.etcd != nil && w.etcd.alarmed || len(w.newestQueue().Entries) > 0 || w.any(hasLostInventory) != nil {
		rounds++ // so does that to each of these
	}
	var err error
	for range rounds {
		w.emptyQueue()
		w.makeSpace()
		w.putInventoriesBack(err)
		if err != nil && strings.Contains(err.Error(), "set the versions back and apply") {
			w.applyRecordedRelease()
		}
		if err != nil && strings.Contains(err.Error(), "set security.encryptSecrets back and apply") {
			w.applyRecordedEncryption()
		}
		c := &command{options: permissive()}
		for _, m := range w.machines {
			// It is taken back if no other is left in the file, or if a round has brought no other into etcd.
			stillAlone := err != nil && w.isOnlyVoter(m)
			if m.removal != notRemoved && (w.any(staysInControlPlane) == nil || stillAlone) {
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

func staysInControlPlane(m *machine) bool { return m.entry.controlPlane && m.removal == notRemoved }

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

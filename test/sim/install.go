package sim

import (
	"fmt"
	"maps"
	"slices"
)

// commonClusters is how many different clusters the stories begin with whose first apply goes well.
const commonClusters = 64

// install gives the story its cluster. A first apply costs a third of a story, so only those with kills and faults have their own.
func (w *world) install(theme theme) {
	if w.oneIn(12) {
		w.setUp(theme.prepare, (*world).newCommand)
		return
	}
	seed, variant := w.rand.Uint64N(commonClusters), ""
	if theme.prepare != nil {
		variant = theme.name
	}
	w.become(w.renderings.clusters.Get(fmt.Append(nil, seed, w.rotates, variant), func() *world {
		common := newWorld(seed, w.renderings)
		common.rotates = w.rotates
		common.setUp(theme.prepare, func(*world) *command { return &command{} })
		return common
	}))
	w.tell("+ the cluster is the common one number %d", seed)
}

func (w *world) setUp(prepare func(*file), firstApply func(*world) *command) {
	w.file = file{tuned: map[string]int{}, count: 1 + w.rand.IntN(3), percent: pick(w, 0, 0, 25, 50), gate: w.oneIn(4)}
	if prepare != nil {
		prepare(&w.file)
	}
	w.tell("+ maxUnavailable %d or %d%%", w.file.count, w.file.percent)
	for range pick(w, 1, 1, 2, 3, 3, 3, 3, 5) {
		w.addMachine(true)
	}
	for range pick(w, 0, 0, 1, 1, 2, 2, 3, 4, w.rand.IntN(9)) {
		w.addMachine(false)
	}
	if w.file.pooled {
		w.offerSpares()
	}
	w.tell("> apply")
	if w.perform(firstApply(w)) != nil {
		w.converge()
	}
}

// become makes the world a copy of one in which no command is at work. It keeps its own chance, and what it is about.
func (w *world) become(common *world) {
	own := *w
	*w = *common
	w.rand, w.upgrades, w.carriedOut = own.rand, own.upgrades, own.carriedOut
	maps.Copy(w.carriedOut, common.carriedOut)
	w.story, w.contents, w.encryptedWith = slices.Clone(w.story), maps.Clone(w.contents), maps.Clone(w.encryptedWith)
	w.file.tuned, w.api, w.machines = maps.Clone(w.file.tuned), w.api.clone(), slices.Clone(w.machines)
	if w.etcd != nil {
		w.etcd = w.etcd.clone()
	}
	for i, m := range w.machines {
		w.machines[i] = m.clone(w.etcd)
	}
	for name, m := range w.api.leaders {
		if m != nil {
			w.api.leaders[name] = w.at(m.address())
		}
	}
}

func (e etcd) clone() *etcd {
	e.members = slices.Clone(e.members)
	for i, m := range e.members {
		e.members[i] = new(*m)
		if e.members[i].etcd = &e; e.leader == m {
			e.leader = e.members[i]
		}
	}
	return &e
}

// clone returns a copy whose data is that of its member in the given etcd.
func (m machine) clone(e *etcd) *machine {
	m.addresses, m.disk, m.files, m.processes = slices.Clone(m.addresses), m.disk.Clone(), maps.Clone(m.files), maps.Clone(m.processes)
	for name, p := range m.processes {
		m.processes[name] = new(*p)
	}
	if m.data != nil {
		m.data = e.find(m.data.Member)
	}
	return &m
}

package sim

import (
	"cmp"
	"errors"
	"net/netip"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

// etcd is an etcd cluster. There is only one, unless a restore has replaced it.
type etcd struct {
	// founding is the token and the members that it was made with.
	founding string
	members  []*member
	// leader is nil without a quorum.
	leader *member
	lastID uint64
	// history is how many bytes its old revisions take, and excess how much more than usual its live data does.
	history, excess int64
	// alarmed says that a NOSPACE alarm stops all writes.
	alarmed bool
}

type member struct {
	id uint64
	// Name is empty until it has started.
	state.Member
	etcd             *etcd
	learner, removed bool
	// size is that of its database, and paused says that it is being defragmented.
	size   int64
	paused bool
}

func (e *etcd) add(addr netip.Addr, learner bool) {
	e.lastID++
	e.members = append(e.members, &member{id: e.lastID, Member: state.Member{Address: addr}, etcd: e, learner: learner, size: e.inUse()})
}

// find goes by address for a member that has no name yet.
func (e *etcd) find(want state.Member) *member {
	for _, m := range e.members {
		if m.Name != "" && m.Name == want.Name || m.Name == "" && m.Address == want.Address {
			return m
		}
	}
	return nil
}

func (e *etcd) voters() int {
	n := 0
	for _, m := range e.members {
		if !m.learner {
			n++
		}
	}
	return n
}

func peerAddress(url string) netip.Addr {
	return netip.MustParseAddrPort(strings.TrimPrefix(url, "https://")).Addr()
}

// startMember says whether etcd stays up when it is started from a manifest.
func (w *world) startMember(m *machine, manifest *content) bool {
	if m.data != nil {
		return !m.data.removed
	}
	peers := manifest.after("--initial-cluster=")
	if manifest.after("--initial-cluster-state=") == "new" {
		founding := manifest.after("--initial-cluster-token=") + " " + peers
		if w.etcd == nil {
			w.etcd = &etcd{founding: founding}
			for peer := range strings.SplitSeq(peers, ",") {
				_, url, _ := strings.Cut(peer, "=")
				w.etcd.add(peerAddress(url), false)
			}
		}
		if w.etcd.founding != founding {
			w.breach(ErrOneCluster, "%s founds the etcd %q beside %q", m, founding, w.etcd.founding)
		}
	} else if w.etcd == nil || w.etcd.leader == nil || strings.Count(peers, "=") != len(w.etcd.members) {
		return false // it checks its list of peers against the cluster's
	}
	self := w.etcd.find(state.Member{Name: m.name, Address: peerAddress(manifest.after("--listen-peer-urls="))})
	switch {
	case self == nil:
		return false
	case self.Name != "":
		w.breach(ErrEtcdData, "%s starts with an empty folder", m)
		return false
	}
	self.Name, m.data = m.name, self
	return true
}

// takesPart says that a machine's etcd runs as a member and can talk to its peers.
func (w *world) takesPart(m *machine) bool {
	return m.data != nil && !m.data.removed && m.runs(component.Etcd) && w.certified(m, component.Etcd)
}

func (w *world) isOnlyVoter(m *machine) bool {
	return m.data != nil && !w.isReplaced(m) && !m.data.removed && !m.data.learner && w.etcd.voters() == 1
}

// votes says that a machine's member counts toward the quorum of the present etcd.
func (w *world) votes(m *machine) bool { return w.votesIn(w.etcd, m) }

func (w *world) votesIn(e *etcd, m *machine) bool {
	return w.takesPart(m) && m.data.etcd == e && !m.data.learner && !m.data.paused
}

// memberServes is also true of a member that a restore has replaced, for as long as enough of its peers run.
func (w *world) memberServes(m *machine) bool {
	if !w.isReplaced(m) {
		return w.votes(m) && w.etcd.leader != nil
	}
	peer := func(other *machine) bool { return w.votesIn(m.data.etcd, other) }
	return peer(m) && 2*len(w.all(peer)) > m.data.etcd.voters()
}

// answersPeers says that a connection to the peer port at an address succeeds.
func (w *world) answersPeers(addr netip.Addr) bool {
	m := w.at(addr)
	return m != nil && !m.blocked && m.runs(component.Etcd) && peerAddress(m.processes[component.Etcd].definition.after("--listen-peer-urls=")) == addr
}

func (w *world) elect() {
	if w.etcd == nil {
		return
	}
	var up []*member
	for _, m := range w.machines {
		if w.votes(m) {
			up = append(up, m.data)
		}
	}
	if 2*len(up) <= w.etcd.voters() {
		w.etcd.leader = nil
	} else if !slices.Contains(up, w.etcd.leader) {
		w.etcd.leader = pick(w, up...)
	}
}

func (e *etcd) observe() *state.Etcd {
	seen := &state.Etcd{}
	if e.alarmed {
		seen.Alarms = []state.Alarm{{Member: e.members[0].id, Kind: state.NoSpace}}
	}
	for _, m := range e.members {
		seen.Members = append(seen.Members, state.EtcdMember{Member: m.Member, ID: m.id, Learner: m.learner, Leader: m == e.leader})
	}
	slices.SortStableFunc(seen.Members, func(a, b state.EtcdMember) int { return cmp.Compare(a.Name, b.Name) })
	return seen
}

func (r *run) handOver(t *task, a action.HandOver) error {
	from, to := r.etcd.find(state.Member{Name: a.From}), r.etcd.find(state.Member{Name: a.To})
	if from == nil || to == nil || from != r.etcd.leader || !r.connected[t.host] {
		return nil
	}
	if heir := r.at(to.Address); heir.data != to || !r.votes(heir) {
		return errNotYet
	}
	r.etcd.leader = to
	return nil
}

func (r *run) addLearner(a action.AddLearner) error {
	if r.etcd.find(a.Member) != nil {
		return nil
	}
	if len(r.all(r.votes)) < len(r.etcd.members) {
		return errNotYet // etcd takes one learner, and only while all voters are up
	}
	r.etcd.add(a.Member.Address, true)
	return nil
}

func (e *etcd) move(to state.Member) error {
	m := e.find(to)
	if m == nil {
		return errNoMember
	}
	m.Address = to.Address
	return nil
}

func (m *machine) checkEtcdStopped() error {
	hidden := m.processes[component.Containerd] != nil && !m.runs(component.Containerd)
	if m.data != nil && (hidden || m.runs(component.Etcd) || m.files[definitions[component.Etcd]] != nil) {
		return errors.New("etcd's data stays, since etcd may be running")
	}
	return nil
}

func (r *run) resetEtcd(m *machine) error {
	if err := m.checkEtcdStopped(); err != nil {
		return err
	}
	r.checkDataMayGo(m)
	m.data = nil
	return nil
}

func (w *world) takeSnapshot(m *machine, name string) error {
	if !w.healthy(m, component.Etcd) {
		return errors.New("etcd does not serve")
	}
	if state.IsScheduled(name) {
		m.disk.Scheduled = append(slices.Clip(m.disk.Scheduled), state.ScheduledSnapshot{Snapshot: state.Snapshot{Name: name}, Taken: w.now, Size: usualData})
	} else {
		m.disk.Snapshots[name] = w.now
	}
	return nil
}

var errNoMember = errors.New("no such member")

func (r *run) promote(t *task, a action.Promote) error {
	m := r.etcd.find(a.Member)
	switch {
	case m == nil:
		return errNoMember
	case !r.takesPart(t.host), len(a.Peers) > 0 && !r.answersPeers(a.Member.Address):
		return errNotYet
	case m.learner && t.host.blocked:
		r.breach(ErrQuorum, "%s gets a vote, and no peer can connect to it", t.host)
	}
	m.learner = false
	r.settle()
	return r.awaitHealthy(t.host, component.Etcd, a.Goal)
}

func (r *run) removeMember(t *task, a action.RemoveMember) error {
	m := r.etcd.find(a.Member)
	switch {
	case len(a.SilentTo) > 0 && r.answersPeers(a.Member.Address):
		return errors.New("something still answers as etcd")
	case m == nil:
		return nil
	case a.LearnerOnly && !m.learner:
		return errors.New("the member has become a voter")
	case !m.learner:
		r.checkVoterMayGo(t, m)
	}
	if m.removed = true; r.remove != nil {
		r.remove.lingers = true
	}
	r.etcd.members = slices.DeleteFunc(r.etcd.members, func(other *member) bool { return other == m })
	return nil
}

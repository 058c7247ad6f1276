package sim

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/catalog"
	"github.com/slipway-k8s/slipway/internal/plan/op/backups"
	"github.com/slipway-k8s/slipway/internal/plan/op/restore"
	"github.com/slipway-k8s/slipway/internal/plan/planner"
)

// The promises of backups and restores.
var (
	ErrReplaced = errors.New("a control plane that was replaced never serves again")
	ErrData     = errors.New("a restore gives the backup's data, and a recovery the survivor's")
)

// backup is an archive on the workstation.
type backup struct {
	name       string
	taken      time.Time
	data       api
	identity   state.Identity
	applied    *state.Applied
	membership *state.Membership
	upgrade    *state.Upgrade
}

// stagedData is a one-member etcd that has never run.
type stagedData struct {
	source, token string
	member        state.Member
	data          api
}

// restoreStory takes backups, goes on for a while, and then needs its data back.
func (w *world) restoreStory() {
	w.backUp(&command{})
	w.maybeChapter(2)
	if w.oneIn(2) {
		w.backUp(w.newCommand())
	}
	w.heal()
	w.correctFile()
	if w.any(staysInControlPlane) == nil {
		w.converge() // A removal has begun on the last host that could take the data, so it is taken back.
	}
	w.write()
	if len(w.backups) == 0 || w.etcd == nil {
		return
	}
	c := w.newCommand()
	c.source = pick(w, w.backups...)
	voters := w.all(func(m *machine) bool { return m.data != nil && !m.data.removed && !m.data.learner })
	survivor := w.any(func(m *machine) bool {
		return slices.Contains(voters, m) && m.entry.controlPlane && m.removal == notRemoved
	})
	switch kind := w.rand.IntN(4); {
	case kind == 0 || survivor == nil: // The cluster runs, and its data is not wanted.
	case kind == 1:
		for _, m := range w.all(func(m *machine) bool { return m.disk.Identity != nil && m.disk.Identity.ControlPlane }) {
			w.strike(w.loseDisk, m)
		}
	default:
		for _, m := range voters {
			if m != survivor && (w.etcd.leader != nil || w.oneIn(2)) {
				w.strike(w.powerCut, m)
				w.keptOff = append(w.keptOff, m)
			}
		}
		if kind == 2 && w.keptOff != nil && w.etcd.leader == nil {
			c.source = nil
		}
	}
	w.bringBack(c, survivor)
	w.bringLostHostsBack()
	w.maybeChapter(3)
}

// write is the users changing their data.
func (w *world) write() {
	if w.serving() {
		w.writes++
		w.api.writes = w.writes
	}
}

func (w *world) loseDisk(m *machine) {
	w.tell("! %s loses its disk", m)
	m.wipe()
}

func (w *world) backUp(c *command) {
	w.write()
	request := backups.Request{To: "backups/", Keep: pick(w, 0, 1, 2)}
	w.tell("> backup, keeping %d", request.Keep)
	c.errand = &errand{
		contacts:      isControlPlane,
		votingWorkers: true,
		settle:        func(*run) planner.Operation { return catalog.ForBackup(request) },
		check: func(r *run) {
			switch n := len(w.backups); {
			case n == 0 || w.backups[n-1].data.writes != w.api.writes:
				w.breach(ErrTruth, "no backup has the present data")
			case request.Keep > 0 && n > request.Keep && r.through(component.APIServer):
				w.breach(ErrTruth, "%d backups are kept", n)
			}
		},
	}
	_ = w.perform(c) // It may be refused or fail, as long as it keeps the promises.
}

func (r *run) archive(m *machine, a action.Archive) error {
	if !r.healthy(m, component.Etcd) {
		return errors.New("etcd does not serve")
	}
	if r.isReplaced(m) {
		r.breach(ErrData, "the backup is taken on %s, which was replaced", m)
	}
	r.backups = append(r.backups, &backup{
		name: "backup " + strconv.Itoa(len(r.story)), taken: r.now, data: r.api.clone(),
		identity: *m.disk.Identity, applied: m.disk.Applied, membership: a.Membership, upgrade: a.Upgrade,
	})
	return nil
}

var lostFlag = regexp.MustCompile(`confirm it: --lost (\S+)`)

// bringBack is a restore or, for a command without a source, a recovery from the survivor. The operator
// repeats it until it has ended, follows the advice of refusals, and has no more trouble after the first try.
func (w *world) bringBack(c *command, survivor *machine) {
	old, want := w.etcd, w.api.writes
	request := restore.Request{}
	if b := c.source; b != nil {
		request.Source, request.Saved, want = b.name, restore.SavedBackup(b.identity, b.taken, b.applied, b.membership, b.upgrade), b.data.writes
	} else {
		request.Source, request.Host = "the member on "+survivor.name, survivor.address()
	}
	for _, m := range w.keptOff {
		request.Lost = append(request.Lost, m.name)
	}
	c.errand = &errand{
		settle: func(r *run) planner.Operation {
			request.Token = "token " + strconv.Itoa(len(w.story))
			return catalog.ForRestore(request.Settle(r.goal, r.state), r.options)
		},
		check: (*run).checkRestored,
	}
	w.onlyOutages = true
	defer func() { w.onlyOutages = false }()
	var err error
	for range 4 {
		w.tell("> restore from %s, lost: %v, outage allowed: %v", request.Source, request.Lost, c.options.Allow.Outage)
		err = w.perform(c)
		if w.etcd != old && w.any(hasOpenRestore) == nil {
			break
		}
		if err == nil {
			w.breach(ErrTruth, "the restore has not ended")
			return
		}
		if advice := lostFlag.FindStringSubmatch(err.Error()); advice != nil && !c.trouble {
			request.Lost = strings.Split(advice[1], ",")
		}
		request.Lost = slices.DeleteFunc(request.Lost, func(name string) bool {
			return strings.Contains(err.Error(), name+" is named as lost, and answers")
		})
		// A lost host that came back, and has joined the new etcd, is switched on like any of its members.
		hasJoined := func(m *machine) bool {
			return w.etcd != old && m.data != nil && m.data.etcd == w.etcd && !m.data.removed
		}
		w.keptOff = slices.DeleteFunc(w.keptOff, hasJoined)
		c.trouble, c.options = false, permissive()
		w.heal()
	}
	switch {
	case w.etcd == old || w.any(hasOpenRestore) != nil:
		w.breach(ErrConvergence, "the restore does not end: %v", err)
	case w.api.writes != want:
		w.breach(ErrData, "the cluster has write %d, and should have %d", w.api.writes, want)
	}
	w.noteRemovals()
	for _, m := range w.machines {
		if m.removal == removalDone && w.api.nodes[m.name] != nil {
			m.removal = removalBegun // The data has its Node again, so the operator removes it again.
		}
	}
}

func hasOpenRestore(m *machine) bool { return m.disk.Identity != nil && m.disk.Identity.Origin != nil }

func (r *run) checkRestored() {
	r.checkDone()
	for _, m := range r.contacted {
		if r.connected[m] && r.isReplaced(m) {
			r.breach(ErrReplaced, "%s still has the old data in etcd's folder", m)
		}
	}
}

// bringLostHostsBack turns them on, although they were said to be lost. One that could not learn of the restore is reinstalled first.
func (w *world) bringLostHostsBack() {
	lost := w.keptOff
	w.heal()
	for _, m := range lost {
		if !slices.ContainsFunc(w.knownTo(m), func(other *machine) bool { return !w.isOfOlderGeneration(other) }) {
			w.strike(w.loseDisk, m)
		}
	}
	w.keptOff = nil
	w.heal()
	w.oldEtcdIsOver = true
	w.checkReplacedAreStopped()
}

func (r *run) stageRestore(m *machine, a action.StageRestore) error {
	staged := &stagedData{source: a.Source, token: a.Token, member: state.Member{Name: a.Name, Address: peerAddress(a.PeerURL)}}
	switch {
	case a.Snapshot != "":
		r.breach(ErrModel, "a restore from the snapshot %s", a.Snapshot)
	case !a.Own:
		staged.data = r.source.data
	case m.data == nil:
		return errors.New("the host has no database")
	case m.checkEtcdStopped() != nil:
		return m.checkEtcdStopped()
	case r.isReplaced(m):
		r.breach(ErrReplaced, "%s is recovered from", m)
	default:
		staged.data = r.api.clone()
	}
	m.staged = staged
	return nil
}

func (r *run) setAside(m *machine, dropRecords bool) error {
	if err := m.checkEtcdStopped(); err != nil {
		return err
	}
	if m.staged == nil {
		r.checkDataMayGo(m)
	}
	if m.data = nil; dropRecords {
		m.disk.Applied, m.disk.Membership, m.disk.Upgrade = nil, nil, nil
	}
	return nil
}

// placeRestored is the moment at which the new etcd becomes the cluster's.
func (w *world) placeRestored(m *machine, source string) error {
	staged := m.staged
	if staged == nil || staged.source != source || m.data != nil {
		return errors.New("the staged data cannot be put in place")
	}
	w.etcd, w.api = &etcd{founding: staged.token}, staged.data.clone()
	w.etcd.add(staged.member.Address, false)
	w.etcd.members[0].Name = staged.member.Name
	m.data, m.staged = w.etcd.members[0], nil
	for _, other := range w.machines {
		other.heard = time.Time{}
	}
	return nil
}

func (w *world) awaitHeartbeats(a action.AwaitHeartbeats) error {
	silent := func(m *machine) bool { return slices.Contains(a.Nodes, m.name) && !m.heard.After(a.Since) }
	if slices.ContainsFunc(w.machines, silent) {
		return errNotYet
	}
	return nil
}

// isReplaced says that a machine has the data of an etcd that a restore has replaced.
func (w *world) isReplaced(m *machine) bool { return m.data != nil && m.data.etcd != w.etcd }

func (w *world) generation() (newest int) {
	for _, m := range w.machines {
		if id := m.disk.Identity; id != nil {
			newest = max(newest, id.Generation)
		}
	}
	return newest
}

func (w *world) isOfOlderGeneration(m *machine) bool {
	return m.disk.Identity != nil && m.disk.Identity.Generation < w.generation()
}

// knownTo returns the machines that a machine has on record, and whose kubelets answer.
func (w *world) knownTo(m *machine) []*machine {
	var known []state.Member
	if id := m.disk.Identity; id != nil {
		known = slices.Concat(id.InitialMembers, id.Joined)
	}
	for _, node := range cmp.Or(m.disk.Membership, &state.Membership{}).Nodes {
		known = append(known, node.Member)
	}
	return w.all(func(other *machine) bool {
		return other != m && other.runs(component.Kubelet) && slices.ContainsFunc(known, func(k state.Member) bool { return w.at(k.Address) == other })
	})
}

// fence is the agent stopping its own control plane, once some kubelet's certificate has shown it a newer generation.
func (w *world) fence(m *machine) {
	if !w.isOfOlderGeneration(m) || !m.disk.Identity.ControlPlane {
		return
	}
	own := m.disk.Identity.Generation
	for _, other := range w.knownTo(m) {
		if shown := other.processes[component.Kubelet].generation; shown > own && m.disk.Superseded <= own {
			m.disk.Superseded = shown
		}
	}
	if m.disk.Superseded > own {
		for _, name := range pods {
			m.stop(name)
			delete(m.files, definitions[name])
		}
	}
}

// checkReplacedAreStopped allows the old control plane to run only until the restore has ended, and only while the new does not serve.
func (w *world) checkReplacedAreStopped() {
	for _, m := range w.machines {
		switch {
		case !w.isReplaced(m):
		case w.oldEtcdIsOver && (m.runs(component.Etcd) || m.runs(component.APIServer)):
			w.breach(ErrReplaced, "%s runs with the old data", m)
		case w.run != nil && w.run.faults == w.run.firstFaults && w.healthy(m, component.APIServer) && w.serving():
			w.breach(ErrReplaced, "%s serves the old data beside the new", m)
		}
	}
}

package sim

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/op/reboot"
)

// The records of a host, by their paths.
const (
	inventoryRecord  = layout.Records + "/host.json"
	appliedRecord    = layout.Records + "/applied.json"
	membershipRecord = layout.Records + "/roster.json"
	upgradeRecord    = layout.Records + "/course.json"
	queueRecord      = layout.Records + "/queue.json"
)

// ErrNoTouch is the promise of a repair of records.
var ErrNoTouch = errors.New("a lost record is made anew, and nothing restarts for it")

// recordStory damages and loses records, in a healthy cluster or among other faults.
func (w *world) recordStory() {
	untouched := !w.oneIn(3)
	if !untouched {
		w.chapter()
	}
	calm := w.calm()
	if w.oneIn(2) {
		w.queueForLater()
	}
	for range 1 + w.rand.IntN(3) {
		w.strike(pick(w, w.damageRecord, w.damageRecord, w.loseInventory), pick(w, w.machines...))
	}
	if w.oneIn(4) {
		w.chapter()
		return
	}
	c, starts, faults := w.newCommand(), w.starts, w.faults
	w.tell("> apply, outage allowed: %v", c.options.Allow.Outage)
	err := w.perform(c)
	if w.noteRemovals(); !untouched || !calm || c.trouble || w.faults != faults {
		return
	}
	if err != nil || w.starts != starts {
		w.breach(ErrNoTouch, "%d processes have started, and the result is %v", w.starts-starts, err)
	}
	for _, m := range w.machines {
		disk := m.disk
		lacksOne := disk.Applied == nil || disk.Membership == nil || disk.Upgrade == nil || disk.Queue == nil && w.newestQueue().Serial > 0
		if m.lostInventory || len(disk.Damaged) > 0 || m.entry.controlPlane && lacksOne {
			w.breach(ErrTruth, "%s lacks a record", m)
		}
	}
}

// queueForLater is a reboot with --no-wait, which gives the hosts a queue to lose.
func (w *world) queueForLater() {
	wish := reboot.Wish{Entry: state.QueueEntry{Kind: state.Reboot, Who: "operator", AllowOutage: true}, Nodes: []string{pick(w, w.machines...).name}}
	w.tell("> reboot %v --no-wait", wish.Nodes)
	_ = w.perform(&command{errand: &errand{work: func(r *run) error { return r.queueAndWork(wish, new(int)) }}}) // It takes no turn.
}

// damageRecord makes one record unreadable, or deletes it. It spares the only copy of a removal or of an upgrade, which nothing could make anew.
func (w *world) damageRecord(m *machine) {
	disk := m.disk
	if disk.Identity == nil {
		return
	}
	hasCopy := func(same func(*state.Host) bool) bool {
		return slices.ContainsFunc(w.machines, func(other *machine) bool { return other != m && other.data != nil && same(other.disk) })
	}
	path := pick(w, inventoryRecord, appliedRecord, membershipRecord, upgradeRecord, queueRecord)
	switch {
	case path == appliedRecord && disk.Applied != nil:
		disk.Applied = nil
	case path == queueRecord && disk.Queue != nil:
		disk.Queue = nil
	case path == membershipRecord && disk.Membership != nil && (w.calm() || hasCopy(func(h *state.Host) bool { return reflect.DeepEqual(h.Membership, disk.Membership) })):
		disk.Membership = nil
	case path == upgradeRecord && disk.Upgrade != nil && (!w.upgrades || hasCopy(func(h *state.Host) bool { return reflect.DeepEqual(h.Upgrade, disk.Upgrade) })):
		disk.Upgrade = nil
	default:
		path = inventoryRecord // The agent reads its copy instead.
	}
	if path != inventoryRecord && w.oneIn(3) {
		w.tell("! %s on %s is deleted", path, m)
		return
	}
	w.tell("! %s on %s is damaged", path, m)
	m.rewrote(path)
	disk.Damaged = append(disk.Damaged, path)
}

// rewrote notes that a record can be read again.
func (m *machine) rewrote(path string) {
	m.disk.Damaged = slices.DeleteFunc(slices.Clone(m.disk.Damaged), func(other string) bool { return other == path })
}

// loseInventory deletes both of its files. It spares the last host that could vouch for the others.
func (w *world) loseInventory(m *machine) {
	vouches := func(other *machine) bool {
		return other != m && !other.lostInventory && other.disk.HoldsKeys() && other.disk.Identity.Bootstrapped
	}
	if m.disk.Identity != nil && m.files[definitions[component.Balancer]] != nil && m.transaction == nil && slices.ContainsFunc(w.machines, vouches) {
		w.tell("! %s loses host.json and its copy", m)
		m.lostInventory = true
	}
}

func hasLostInventory(m *machine) bool { return m.lostInventory }

// putInventoriesBack follows the advice for a host whose inventory cannot be rebuilt.
func (w *world) putInventoriesBack(refusal error) {
	if refusal == nil || !strings.Contains(refusal.Error(), "put either file back") && !strings.Contains(refusal.Error(), "put host.json back") {
		return
	}
	w.tell("+ the lost inventories are put back")
	for _, m := range w.machines {
		m.lostInventory = false
	}
}

// isFoundByPath says that the agent knows a file without an inventory.
func (m *machine) isFoundByPath(path string) bool {
	return path == layout.KubeletConfig || path == layout.KubeletKubeconfig || slices.Contains(slices.Collect(maps.Values(definitions)), path)
}

// forgetInventory drops all that only the inventory knew. The files that a new one has are taken as they are.
func (m *machine) forgetInventory(listed func(path string) bool) {
	for path, c := range m.files {
		again := *c
		again.found, again.unlisted = true, !listed(path)
		m.files[path] = &again
	}
	clear(m.disk.Dirs)
	clear(m.disk.Owners)
	clear(m.disk.Imported)
	for _, p := range m.processes {
		p.request, p.outdated = state.Request{}, false
	}
}

// remainingFacts is the answer of an agent that has only the host's files to go by.
func (w *world) remainingFacts(m *machine) *state.Host {
	h, id := w.inventoryFacts(m), m.disk.Identity
	h.Identity, h.Superseded = nil, 0
	h.Remains = &state.Remains{Node: strings.TrimPrefix(h.Credentials[layout.KubeletClientPEM].CommonName, "system:node:"), Generation: id.Generation}
	h.Remains.KubeletConfig, h.Remains.KubeletFlags = m.kubeletSettings()
	if manifest := m.files[definitions[component.Etcd]]; manifest != nil {
		h.Remains.ClusterID = manifest.after("--initial-cluster-token=")
		for peer := range strings.SplitSeq(manifest.after("--initial-cluster="), ",") {
			name, url, _ := strings.Cut(peer, "=")
			h.Remains.Members = append(h.Remains.Members, state.Member{Name: name, Address: peerAddress(url)})
		}
	}
	maps.DeleteFunc(h.Files, func(path string, _ state.File) bool { return !m.isFoundByPath(path) })
	clear(h.Edited)
	clear(h.Dirs)
	clear(h.Owners)
	clear(h.Imported)
	clear(h.Sysctls)
	for name, p := range h.Processes {
		p.Pinned, p.Request, p.Outdated, p.Artifact = nil, state.Request{}, false, release.Artifact{Version: p.Artifact.Version}
		if h.Processes[name] = p; m.files[definitions[name]] == nil {
			delete(h.Processes, name)
		}
	}
	return h
}

func (m *machine) rebuildInventory(request agentapi.RebuildRequest) error {
	switch {
	case !m.lostInventory:
		return errors.New("this host has not lost its inventory")
	case request.CA != m.disk.Keys[layout.CACert]:
		return errors.New("the CA has changed since the host was observed")
	}
	m.forgetInventory(func(path string) bool {
		return m.isFoundByPath(path) || slices.ContainsFunc(request.Files, func(f agentapi.WantedFile) bool { return f.Path == path })
	})
	m.disk.Identity, m.lostInventory = &request.Identity, false
	m.rewrote(inventoryRecord)
	m.makeDirs(request.Dirs)
	for _, ref := range request.Images {
		m.disk.Imported[ref] = true
	}
	for path, c := range m.disk.Credentials {
		c.Serial = request.CertificateSerial
		m.disk.Credentials[path] = c
	}
	for _, runner := range request.Runners {
		m.declare(runner)
	}
	return nil
}

package plan

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/state"
)

// This file decides whether a restore or a recovery can be made.

// RestoreRequest is a restore or recover command.
type RestoreRequest struct {
	// Source tells this data from any other.
	Source string
	// Saved is nil for a recovery, which takes the host's own member.
	Saved *SavedData
	// Host is where the data is, or the zero value if it comes from the workstation.
	Host netip.Addr
	// Lost are the names of hosts that the operator says are off.
	Lost []string
	// Token must be new.
	Token string
	// Revisions has the revision of each member that still answers, for a recovery.
	Revisions map[netip.Addr]int64

	generation int
	// revived has the paths of the data's keys that have been retired since.
	revived []string
}

// SavedData describes a backup or a snapshot.
type SavedData struct {
	// Cluster is empty, and Snapshot is its name, for a snapshot.
	Cluster, Snapshot string
	Keys              state.KeySet
	Generation        int
	Taken             time.Time
	// Minor is the Kubernetes that the data fits, and Etcd the version that wrote it.
	Minor int
	Etcd  string
	// These may be nil.
	Applied *state.Applied
	Roster  *state.Roster
	Course  *state.Course
}

// SavedBackup describes a backup by the records in it. One taken during an upgrade fits
// the newest minor that had run unemulated.
func SavedBackup(id state.Identity, taken time.Time, applied *state.Applied, roster *state.Roster, course *state.Course) *SavedData {
	saved := &SavedData{Cluster: id.Cluster, Keys: id.KeySet, Generation: id.Generation, Taken: taken, Applied: applied, Roster: roster, Course: course}
	switch {
	case course == nil && applied != nil:
		saved.Minor = applied.Kubernetes.Minor
	case course == nil:
	case course.Hop != nil && state.ControlPlaneStage.Before(course.Hop.Stage):
		saved.Minor, saved.Etcd = course.Floor, course.Hop.Artifacts.Version(release.Etcd)
	default:
		saved.Minor, saved.Etcd = course.Floor, course.Settled.Artifacts.Version(release.Etcd)
	}
	return saved
}

// Settle makes the request resume one like it that a host has open.
func (r RestoreRequest) Settle(goal Goal, s state.Cluster) *RestoreRequest {
	v := viewOf(goal, s)
	// Taken from the clock, it also outranks a generation that only lost hosts know of.
	r.generation = v.generation + 1
	for _, h := range v.reachable {
		r.generation = max(r.generation, int(h.facts.Now.Unix()), h.facts.Superseded+1)
	}
	if r.Saved != nil {
		r.generation, r.revived = max(r.generation, r.Saved.Generation+1), revivedBy(v, r.Saved.Keys)
	}
	if h := v.origin(); h != nil && h.facts.Identity.Origin.Source == r.Source {
		r.generation, r.Host = v.generation, h.IP()
	}
	return &r
}

// stillServes goes by the hosts' own checks, since Slipway may just be unable to ask the cluster.
func (v *Snapshot) stillServes(process string) bool {
	return slices.ContainsFunc(v.reachable, func(h *Host) bool { return v.isCurrent(h) && h.serves(process) })
}

// aheadOf returns the survivor with the most writes if a host's member lacks some of them, or nil.
// The revision of one that may be corrupt says nothing, and members that differ with no majority cannot be ranked.
func (r *RestoreRequest) aheadOf(v *View, h *Host) *Host {
	if c := v.corruption(); c != nil && c.Trusted == "" {
		return nil
	}
	revisions := r.Revisions
	sound := append(slices.DeleteFunc(slices.Clone(v.reachable), func(h *Host) bool { return mayBeCorrupt(v, h) }), h)
	best := slices.MaxFunc(sound, func(a, b *Host) int { return cmp.Compare(revisions[a.IP()], revisions[b.IP()]) })
	if revisions[best.IP()] > revisions[h.IP()] {
		return best
	}
	return nil
}

// origin returns the host that an unfinished restore began on, or nil.
func (v *Snapshot) origin() *Host {
	if i := slices.IndexFunc(v.reachable, func(h *Host) bool { return v.isCurrent(h) && h.facts.Identity.Origin != nil }); i >= 0 {
		return v.reachable[i]
	}
	return nil
}

// superseded refuses to start again a control plane that has seen a newer generation than any host here has.
func superseded(v *View) []Refusal {
	var refusals []Refusal
	for _, h := range v.reachable {
		if v.holds(h) && h.facts.Superseded > v.generation {
			refusals = append(refusals, v.unlessRecoverable(Refusal{CodeSuperseded, h.Name,
				"a restore or recovery has replaced the control plane on " + h.Name + ", and no host that took part in it can be reached",
				"List those hosts in the file, and bring them back. " +
					"If they are lost for good: slipway restore, or slipway recover --from " + h.Name}, v.controlPlane...))
		}
	}
	return refusals
}

// unseeded says that a restore was cut short before any host had its data.
func (v *Snapshot) unseeded() bool {
	return v.origin() != nil && !slices.ContainsFunc(v.reachable, func(h *Host) bool { return v.isCurrent(h) && h.facts.EtcdData })
}

// seeding says that the goal's data is not etcd's yet.
func (r *RestoreRequest) seeding(v *View) bool {
	return v.generation < r.generation || v.unseeded()
}

// seedHost returns nil if no host can take the data.
func (r *RestoreRequest) seedHost(v *View) *Host {
	var fit []*Host
	for _, h := range v.managed {
		if at := r.Host; h.isControlPlane() && (!at.IsValid() || at == h.IP()) {
			fit = append(fit, h)
		}
	}
	if i := slices.IndexFunc(fit, func(h *Host) bool { return h.facts.Staged == r.Source }); i >= 0 {
		return fit[i]
	}
	return cmp.Or(fit...)
}

// fitRestore is asked, in place of the checks of a running cluster, while nothing has changed.
func (r *RestoreRequest) fitRestore(v *View) []Refusal {
	name := v.goal.Cluster.Name
	refusals := slices.Concat(strangers(v), destroyed(v), r.lostHosts(v))
	refuse := func(code Code, remedy, reason string, args ...any) {
		refusals = append(refusals, Refusal{Code: code, Reason: fmt.Sprintf(reason, args...), Remedy: remedy})
	}
	seed, applied := r.seedHost(v), v.applied
	if r.Saved != nil {
		applied = cmp.Or(r.Saved.Applied, applied)
		refusals = append(refusals, r.fitSaved(v, *r.Saved)...)
	} else {
		refusals = append(refusals, changesToLostCourse(v)...)
	}
	if applied == nil {
		refusals = append(refusals, changesToLostSpec(v)...)
	} else {
		refusals = append(refusals, changedFields(v, *applied, v.goal.Applied)...)
		if applied.Revision > release.Revision {
			refuse(CodeNewerSlipway, "Use that version or a later one", "the cluster was last changed by the newer Slipway %s", applied.Slipway)
		}
	}
	switch resumed := v.generation == r.generation; {
	case seed == nil:
		refuse(CodeCannotRestore, "It must be a control-plane node of the file, and not removed or in maintenance", "no host can take the data%s", v.listUnreachable(v.controlPlane))
	case r.Saved != nil:
	case !seed.facts.HoldsKeys() || !v.isCurrent(seed) || !seed.facts.EtcdData && seed.facts.Staged != r.Source:
		refuse(CodeCannotRestore, "Name another survivor, or restore a backup: slipway restore", "%s does not have the present data and keys of cluster %q", seed.Name, name)
	case !resumed && v.etcdServes():
		refuse(CodeCannotRestore, "slipway status shows what is wrong", "etcd has its quorum, so there is nothing to recover")
	case !resumed && blamed(v, seed) && v.corruption().Trusted != "":
		refuse(CodeEtcdCorrupt, v.corruption().Remedy(), "%s", v.corruption().Reason())
	case !resumed && seed.facts.Staged != r.Source && r.aheadOf(v, seed) != nil:
		ahead := r.aheadOf(v, seed).Name
		refuse(CodeCannotRestore, fmt.Sprintf("Recover from that one: --from %s. If its data is bad, turn it off and name it in --lost", ahead), "the member on %s has writes that %s does not show", ahead, seed.Name)
	case v.course.Hop != nil && v.course.Hop.Held && !v.goal.Cluster.Upgrade.Hold:
		refuse(CodeCannotRestore, "Recover with upgrade.hold in the file, and drop it afterwards", "the upgrade to %s is held", v.course.Hop.Kubernetes)
	case aimOf(*courseOf(v, seed)).Kubernetes != v.goal.Applied.Kubernetes:
		refuse(CodeCannotRestore, "Recover with that version in the file, and change it afterwards", "the cluster is at Kubernetes %s", aimOf(*courseOf(v, seed)).Kubernetes)
	}
	if v.generation < r.generation && !v.policy.Allow.Outage && r.Saved != nil && (v.Observed.API.Get() != nil || v.stillServes(component.APIServer)) {
		refuse(CodeNeedsOutage, "To accept it: --allow outage", "the cluster is serving, and a restore stops it and loses every write since %s", r.Saved.Taken.UTC().Format(dateLayout))
	}
	return refusals
}

// courseOf returns the course that a survivor's data has followed. If its own record is damaged, that is the cluster's.
func courseOf(v *View, survivor *Host) *state.Course {
	return cmp.Or(survivor.facts.Course, &v.course)
}

func (r *RestoreRequest) fitSaved(v *View, saved SavedData) []Refusal {
	var refusals []Refusal
	refuse := func(code Code, remedy, reason string, args ...any) {
		refusals = append(refusals, Refusal{Code: code, Reason: fmt.Sprintf(reason, args...), Remedy: remedy})
	}
	name, goal := v.goal.Cluster.Name, v.goal.release()
	switch {
	case saved.Cluster != "" && saved.Cluster != name:
		refuse(CodeCannotRestore, "A cluster cannot be renamed. Correct the file's name, or take another backup", "the backup is of cluster %q, and the file describes %q", saved.Cluster, name)
	case v.Identity != nil && v.Identity.ClusterID != saved.Keys.ClusterID:
		refuse(CodeCannotRestore, "To give that one up: slipway destroy "+name, "%s belongs to another cluster named %q than the data does", v.Identity.Node, name)
	}
	if goal.Kubernetes.Minor != saved.Minor {
		refuse(CodeCannotRestore, fmt.Sprintf("Set kubernetes to a release of 1.%d, and upgrade afterwards", saved.Minor), "the data is from Kubernetes 1.%d, and the file has %s", saved.Minor, goal.Kubernetes)
	} else if etcd := goal.Artifacts.Version(release.Etcd); saved.Etcd != "" && !slices.Contains([]int{0, 1}, release.MinorOf(etcd)-release.MinorOf(saved.Etcd)) {
		refuse(CodeCannotRestore, "Set versions.etcd to a release of that minor", "the data is from etcd %s, which %s cannot open", saved.Etcd, etcd)
	}
	if newer := newerThanGoal(v); newer != "" && v.generation < r.generation && !v.policy.Allow.Downgrade {
		refuse(CodeNeedsDowngrade, "To accept it: --allow downgrade", "this is a downgrade: %s → %s", newer, goal.Kubernetes)
	}
	for _, h := range v.reachable {
		if runs := h.facts.Processes[component.Kubelet].Artifact.Version; !h.managed && v.holds(h) && runs != "" && release.MinorOf(runs) > goal.Kubernetes.Minor {
			refuse(CodeCannotRestore, "Let it take part, or turn it off", "%s is left out with kubelet %s, which is newer than %s", h.Name, runs, goal.Kubernetes)
		}
	}
	for ca, digest := range v.goal.authorities() {
		if digest != saved.Keys.Signer(ca) && digest != saved.Keys.Digests[ca.Next().CertPath()] {
			refuse(CodeCannotRestore, "Name the one that the cluster had then", "the file names another %s CA than the data has", ca.Title())
		}
	}
	if len(saved.Keys.Vault) > 0 && v.goal.Cluster.PKI.Vault.Address == "" {
		refuse(CodeCannotRestore, "Put pki.vault back", "the cluster had its CAs in Vault, and the file does not say how to reach that")
	}
	slices.SortStableFunc(refusals, func(a, b Refusal) int { return cmp.Compare(a.Reason, b.Reason) })
	return refusals
}

// newerThanGoal names what a restore would take back to an older minor, or is "". The record
// of versions is lost with the control plane, and the kubelets then speak for it.
func newerThanGoal(v *View) string {
	minor := v.goal.Applied.Kubernetes.Minor
	if c := v.recordedCourse; c != nil && aimOf(*c).Kubernetes.Minor > minor {
		return "kubernetes " + aimOf(*c).Kubernetes.String()
	}
	for _, h := range v.managed {
		if runs := h.facts.Processes[component.Kubelet].Artifact.Version; runs != "" && release.MinorOf(runs) > minor {
			return fmt.Sprintf("%s's kubelet v%s", h.Name, runs)
		}
	}
	return ""
}

// lostHosts makes sure that no control plane can go on with the old data, unseen.
func (r *RestoreRequest) lostHosts(v *View) []Refusal {
	unseen := map[string]bool{}
	voters := v.voters()
	if v.roster == nil && r.Saved != nil && r.Saved.Roster != nil {
		voters = r.Saved.Roster.Voters
	}
	var moved strings.Builder
	for _, m := range voters {
		// A name that has gone to a blank host says nothing of the machine that had it.
		h := v.hostOf(m)
		if h != nil && h.facts != nil && h.IP() != m.Address && !v.holds(h) {
			fmt.Fprintf(&moved, "\n  %s was at %s", m.Name, m.Address)
		} else if h != nil && h.facts != nil {
			continue
		}
		unseen[m.Name] = true
	}
	var refusals []Refusal
	for _, h := range v.hosts {
		switch {
		case h.facts == nil && h.isControlPlane() && !h.removed:
			unseen[h.Name] = true
		case h.facts != nil && !unseen[h.Name] && slices.Contains(r.Lost, h.Name) && v.generation < r.generation:
			refusals = append(refusals, Refusal{CodeLostUnconfirmed, h.Name, h.Name + " is named as lost, and answers", "Leave it out of --lost: its data is then set aside, and it joins anew"})
		}
	}
	for _, name := range r.Lost {
		if !unseen[name] && v.hostOf(state.Member{Name: name}) == nil && v.generation < r.generation {
			refusals = append(refusals, Refusal{
				Code:   CodeLostUnconfirmed,
				Reason: fmt.Sprintf("--lost names %q, which is no node of the cluster", name),
				Remedy: "Correct it",
			})
		}
	}
	if names := slices.Sorted(maps.Keys(unseen)); slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(r.Lost, name) }) {
		unconfirmed := slices.DeleteFunc(slices.Clone(v.controlPlane), func(h *Host) bool { return slices.Contains(r.Lost, h.Name) })
		refusals = append(refusals, v.unlessRecoverable(Refusal{
			Code:   CodeLostUnconfirmed,
			Reason: fmt.Sprintf("%s cannot be reached, and could go on serving the old data%s%s", strings.Join(names, ", "), v.listUnreachable(v.controlPlane), &moved),
			Remedy: "Make sure that they are off, and confirm it: --lost " + strings.Join(names, ","),
		}, unconfirmed...))
	}
	return refusals
}

// runsControlPlane says that a host has pods or data of the control plane.
func (h *Host) runsControlPlane() bool {
	return h.facts.EtcdData || slices.ContainsFunc(allPods, func(name string) bool { _, has := h.facts.Processes[name]; return has })
}

// blind says that a host's pods cannot be stopped until its runtime is mended.
func blind(h *Host) bool {
	_, installed := h.facts.Processes[component.Etcd]
	return installed && !h.serves(component.Containerd)
}

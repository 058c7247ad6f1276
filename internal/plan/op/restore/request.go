package restore

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/check"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
	"github.com/slipway-k8s/slipway/internal/plan/versions"
)

// This file decides whether a restore or a recovery can be made.

// Request is a restore or recover command.
type Request struct {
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
	// Revisions has the revision of each surviving member, for a recovery. Unreadable says why the others have none.
	Revisions  map[netip.Addr]int64
	Unreadable map[netip.Addr]error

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
	Applied    *state.Applied
	Membership *state.Membership
	Upgrade    *state.Upgrade
}

// SavedBackup describes a backup by the records in it. One taken during an upgrade fits
// the newest minor that had run unemulated.
func SavedBackup(
	id state.Identity, taken time.Time, applied *state.Applied, membership *state.Membership, upgrade *state.Upgrade,
) *SavedData {
	saved := &SavedData{
		Cluster:    id.Cluster,
		Keys:       id.KeySet,
		Generation: id.Generation,
		Taken:      taken,
		Applied:    applied,
		Membership: membership,
		Upgrade:    upgrade,
	}
	switch {
	case upgrade == nil && applied != nil:
		saved.Minor = applied.Kubernetes.Minor
	case upgrade == nil:
	case upgrade.UpgradeStep != nil && state.ControlPlaneStage.Before(upgrade.UpgradeStep.Stage):
		saved.Minor, saved.Etcd = upgrade.OldestRollback, upgrade.UpgradeStep.Artifacts.Version(release.Etcd)
	default:
		saved.Minor, saved.Etcd = upgrade.OldestRollback, upgrade.Settled.Artifacts.Version(release.Etcd)
	}
	return saved
}

// Settle makes the request resume one like it that a host has open.
func (r Request) Settle(goal plan.Goal, s state.Cluster) *Request {
	v := desired.ViewOf(goal, s)
	// Taken from the clock, it also outranks a generation that only lost hosts know of.
	r.generation = v.Generation + 1
	for _, h := range v.Reachable {
		r.generation = max(r.generation, int(h.Facts.Now.Unix()), h.Facts.Superseded+1)
	}
	if r.Saved != nil {
		r.generation, r.revived = max(r.generation, r.Saved.Generation+1), revivedBy(v, r.Saved.Keys)
	}
	if h := v.Origin(); h != nil && h.Facts.Identity.Origin.Source == r.Source && !r.mustBeginAgain(v, h) {
		r.generation, r.Host = v.Generation, h.IP()
	}
	return &r
}

// mustBeginAgain says that the etcd of an open recovery has lost its quorum in turn, so that resuming could never end.
// A restore need not begin again: a recovery follows it, and keeps the writes that were made since.
func (r *Request) mustBeginAgain(v *desired.View, origin *snapshot.Host) bool {
	if r.Saved != nil || v.EtcdServes() {
		return false
	}
	survivors := lists.Filter(v.Voters(), func(m state.Member) bool {
		h := v.HostOf(m)
		// The origin counts even while its data is only staged.
		return h != nil && (h == origin || v.CanRebuild(h) || v.IsCurrent(h) && h.Facts.EtcdData)
	})
	voters := len(v.Voters())
	if mayHaveGrown(v, origin) {
		voters++ // A member is recorded only after its promotion, and a lost host cannot say whether it got that far.
	}
	return len(survivors) < plan.Majority(voters)
}

// mayHaveGrown says that an open recovery has come to where members join. That is once the API's data is on record,
// or as soon as etcd runs if a node is to leave the control plane.
func mayHaveGrown(v *desired.View, origin *snapshot.Host) bool {
	joinsEarly := origin.Installed(component.Etcd) && slices.ContainsFunc(v.Managed, (*snapshot.Host).Retiring)
	return v.RecordedMembership().DataID != "" || joinsEarly
}

// rivalsOf returns the survivors whose writes a recovery from a host must not lose. The revision of one that may be
// corrupt says nothing, and members that differ with no majority cannot be ranked.
func rivalsOf(v *desired.View, seed *snapshot.Host) []*snapshot.Host {
	if c := v.Corruption(); c != nil && c.Trusted == "" {
		return nil
	}
	return lists.Without(v.Reachable, func(h *snapshot.Host) bool { return h == seed || mayBeCorrupt(v, h) })
}

// unreadableRival returns a survivor of which nobody can tell whether it has more writes than a host, or nil.
func (r *Request) unreadableRival(v *desired.View, seed *snapshot.Host) *snapshot.Host {
	return lists.Find(rivalsOf(v, seed), func(h *snapshot.Host) bool { return !h.Removed && r.Unreadable[h.IP()] != nil })
}

// aheadOf returns the survivor with the most writes if a host's member lacks some of them, or nil.
func (r *Request) aheadOf(v *desired.View, h *snapshot.Host) *snapshot.Host {
	trusted := append(rivalsOf(v, h), h)
	best := slices.MaxFunc(trusted, func(a, b *snapshot.Host) int { return cmp.Compare(r.Revisions[a.IP()], r.Revisions[b.IP()]) })
	if r.Revisions[best.IP()] > r.Revisions[h.IP()] {
		return best
	}
	return nil
}

// Seeding says that the goal's data is not etcd's yet.
func (r *Request) Seeding(v *desired.View) bool {
	return v.Generation < r.generation || v.Unseeded()
}

// membership is the one that the new generation begins with: that of the hosts if any has kept it, or else the data's.
func (r *Request) membership(v *desired.View) state.Membership {
	saved := cmp.Or(r.Saved, &SavedData{})
	return *cmp.Or(v.Membership, saved.Membership, &state.Membership{})
}

// seedHost returns nil if no host can take the data.
func (r *Request) seedHost(v *desired.View) *snapshot.Host {
	members := r.membership(v)
	fit := lists.Filter(v.Managed, func(h *snapshot.Host) bool {
		isItsRemoval := func(n state.MembershipNode) bool { return n.Name == h.Name && n.Removed }
		return h.IsControlPlane() && (!r.Host.IsValid() || r.Host == h.IP()) && !slices.ContainsFunc(members.Nodes, isItsRemoval)
	})
	staged := lists.Find(fit, func(h *snapshot.Host) bool { return h.Facts.Staged == r.Source })
	return cmp.Or(staged, cmp.Or(fit...))
}

// Fits refuses a restore or recovery that cannot be made. Until the data is in place, it stands in for the checks of a
// running cluster.
func (r *Request) Fits(v *desired.View) []plan.Refusal {
	name := v.Goal.Cluster.Name
	refusals := slices.Concat(check.Strangers(v), check.Destroyed(v), r.lostHosts(v))
	refuse := func(code plan.Code, remedy, reason string, args ...any) {
		refusals = append(refusals, plan.Refusal{Code: code, Reason: fmt.Sprintf(reason, args...), Remedy: remedy})
	}
	seed, applied := r.seedHost(v), v.Applied
	if r.Saved != nil {
		applied = cmp.Or(r.Saved.Applied, applied)
		refusals = append(refusals, r.fitSaved(v, *r.Saved)...)
	} else {
		refusals = append(refusals, check.ChangesToLostUpgrade(v)...)
	}
	if applied == nil {
		refusals = append(refusals, check.ChangesToLostSpec(v)...)
	} else {
		refusals = append(refusals, check.ChangedFields(v, *applied, v.Goal.Applied)...)
		if applied.Revision > release.Revision {
			refusals = append(refusals, check.NewerSlipway(applied))
		}
	}
	switch resumed := v.Generation == r.generation; {
	case seed == nil:
		remedy := "It must be a control-plane node of the file, and not removed or in maintenance"
		refuse(plan.CodeCannotRestore, remedy, "no host can take the data%s", v.ListUnreachable(v.ControlPlane))
	case r.Saved != nil:
	case !seed.Facts.HoldsKeys() || !v.IsCurrent(seed) || !seed.Facts.EtcdData && seed.Facts.Staged != r.Source:
		remedy := "Name another survivor, or restore a backup: slipway restore"
		refuse(plan.CodeCannotRestore, remedy, "%s does not have the present data and keys of cluster %q", seed.Name, name)
	case !resumed && v.EtcdServes():
		refuse(plan.CodeCannotRestore, "slipway status shows what is wrong", "etcd has its quorum, so there is nothing to recover")
	case !resumed && blamed(v, seed) && v.Corruption().Trusted != "":
		refuse(plan.CodeEtcdCorrupt, v.Corruption().Remedy(), "%s", v.Corruption().Reason())
	case !resumed && seed.Facts.Staged != r.Source && r.aheadOf(v, seed) != nil:
		ahead := r.aheadOf(v, seed).Name
		remedy := fmt.Sprintf("Recover from that one: --from %s. If its data is bad, turn it off and name it in --lost", ahead)
		refuse(plan.CodeCannotRestore, remedy, "the member on %s has writes that %s does not show", ahead, seed.Name)
	case !resumed && seed.Facts.Staged != r.Source && r.unreadableRival(v, seed) != nil:
		h := r.unreadableRival(v, seed)
		remedy := fmt.Sprintf("If its data is lost for good, turn %s off and name it in --lost", h.Name)
		refuse(plan.CodeCannotRestore, remedy, "cannot tell whether the member on %s has writes that %s lacks: %v",
			h.Name, seed.Name, r.Unreadable[h.IP()])
	case v.Upgrade.UpgradeStep != nil && v.Upgrade.UpgradeStep.Held && !v.Goal.Cluster.Upgrade.Hold:
		remedy := "Recover with upgrade.hold in the file, and drop it afterwards"
		refuse(plan.CodeCannotRestore, remedy, "the upgrade to %s is held", v.Upgrade.UpgradeStep.Kubernetes)
	case versions.AimOf(*upgradeOf(v, seed)).Kubernetes != v.Goal.Applied.Kubernetes:
		remedy := "Recover with that version in the file, and change it afterwards"
		refuse(plan.CodeCannotRestore, remedy, "the cluster is at Kubernetes %s", versions.AimOf(*upgradeOf(v, seed)).Kubernetes)
	}
	serving := v.Observed.API.Get() != nil || v.StillServes(component.APIServer)
	if v.Generation < r.generation && !v.Policy.Allow.Outage && r.Saved != nil && serving {
		const remedy = "To accept it: --allow outage"
		taken := r.Saved.Taken.UTC().Format(plan.DateLayout)
		refuse(plan.CodeNeedsOutage, remedy, "the cluster is serving, and a restore stops it and loses every write since %s", taken)
	}
	return refusals
}

// upgradeOf returns the upgrade state that a survivor's data has followed. If its own record is damaged, that is the cluster's.
func upgradeOf(v *desired.View, survivor *snapshot.Host) *state.Upgrade {
	return cmp.Or(survivor.Facts.Upgrade, &v.Upgrade)
}

func (r *Request) fitSaved(v *desired.View, saved SavedData) []plan.Refusal {
	var refusals []plan.Refusal
	refuse := func(code plan.Code, remedy, reason string, args ...any) {
		refusals = append(refusals, plan.Refusal{Code: code, Reason: fmt.Sprintf(reason, args...), Remedy: remedy})
	}
	name, goal := v.Goal.Cluster.Name, v.Goal.Release()
	switch {
	case saved.Cluster != "" && saved.Cluster != name:
		remedy := "A cluster cannot be renamed. Correct the file's name, or take another backup"
		refuse(plan.CodeCannotRestore, remedy, "the backup is of cluster %q, and the file describes %q", saved.Cluster, name)
	case v.Identity != nil && v.Identity.ClusterID != saved.Keys.ClusterID:
		remedy := "To give that one up: slipway destroy " + name
		refuse(plan.CodeCannotRestore, remedy, "%s belongs to another cluster named %q than the data does", v.Identity.Node, name)
	}
	etcd := goal.Artifacts.Version(release.Etcd)
	opensData := saved.Etcd == "" || slices.Contains([]int{0, 1}, release.MinorOf(etcd)-release.MinorOf(saved.Etcd))
	if goal.Kubernetes.Minor != saved.Minor {
		remedy := fmt.Sprintf("Set kubernetes to a release of 1.%d, and upgrade afterwards", saved.Minor)
		refuse(plan.CodeCannotRestore, remedy, "the data is from Kubernetes 1.%d, and the file has %s", saved.Minor, goal.Kubernetes)
	} else if !opensData {
		remedy := "Set versions.etcd to a release of that minor"
		refuse(plan.CodeCannotRestore, remedy, "the data is from etcd %s, which %s cannot open", saved.Etcd, etcd)
	}
	if newer := newerThanGoal(v); newer != "" && v.Generation < r.generation && !v.Policy.Allow.Downgrade {
		refuse(plan.CodeNeedsDowngrade, "To accept it: --allow downgrade", "this is a downgrade: %s → %s", newer, goal.Kubernetes)
	}
	for _, h := range v.Reachable {
		runs := h.Facts.Processes[component.Kubelet].Artifact.Version
		if !h.Managed && v.Holds(h) && runs != "" && release.MinorOf(runs) > goal.Kubernetes.Minor {
			remedy := "Let it take part, or turn it off"
			refuse(plan.CodeCannotRestore, remedy, "%s is skipped with kubelet %s, which is newer than %s", h.Name, runs, goal.Kubernetes)
		}
	}
	for ca, digest := range v.Goal.Authorities() {
		if digest != saved.Keys.Signer(ca) && digest != saved.Keys.Digests[ca.Next().CertPath()] {
			refuse(plan.CodeCannotRestore, "Name the one that the cluster had then",
				"the file names another %s CA than the data has", ca.Title())
		}
	}
	if len(saved.Keys.Vault) > 0 && v.Goal.Cluster.PKI.Vault.Address == "" {
		refuse(plan.CodeCannotRestore, "Put pki.vault back",
			"the cluster had its CAs in Vault, and the file does not say how to reach that")
	}
	slices.SortStableFunc(refusals, func(a, b plan.Refusal) int { return cmp.Compare(a.Reason, b.Reason) })
	return refusals
}

// newerThanGoal names what a restore would take back to an older minor, or is "". The record
// of versions is lost with the control plane, and the kubelets then speak for it.
func newerThanGoal(v *desired.View) string {
	minor := v.Goal.Applied.Kubernetes.Minor
	if c := v.RecordedUpgrade; c != nil && versions.AimOf(*c).Kubernetes.Minor > minor {
		return "kubernetes " + versions.AimOf(*c).Kubernetes.String()
	}
	for _, h := range v.Managed {
		if runs := h.Facts.Processes[component.Kubelet].Artifact.Version; runs != "" && release.MinorOf(runs) > minor {
			return fmt.Sprintf("%s's kubelet v%s", h.Name, runs)
		}
	}
	return ""
}

// lostHosts makes sure that no control plane can go on with the old data, unnoticed.
func (r *Request) lostHosts(v *desired.View) []plan.Refusal {
	unreachable := map[string]bool{}
	voters := v.Voters()
	if v.Membership == nil && r.Saved != nil && r.Saved.Membership != nil {
		voters = r.Saved.Membership.Voters
	}
	var moved strings.Builder
	for _, m := range voters {
		// A name that has gone to a blank host says nothing of the machine that had it.
		h := v.HostOf(m)
		if h != nil && h.Facts != nil && h.IP() != m.Address && !v.Holds(h) {
			fmt.Fprintf(&moved, "\n  %s was at %s", m.Name, m.Address)
		} else if h != nil && h.Facts != nil {
			continue
		}
		unreachable[m.Name] = true
	}
	var refusals []plan.Refusal
	for _, h := range v.Hosts {
		switch {
		case h.Facts == nil && h.IsControlPlane() && !h.Removed:
			unreachable[h.Name] = true
		case h.Facts != nil && !unreachable[h.Name] && slices.Contains(r.Lost, h.Name) && v.Generation < r.generation:
			remedy := "Leave it out of --lost: its data is then set aside, and it joins anew"
			refusals = append(refusals, plan.Refuse(plan.CodeLostUnconfirmed, h.Name, h.Name+" is named as lost, and answers", remedy))
		}
	}
	for _, name := range r.Lost {
		if !unreachable[name] && v.HostNamed(name) == nil && v.Generation < r.generation {
			refusals = append(refusals, plan.Refusal{
				Code:   plan.CodeLostUnconfirmed,
				Reason: fmt.Sprintf("--lost names %q, which is no node of the cluster", name),
				Remedy: "Correct it",
			})
		}
	}
	names := slices.Sorted(maps.Keys(unreachable))
	if slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(r.Lost, name) }) {
		details := v.ListUnreachable(v.ControlPlane) + moved.String()
		isConfirmed := func(h *snapshot.Host) bool { return slices.Contains(r.Lost, h.Name) }
		unconfirmed := lists.Without(v.ControlPlane, isConfirmed)
		refusals = append(refusals, v.UnlessRecoverable(plan.Refusal{
			Code:   plan.CodeLostUnconfirmed,
			Reason: strings.Join(names, ", ") + " cannot be reached, and could go on serving the old data" + details,
			Remedy: "Make sure that they are off, and confirm it: --lost " + strings.Join(names, ","),
		}, unconfirmed...))
	}
	return refusals
}

// runtimeIsDown says that a host's pods cannot be stopped until its runtime is repaired. Its data cannot be set aside
// either, since only the runtime can tell that etcd has stopped.
func runtimeIsDown(h *snapshot.Host) bool {
	mayRunEtcd := h.Installed(component.Etcd) || h.Installed(component.Containerd) && h.Facts.EtcdData
	return mayRunEtcd && !h.Serves(component.Containerd)
}

// blamed says that a CORRUPT alarm names the host's member.
func blamed(v *desired.View, h *snapshot.Host) bool {
	c := v.Corruption()
	return c != nil && slices.Contains(c.Blamed, h.Name)
}

// mayBeCorrupt says that the host's member is on either side of the difference that a CORRUPT alarm reports.
func mayBeCorrupt(v *desired.View, h *snapshot.Host) bool {
	c := v.Corruption()
	return blamed(v, h) || c != nil && c.Leader == h.Name
}

// revivedBy returns the paths of the keys in an older set that the cluster has retired.
func revivedBy(v *desired.View, old state.KeySet) []string {
	if v.Identity == nil {
		return old.Revived
	}
	var paths []string
	for _, k := range plan.Rotatables() {
		then, now := k.DigestIn(old), k.DigestIn(v.Identity.KeySet)
		replaced := then != "" && then != now && v.Identity.Serial > old.Serial
		revivedBefore := then == now && slices.Contains(v.Identity.Revived, k.Path)
		if replaced || revivedBefore || slices.Contains(old.Revived, k.Path) {
			paths = append(paths, k.Path)
		}
	}
	return paths
}

// RevivalNotes names the retired keys that the data makes valid again.
func (r *Request) RevivalNotes(*desired.View) []plan.Note {
	if len(r.revived) == 0 {
		return nil
	}
	keys, commands := plan.DescribeRevived(r.revived)
	message := fmt.Sprintf("the data is from before the present %s, and makes the old valid again", keys)
	message += "\n  The cluster needs attention until you run: " + commands
	return []plan.Note{{Code: plan.CodeKeysRevived, Remedy: "Afterwards, run " + commands, Message: message}}
}

package rotate

import (
	"fmt"
	"maps"
	"slices"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// This file decides which rotation is called for, and whether it can be made.

// Request is a rotate command.
type Request struct {
	Kind state.RotationKind
	// CAs are in the order of state.CAs.
	CAs  []state.CA
	Pods PodChoice
	// after is the serial of the key set that it replaces, so that it opens only once.
	after int
}

// Rotator opens, advances and closes rotations. Without a request it goes on with one that is open,
// and turns the encryption of Secrets on or off.
type Rotator struct {
	Request *Request
	// RefusesOpen is for a run that can neither finish an open rotation nor work beside it.
	RefusesOpen bool
}

// PodChoice is what becomes of pods that may depend on the old key. Without one the
// rotation waits for it.
type PodChoice string

// The choices.
const (
	RestartPods PodChoice = "restart"
	KeepPods    PodChoice = "keep"
)

func (r Request) matches(open *state.Rotation) bool {
	return open != nil && open.Kind == r.Kind && slices.Equal(open.CAs, r.CAs)
}

// Settle makes the request resume a rotation like it that any host has open.
func (r Request) Settle(goal plan.Goal, s state.Cluster) *Request {
	v := desired.ViewOf(goal, s)
	set, _ := v.KeySource()
	if r.after = set.Serial; len(expiredCAs(v)) > 0 {
		return &r
	}
	// A worker may still have the record of a rotation that ended long ago, if that could end without the workers.
	if r.matches(set.Rotation) || slices.ContainsFunc(v.Managed, func(h *snapshot.Host) bool {
		return v.IsCurrent(h) && r.matches(h.Facts.Identity.Rotation) && (h.IsControlPlane() || needsWorkers(*h.Facts.Identity.Rotation))
	}) {
		r.after = -1
	}
	return &r
}

// Open returns the rotation that is under way, or nil.
func Open(goal plan.Goal, s state.Cluster) *state.Rotation {
	set, _ := desired.ViewOf(goal, s).KeySource()
	return set.Rotation
}

// dueRotation returns a rotation that has yet to be opened, without a stage, or nil.
func (k Rotator) dueRotation(v *desired.View) *state.Rotation {
	if v.Identity == nil || !v.Scope.IsWhole() {
		return nil
	}
	encrypts, asked, open := v.Goal.Cluster.Security.Encrypts(), k.Request, v.Identity.Rotation
	isNew := asked != nil && asked.after == v.Identity.Serial
	r := &state.Rotation{Kind: state.RotateEncryptionKey}
	switch {
	case isNew && asked.Kind == state.RotateCA && len(expiredCAs(v)) > 0:
		r = &state.Rotation{
			Kind:      asked.Kind,
			CAs:       asked.CAs,
			Vault:     v.Goal.InVault(asked.CAs),
			Expired:   true,
			Suspended: suspend(open, asked.CAs),
		}
	case open != nil:
		return nil
	case isNew:
		r = &state.Rotation{Kind: asked.Kind, CAs: asked.CAs, Vault: v.Goal.InVault(asked.CAs)}
	case encrypts != v.Identity.Plaintext:
		return nil
	}
	if r.Kind == state.RotateEncryptionKey && encrypts {
		r.Key = fmt.Sprint("key", v.Identity.Serial+2) // a new cluster's is key1
		if v.Identity.Adopted {
			r.Key += fmt.Sprintf("-%.8s", v.Identity.Digests[layout.EncryptionConfig]) // the plain name may be taken
		}
	}
	return r
}

func needsWorkers(r state.Rotation) bool {
	// A worker has nothing to lose with an expired CA, and none can be removed before it is replaced.
	return r.Kind == state.RotateCerts || slices.Contains(r.Stages(), state.PodStage) && !r.Expired
}

// absentFor names the nodes that a rotation concerns and this run does not reach.
func absentFor(v *desired.View, r state.Rotation) []string {
	everyNode, missing := needsWorkers(r), map[string]bool{}
	for _, m := range v.Voters() {
		missing[m.Name] = true
	}
	if everyNode {
		for name := range v.Nodes() {
			missing[name] = true
		}
	}
	for _, h := range v.Hosts {
		if h.Managed || h.Removed && !v.IsVoter(h) {
			delete(missing, h.Name)
		} else if everyNode || h.IsControlPlane() {
			missing[h.Name] = true
		}
	}
	return slices.Sorted(maps.Keys(missing))
}

const takePart = "Let every node take part, or take out what is lost: slipway remove NODE"

// Fits refuses a file or a command that is at odds with the key set.
func (k Rotator) Fits(v *desired.View) []plan.Refusal {
	set, source := v.KeySource()
	refusals := distinctAuthorities(v, set)
	if source == nil {
		return refusals
	}
	refuse := func(code plan.Code, remedy, reason string, args ...any) {
		refusals = append(refusals, plan.Refusal{Code: code, Reason: fmt.Sprintf(reason, args...), Remedy: remedy})
	}
	open, due, asked := set.Rotation, k.dueRotation(v), k.Request
	if v.KeyMaker() != nil {
		due = nil
	}
	expired := expiredCAs(v)
	asksForAnother := asked != nil && !asked.matches(open) && asked.after == set.Serial
	switch {
	case len(expired) > 0 && (due == nil || !slices.Equal(due.CAs, expired)):
		r := state.Rotation{Kind: state.RotateCA, CAs: expired}
		remedy := "If the clock of " + source.Name + " is right, replace just that: " + plan.RotateCommand(r)
		refuse(plan.CodeCertificateExpiring, remedy, "nothing can be signed with the expired %s", plan.RotatedName(r))
	case open != nil && due == nil && (k.RefusesOpen || asksForAnother):
		remedy := "Finish it first: " + plan.RotateCommand(*open)
		refuse(plan.CodeRotationUnfinished, remedy, "a rotation of the %s is under way", plan.RotatedName(*open))
	case asked != nil && asked.Kind == state.RotateEncryptionKey && due != nil && due.Key == "" && set.Plaintext:
		remedy := "To turn encryption on, remove security.encryptSecrets and run slipway apply"
		refuse(plan.CodeKeyConflict, remedy, "Secrets are not encrypted, so there is no key to rotate")
	case due != nil && len(absentFor(v, *due)) > 0:
		absent, remedy := plan.BaseNames(absentFor(v, *due)), takePart
		if asked == nil {
			remedy += ". If the cluster needs a repair first, set security.encryptSecrets back and apply"
		}
		refuse(plan.CodeKeyConflict, remedy, "cannot begin a rotation of the %s without %s", plan.RotatedName(*due), absent)
	}
	named := v.Goal.Authorities()
	for _, ca := range state.CAs() {
		replacing, digest := due != nil && slices.Contains(due.CAs, ca), named[ca]
		switch {
		case replacing && digest != "" && digest == set.Signer(ca):
			remedy := "Name the new one under pki, or take it out to have Slipway make one"
			refuse(plan.CodeKeyConflict, remedy, "the file names the %s CA that is in use", ca.Title())
		case !replacing && digest != "" && digest != set.Signer(ca) && digest != set.Digests[ca.Next().CertPath()]:
			remedy := "Name that one again, or change over: slipway rotate ca " + ca.Title()
			refuse(plan.CodeKeyConflict, remedy, "the file names another %s CA than the cluster has", ca.Title())
		case set.Vault[ca] != "" && v.Goal.Cluster.PKI.Vault.Address == "":
			remedy := "Put pki.vault back. To leave Vault, keep it there until slipway rotate ca has ended"
			refuse(plan.CodeKeyConflict, remedy, "the %s CA is in Vault, and the file does not say how to reach that", ca.Title())
		}
	}
	return refusals
}

// expiredCAs lists those whose signer has run out.
func expiredCAs(v *desired.View) []state.CA {
	set, source := v.KeySource()
	return lists.Filter(state.CAs(), func(ca state.CA) bool {
		return source != nil && slices.ContainsFunc(source.Facts.Authorities[ca], func(found state.Authority) bool {
			return found.Digest == set.Signer(ca) && source.Facts.Now.After(found.NotAfter)
		})
	})
}

// distinctAuthorities keeps a certificate for one purpose from being good for another.
func distinctAuthorities(v *desired.View, set state.KeySet) []plan.Refusal {
	named := v.Goal.Authorities()
	for _, ca := range state.CAs() {
		for _, other := range state.CAs() {
			if digest := named[ca]; digest != "" && other != ca && (digest == named[other] || digest == set.Signer(other)) {
				return []plan.Refusal{{
					Code:   plan.CodeKeyConflict,
					Reason: fmt.Sprintf("the %s CA and the %s CA would be the same issuer", ca.Title(), other.Title()),
					Remedy: "Give each its own: a client of one would otherwise be trusted by the other",
				}}
			}
		}
	}
	return nil
}

// standsStill says that an open rotation waits for a node, or for the operator.
func (k Rotator) standsStill(v *desired.View) bool {
	if v.Identity == nil || v.Identity.Rotation == nil {
		return false
	}
	return len(absentFor(v, *v.Identity.Rotation)) > 0 || k.awaitsPodChoice(v) || !v.Scope.HasControlPlane()
}

// Notes says why a rotation stands still.
func (k Rotator) Notes(v *desired.View) []plan.Note {
	if !k.standsStill(v) {
		return nil
	}
	r := *v.Identity.Rotation
	if absent := absentFor(v, r); len(absent) > 0 {
		message := fmt.Sprintf("the rotation of the %s waits for %s\n  %s", plan.RotatedName(r), plan.BaseNames(absent), takePart)
		return []plan.Note{{Code: plan.CodeRotationUnfinished, Node: absent[0], Skipped: true, Message: message, Remedy: takePart}}
	}
	remedy := "To finish it: " + plan.RotateCommand(r)
	message := fmt.Sprintf("the rotation of the %s is not finished. %s", plan.RotatedName(r), remedy)
	return []plan.Note{{Code: plan.CodeRotationUnfinished, Deferred: true, Message: message, Remedy: remedy}}
}

// Warnings say what a command does to the holders of keys that Slipway cannot see.
func (k Rotator) Warnings(v *desired.View) []plan.Note {
	var notes []plan.Note
	if r := k.Request; r != nil && slices.Contains(r.CAs, state.EtcdCA) {
		notes = append(notes, plan.Note{
			Code:    plan.CodeRotationIncomplete,
			Message: "other clients of etcd, such as a monitoring pod, need the new CA and a certificate from it",
		})
	}
	if r := k.Request; r != nil && r.Kind == state.RotateEncryptionKey && v.Identity != nil && v.Identity.Adopted {
		notes = append(notes, plan.Note{
			Code:    plan.CodeRotationIncomplete,
			Message: "only Secrets get a new key; any other resource that the adopted configuration encrypts keeps the old one",
		})
	}
	return notes
}

// Finished keeps a run that could not move a rotation on from passing as done.
func (k Rotator) Finished(v *desired.View) []plan.Refusal {
	if v.Identity == nil || k.standsStill(v) || v.Identity.Rotation == nil && k.dueRotation(v) == nil {
		return nil
	}
	return []plan.Refusal{{
		Code:   plan.CodeRotationUnfinished,
		Reason: "the rotation cannot go on, since the cluster is not healthy, or in the middle of an upgrade",
		Remedy: "slipway status shows why",
	}}
}

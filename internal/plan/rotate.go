package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/state"
)

// This file decides which rotation is called for, and whether it can be made.

// RotateRequest is a rotate command.
type RotateRequest struct {
	Kind state.RotationKind
	// CAs are in the order of state.CAs.
	CAs  []state.CA
	Pods PodChoice
	// after is the serial of the key set that it replaces, so that it opens only once.
	after int
}

// Rotator opens, advances and closes rotations. Without a request it goes on with one that is open,
// and turns the encryption of Secrets on or off.
type Rotator struct{ Request *RotateRequest }

// PodChoice is what becomes of pods that may depend on the old key. Without one the
// rotation waits for it.
type PodChoice string

// The choices.
const (
	RestartPods PodChoice = "restart"
	KeepPods    PodChoice = "keep"
)

// Issuer is a CA in Vault.
type Issuer struct {
	// Ref names it for good, and Digest is its certificate's.
	Ref, Digest string
}

func (r RotateRequest) matches(open *state.Rotation) bool {
	return open != nil && open.Kind == r.Kind && slices.Equal(open.CAs, r.CAs)
}

// Settle makes the request resume a rotation like it that any host has open.
func (r RotateRequest) Settle(goal Goal, s state.Cluster) *RotateRequest {
	v := viewOf(goal, s)
	set, _ := v.keySource()
	if r.after = set.Serial; len(expiredCAs(v)) > 0 {
		return &r
	}
	// A worker may have been left out of one that ended long ago, if that did not need it.
	if r.matches(set.Rotation) || slices.ContainsFunc(v.managed, func(h *Host) bool {
		return v.isCurrent(h) && r.matches(h.facts.Identity.Rotation) && (h.isControlPlane() || needsWorkers(*h.facts.Identity.Rotation))
	}) {
		r.after = -1
	}
	return &r
}

// OpenRotation returns the one that is under way, or nil.
func OpenRotation(goal Goal, s state.Cluster) *state.Rotation {
	set, _ := viewOf(goal, s).keySource()
	return set.Rotation
}

// dueRotation returns one that has yet to be opened, without a stage, or nil.
func (k Rotator) dueRotation(v *View) *state.Rotation {
	if v.Identity == nil || !v.scope.IsWhole() {
		return nil
	}
	encrypts, asked, open := v.goal.Cluster.Security.Encrypts(), k.Request, v.Identity.Rotation
	isNew := asked != nil && asked.after == v.Identity.Serial
	r := &state.Rotation{Kind: state.RotateEncryptionKey}
	switch {
	case isNew && asked.Kind == state.RotateCA && len(expiredCAs(v)) > 0:
		r = &state.Rotation{Kind: asked.Kind, CAs: asked.CAs, Vault: v.goal.inVault(asked.CAs), Expired: true, Suspended: suspend(open, asked.CAs)}
	case open != nil:
		return nil
	case isNew:
		r = &state.Rotation{Kind: asked.Kind, CAs: asked.CAs, Vault: v.goal.inVault(asked.CAs)}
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

// authorities has the digest of the certificate of each CA that the file names.
func (g Goal) authorities() map[state.CA]string {
	digests := map[state.CA]string{}
	for ca, named := range g.Cluster.PKI.Authorities() {
		if named.Cert != "" {
			digests[ca] = state.Digest([]byte(named.Cert))
		}
	}
	for ca, issuer := range g.Issuers {
		digests[ca] = issuer.Digest
	}
	return digests
}

// inVault returns nil if the file has none of the CAs there.
func (g Goal) inVault(cas []state.CA) map[state.CA]string {
	var refs map[state.CA]string
	for _, ca := range cas {
		if issuer, ok := g.Issuers[ca]; ok {
			if refs == nil {
				refs = map[state.CA]string{}
			}
			refs[ca] = issuer.Ref
		}
	}
	return refs
}

func needsWorkers(r state.Rotation) bool {
	// A worker has nothing to lose with an expired CA, and none can be removed before it is replaced.
	return r.Kind == state.RotateCerts || slices.Contains(r.Stages(), state.PodStage) && !r.Expired
}

// absentFor names the nodes that a rotation concerns and this run does not reach.
func absentFor(v *View, r state.Rotation) []string {
	everyNode, missing := needsWorkers(r), map[string]bool{}
	for _, m := range v.voters() {
		missing[m.Name] = true
	}
	if api := v.Observed.API.Get(); api != nil && everyNode {
		for name := range api.Nodes {
			missing[name] = true
		}
	}
	for _, h := range v.hosts {
		if h.managed || h.removed && !v.isVoter(h) {
			delete(missing, h.Name)
		} else if everyNode || h.isControlPlane() {
			missing[h.Name] = true
		}
	}
	return slices.Sorted(maps.Keys(missing))
}

func rotateCommand(r state.Rotation) string {
	text := "slipway rotate " + string(r.Kind)
	if len(r.CAs) > 0 && len(r.CAs) < len(state.CAs()) {
		text += " " + strings.Join(titles(r.CAs), " ")
	}
	return text
}

const takePart = "Let every node take part, or take out what is lost: slipway remove NODE"

// fitKeys refuses a file or a command that is at odds with the key set.
func (k Rotator) fitKeys(v *View) []Refusal {
	set, source := v.keySource()
	refusals := distinctAuthorities(v, set)
	if source == nil {
		return refusals
	}
	refuse := func(code Code, remedy, reason string, args ...any) {
		refusals = append(refusals, Refusal{Code: code, Reason: fmt.Sprintf(reason, args...), Remedy: remedy})
	}
	open, due, asked := set.Rotation, k.dueRotation(v), k.Request
	if v.keyMaker() != nil {
		due = nil
	}
	expired := expiredCAs(v)
	switch {
	case len(expired) > 0 && (due == nil || !slices.Equal(due.CAs, expired)):
		r := state.Rotation{Kind: state.RotateCA, CAs: expired}
		refuse(CodeCertificateExpiring, "If the clock of "+source.Name+" is right, replace just that: "+rotateCommand(r), "nothing can be signed with the expired %s", rotatedName(r))
	case open != nil && due == nil && (v.scope.SkipsEdits || asked != nil && !asked.matches(open) && asked.after == set.Serial):
		refuse(CodeRotationUnfinished, "Finish it first: "+rotateCommand(*open), "a rotation of the %s is under way", rotatedName(*open))
	case asked != nil && asked.Kind == state.RotateEncryptionKey && due != nil && due.Key == "" && set.Plaintext:
		refuse(CodeKeyConflict, "To turn encryption on, remove security.encryptSecrets and run slipway apply", "Secrets are not encrypted, so there is no key to rotate")
	case due != nil && len(absentFor(v, *due)) > 0:
		refuse(CodeKeyConflict, takePart, "cannot begin a rotation of the %s without %s", rotatedName(*due), baseNames(absentFor(v, *due)))
	}
	named := v.goal.authorities()
	for _, ca := range state.CAs() {
		replacing, digest := due != nil && slices.Contains(due.CAs, ca), named[ca]
		switch {
		case replacing && digest != "" && digest == set.Signer(ca):
			refuse(CodeKeyConflict, "Name the new one under pki, or take it out to have Slipway make one", "the file names the %s CA that is in use", ca.Title())
		case !replacing && digest != "" && digest != set.Signer(ca) && digest != set.Digests[ca.Next().CertPath()]:
			refuse(CodeKeyConflict, "Name that one again, or change over: slipway rotate ca "+ca.Title(), "the file names another %s CA than the cluster has", ca.Title())
		case set.Vault[ca] != "" && v.goal.Cluster.PKI.Vault.Address == "":
			refuse(CodeKeyConflict, "Put pki.vault back. To leave Vault, keep it there until slipway rotate ca has ended", "the %s CA is in Vault, and the file does not say how to reach that", ca.Title())
		}
	}
	return refusals
}

// expiredCAs lists those whose signer has run out.
func expiredCAs(v *View) []state.CA {
	set, source := v.keySource()
	return slices.DeleteFunc(state.CAs(), func(ca state.CA) bool {
		return source == nil || !slices.ContainsFunc(source.facts.Authorities[ca], func(found state.Authority) bool {
			return found.Digest == set.Signer(ca) && source.facts.Now.After(found.NotAfter)
		})
	})
}

// distinctAuthorities keeps a certificate for one purpose from being good for another.
func distinctAuthorities(v *View, set state.KeySet) []Refusal {
	named := v.goal.authorities()
	for _, ca := range state.CAs() {
		for _, other := range state.CAs() {
			if digest := named[ca]; digest != "" && other != ca && (digest == named[other] || digest == set.Signer(other)) {
				return []Refusal{{
					Code:   CodeKeyConflict,
					Reason: fmt.Sprintf("the %s CA and the %s CA would be the same issuer", ca.Title(), other.Title()),
					Remedy: "Give each its own: a client of one would otherwise be trusted by the other",
				}}
			}
		}
	}
	return nil
}

// rotationNotes says why a rotation stands still.
func (k Rotator) rotationNotes(v *View) []Note {
	if v.Identity == nil || v.Identity.Rotation == nil {
		return nil
	}
	r := *v.Identity.Rotation
	switch absent := absentFor(v, r); {
	case len(absent) > 0:
		return []Note{{
			Code:    CodeRotationUnfinished,
			Remedy:  takePart,
			Node:    absent[0],
			LeftOut: true,
			Message: fmt.Sprintf("the rotation of the %s waits for %s\n  %s", rotatedName(r), baseNames(absent), takePart),
		}}
	case k.awaitsPodChoice(v) || !v.scope.HasControlPlane():
		return []Note{{
			Code:    CodeRotationUnfinished,
			Remedy:  "To finish it: " + rotateCommand(r),
			PutOff:  true,
			Message: fmt.Sprintf("the rotation of the %s is not finished. To finish it: %s", rotatedName(r), rotateCommand(r)),
		}}
	}
	return nil
}

// keyWarnings say what a command does to the holders of keys that Slipway cannot see.
func (k Rotator) keyWarnings(v *View) []Note {
	var notes []Note
	if r := k.Request; r != nil && slices.Contains(r.CAs, state.EtcdCA) {
		notes = append(notes, Note{
			Code:    CodeRotationIncomplete,
			Message: "other clients of etcd, such as a monitoring pod, need the new CA and a certificate from it",
		})
	}
	if r := k.Request; r != nil && r.Kind == state.RotateEncryptionKey && v.Identity != nil && v.Identity.Adopted {
		notes = append(notes, Note{
			Code:    CodeRotationIncomplete,
			Message: "only Secrets get a new key; any other resource that the adopted configuration encrypts keeps the old one",
		})
	}
	return notes
}

// rotationUnfinished keeps a run that could not move a rotation on from passing as done.
func (k Rotator) rotationUnfinished(v *View) []Refusal {
	if v.Identity == nil || len(k.rotationNotes(v)) > 0 || v.Identity.Rotation == nil && k.dueRotation(v) == nil {
		return nil
	}
	return []Refusal{{
		Code:   CodeRotationUnfinished,
		Reason: "the rotation cannot go on, since the cluster is not healthy, or in the middle of an upgrade",
		Remedy: "slipway status shows why",
	}}
}

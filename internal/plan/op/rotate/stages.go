package rotate

import (
	"fmt"
	"maps"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// Advance opens a rotation, moves it from stage to stage and closes it. It only makes
// the next key set: the other rules then find hosts and processes that lack it.
func (k Rotator) Advance(v *desired.View) plan.Verdict {
	if v.Identity.Rotation == nil && k.dueRotation(v) == nil || !atRest(v) {
		return plan.Verdict{}
	}
	return k.nextStage(v)
}

// ReplaceExpired opens a rotation of CAs that have run out. Nothing can be healthy,
// or be renewed, until they are replaced.
func (k Rotator) ReplaceExpired(v *desired.View) plan.Verdict {
	if due := k.dueRotation(v); due == nil || !due.Expired {
		return plan.Verdict{}
	}
	verdict := k.nextStage(v)
	verdict.Hold = true
	return verdict
}

func (k Rotator) nextStage(v *desired.View) plan.Verdict {
	r := k.dueRotation(v)
	next := v.Identity.KeySet
	next.Serial++
	var before []action.Action
	switch {
	case r != nil:
		r.Stage, next.Rotation = r.Stages()[0], r
	case k.awaitsPodChoice(v):
		return plan.Verdict{}
	default:
		r = v.Identity.Rotation
		before, next.Rotation = k.endOfStage(v, *r), following(*r)
	}
	if len(absentFor(v, *r)) > 0 {
		return plan.Verdict{}
	}
	if leavesOldSecrets(*r) {
		if purge := purgeSecrets(v); len(purge.Steps) > 0 {
			return purge
		}
	}
	reason := "end the rotation"
	if r := next.Rotation; r != nil && r.Resumed {
		reason = "go back to the rotation of the " + plan.RotatedName(*r)
	} else if r != nil {
		enterStage(&next, *r)
		reason = describeStage(*r)
	}
	step := v.KeyHolder().Step(plan.KindRotation, reason, append(before, action.AdvanceKeys{Next: next, Given: v.Goal.Authorities()})...)
	return plan.Offer(step)
}

// atRest says that every process runs with what its host has, and serves. That is the
// proof that it has loaded the present stage.
func atRest(v *desired.View) bool {
	versionsRest := v.Due == nil && v.AtRest()
	return len(v.Run.Running) == 0 && v.Bootstrapped && versionsRest && !slices.ContainsFunc(v.Managed, v.Unsettled) && v.TakesWorkloads()
}

// following returns a rotation at its next stage. After the last stage it returns the one that was suspended, or nil.
func following(r state.Rotation) *state.Rotation {
	stages := r.Stages()
	at := slices.Index(stages, r.Stage) + 1
	if at == len(stages) {
		return r.Suspended
	}
	r.Stage, r.Resumed = stages[at], false
	return &r
}

// suspend returns what is left of an open rotation once some CAs are replaced at one stroke.
func suspend(open *state.Rotation, replaced []state.CA) *state.Rotation {
	if open == nil {
		return nil
	}
	r := *open
	r.Resumed, r.Suspended = true, suspend(r.Suspended, replaced)
	r.CAs = lists.Without(r.CAs, func(ca state.CA) bool { return slices.Contains(replaced, ca) })
	r.Vault = maps.Clone(r.Vault)
	maps.DeleteFunc(r.Vault, func(ca state.CA, _ string) bool { return slices.Contains(replaced, ca) })
	if r.Kind == state.RotateCA && len(r.CAs) == 0 {
		return r.Suspended
	}
	// The stages for pods went with the cluster CA.
	if stages := r.Stages(); !slices.Contains(stages, r.Stage) {
		r.Stage = stages[0]
	}
	return &r
}

// endOfStage is what must be done, or proved, before a stage is left.
func (k Rotator) endOfStage(v *desired.View, r state.Rotation) []action.Action {
	switch {
	case r.Stage == state.RefreshStage:
		hosts := lists.Map(v.Managed, (*snapshot.Host).IP)
		return []action.Action{action.AwaitPodFiles{Hosts: hosts, Tokens: r.Kind == state.RotateAccountKey}}
	case r.Stage == state.PodStage:
		return []action.Action{action.SettleDependents{
			Rotation: r,
			Restart:  k.Request.Pods == RestartPods,
			Timeout:  v.Goal.Cluster.Rollout.Drain(),
		}}
	case r.Stage == state.SwitchStage && r.Kind == state.RotateEncryptionKey:
		return []action.Action{action.RewriteSecrets{Key: r.Key, Prefix: component.SecretsPrefix(*v.KeyHolder().Node)}}
	case r.Stage == state.DropStage && slices.ContainsFunc(r.CAs, func(ca state.CA) bool { return ca != state.EtcdCA }):
		return []action.Action{action.ForgetClientCAs{}}
	}
	return nil
}

// awaitsPodChoice says that only the operator can let the rotation go on.
func (k Rotator) awaitsPodChoice(v *desired.View) bool {
	r := v.Identity.Rotation
	return r != nil && r.Stage == state.PodStage && (k.Request == nil || k.Request.Pods == "")
}

// enterStage changes what the key set's record says of its files.
func enterStage(set *state.KeySet, r state.Rotation) {
	reloads := map[string]int{}
	maps.Copy(reloads, set.Reloads)
	for _, name := range reloading(r) {
		reloads[name] = set.Serial
	}
	if len(reloads) > 0 {
		set.Reloads = reloads
	}
	if r.Stage == state.DropStage || r.Stage == state.ReplaceStage {
		set.Revived = plan.StillRevived(set.Revived, r)
	}
	if r.Stage != state.SwitchStage && r.Stage != state.ReplaceStage {
		return
	}
	switch r.Kind {
	case state.RotateCerts:
		set.Reissued = set.Serial
	case state.RotateEncryptionKey:
		set.Plaintext = r.Key == ""
	case state.RotateCA:
		issuers := map[state.CA]string{}
		maps.Copy(issuers, set.Vault)
		maps.DeleteFunc(issuers, func(ca state.CA, _ string) bool { return slices.Contains(r.CAs, ca) })
		if maps.Copy(issuers, r.Vault); len(issuers) == 0 {
			issuers = nil
		}
		set.Vault = issuers
	}
}

// reloading lists the processes that must read the keys anew at a stage, beside those
// whose own certificates change.
func reloading(r state.Rotation) []string {
	switch {
	case r.Stage == state.RefreshStage:
		return []string{component.Kubelet}
	case r.Stage == state.PodStage:
		return []string{component.KubeProxy, component.CoreDNS}
	case r.Kind == state.RotateAccountKey && r.Stage == state.SwitchStage:
		return []string{component.APIServer, component.ControllerManager}
	case r.Kind == state.RotateEncryptionKey && r.Stage == state.TrustStage && r.Key == "":
		return nil // they all read what is not encrypted
	case r.Kind == state.RotateAccountKey, r.Kind == state.RotateEncryptionKey:
		return []string{component.APIServer}
	case r.Stage == state.SwitchStage:
		return nil
	}
	var names []string
	for _, ca := range r.CAs {
		names = append(names, component.Trusting(ca)...)
		if ca == state.ClusterCA && r.Stage != state.TrustStage {
			names = append(names, component.Kubelet)
		}
	}
	return names
}

func describeStage(r state.Rotation) string {
	what := plan.RotatedName(r)
	texts := map[state.RotationStage]string{
		state.TrustStage:   "accept a new " + what,
		state.SwitchStage:  "use the new " + what,
		state.DropStage:    "drop the old " + what,
		state.ReplaceStage: "replace the expired " + what,
		state.RefreshStage: "have the kubelets give pods new files",
		state.PodStage:     "see that every pod has them",
	}
	switch {
	case r.Kind != state.RotateEncryptionKey:
	case r.Key == "":
		texts[state.TrustStage] = "begin to turn encryption off"
		texts[state.SwitchStage] = "write Secrets unencrypted"
		texts[state.DropStage] = "rewrite every Secret, and drop the " + what
	default:
		texts[state.DropStage] = "rewrite every Secret, and drop any old " + what
	}
	return fmt.Sprintf("stage %s: %s", r.Stage, texts[r.Stage])
}

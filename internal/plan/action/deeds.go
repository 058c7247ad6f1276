package action

import (
	"github.com/slipway-k8s/slipway/internal/component/apiobject"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// This file has the names by which saved plans know what an action does. They are a stored format, and so stay
// when a type is renamed. A deed does not depend on which host leads.

func (a Restart) Deeds() []string {
	deeds := each("start ", a.Targets, func(target agentapi.RestartTarget) string { return target.Runner.Name })
	return append(deeds, Issue{Certificates: a.Certificates}.Deeds()...)
}

func (a Issue) Deeds() []string {
	return each("issue ", a.Certificates, func(cert state.Certificate) string { return cert.Path })
}

// Deeds is empty for a learner, since any join may have to clear up after itself.
func (a RemoveMember) Deeds() []string {
	if a.LearnerOnly {
		return nil
	}
	return []string{"RemoveMember"}
}

// Deeds names the add-on's content, and each object that it prunes.
func (a ApplyAddon) Deeds() []string {
	return append([]string{"apply " + a.Name + " " + a.Digest}, each("prune ", a.Prunes, state.AddonObject.String)...)
}

// Deeds also names each pod without a controller.
func (a DrainNode) Deeds() []string {
	return append([]string{"DrainNode"}, each("delete pod ", a.Prunes, itself)...)
}

func (a ApplyObjects) Deeds() []string {
	return each("apply ", a.Objects, func(o apiobject.Object) string { return o.Ref.String() })
}

func (a UpgradeProxy) Deeds() []string { return []string{"apply " + a.DaemonSet.Ref.String()} }

func (a DeleteObjects) Deeds() []string { return each("delete ", a.Refs, state.ObjectRef.String) }

func (a RemoveFiles) Deeds() []string { return each("remove ", a.Paths, itself) }

func (a Retire) Deeds() []string { return []string{"stop " + a.Process} }

func (a Launch) Deeds() []string { return []string{"start " + a.Process} }

func each[T any](verb string, items []T, name func(T) string) []string {
	return lists.Map(items, func(item T) string { return verb + name(item) })
}

func itself(name string) string { return name }

// These only serve other actions, or follow from which host leads. The files that a step writes are named by the step.

func (AwaitLeader) Deeds() []string     { return nil }
func (AwaitStorage) Deeds() []string    { return nil }
func (Declare) Deeds() []string         { return nil }
func (FillProxyChains) Deeds() []string { return nil }
func (HandOver) Deeds() []string        { return nil }
func (MakeDirs) Deeds() []string        { return nil }
func (Prune) Deeds() []string           { return nil }
func (PutFiles) Deeds() []string        { return nil }
func (ReleaseLease) Deeds() []string    { return nil }
func (Uncordon) Deeds() []string        { return nil }

// These are known by one name.

func (AddLearner) Deeds() []string       { return []string{"AddLearner"} }
func (AdvanceKeys) Deeds() []string      { return []string{"AdvanceKeys"} }
func (Archive) Deeds() []string          { return []string{"Archive"} }
func (AwaitHeartbeats) Deeds() []string  { return []string{"AwaitHeartbeats"} }
func (AwaitPodFiles) Deeds() []string    { return []string{"AwaitPodFiles"} }
func (CheckPods) Deeds() []string        { return []string{"CheckPods"} }
func (Claim) Deeds() []string            { return []string{"Claim"} }
func (Clean) Deeds() []string            { return []string{"Clean"} }
func (ClearNoSpace) Deeds() []string     { return []string{"ClearNoSpace"} }
func (Compact) Deeds() []string          { return []string{"Compact"} }
func (Defragment) Deeds() []string       { return []string{"Defragment"} }
func (DeleteNode) Deeds() []string       { return []string{"DeleteNode"} }
func (DeleteRecords) Deeds() []string    { return []string{"DeleteRecords"} }
func (Demote) Deeds() []string           { return []string{"Demote"} }
func (Enrol) Deeds() []string            { return []string{"Enrol"} }
func (Evict) Deeds() []string            { return []string{"Evict"} }
func (ForgetClientCAs) Deeds() []string  { return []string{"ForgetClientCAs"} }
func (KeepAgent) Deeds() []string        { return []string{"KeepHelper"} }
func (LetGo) Deeds() []string            { return []string{"LetGo"} }
func (MakeKeys) Deeds() []string         { return []string{"MakeKeys"} }
func (SetNodeMetadata) Deeds() []string  { return []string{"MarkNode"} }
func (MoveMember) Deeds() []string       { return []string{"MoveMember"} }
func (PlaceRestored) Deeds() []string    { return []string{"PlaceRestored"} }
func (Promote) Deeds() []string          { return []string{"Promote"} }
func (PullImage) Deeds() []string        { return []string{"PullImage"} }
func (PutBinary) Deeds() []string        { return []string{"PutBinary"} }
func (PutImage) Deeds() []string         { return []string{"PutImage"} }
func (PutUpkeep) Deeds() []string        { return []string{"PutUpkeep"} }
func (Alert) Deeds() []string            { return []string{"Alert"} }
func (Quiesce) Deeds() []string          { return []string{"Quiesce"} }
func (Reboot) Deeds() []string           { return []string{"Reboot"} }
func (RebuildInventory) Deeds() []string { return []string{"RebuildLedger"} }
func (RemovePods) Deeds() []string       { return []string{"RemovePods"} }
func (RepairRecords) Deeds() []string    { return []string{"RepairRecords"} }
func (ReplaceProxies) Deeds() []string   { return []string{"ReplaceProxies"} }
func (RequestRestart) Deeds() []string   { return []string{"RequestRestart"} }
func (ResetEtcd) Deeds() []string        { return []string{"ResetEtcd"} }
func (Retain) Deeds() []string           { return []string{"Retain"} }
func (RewriteSecrets) Deeds() []string   { return []string{"RewriteSecrets"} }
func (RunCommand) Deeds() []string       { return []string{"RunCommand"} }
func (RunGate) Deeds() []string          { return []string{"RunGate"} }
func (SetAside) Deeds() []string         { return []string{"SetAside"} }
func (SetIdentity) Deeds() []string      { return []string{"SetIdentity"} }
func (SetKernel) Deeds() []string        { return []string{"SetKernel"} }
func (SettleDependents) Deeds() []string { return []string{"SettleDependents"} }
func (StageRestore) Deeds() []string     { return []string{"StageRestore"} }
func (StopUnit) Deeds() []string         { return []string{"StopUnit"} }
func (StoreApplied) Deeds() []string     { return []string{"StoreApplied"} }
func (StoreUpgrade) Deeds() []string     { return []string{"StoreCourse"} }
func (StoreQueue) Deeds() []string       { return []string{"StoreQueue"} }
func (StoreMembership) Deeds() []string  { return []string{"StoreRoster"} }
func (TakeSnapshot) Deeds() []string     { return []string{"TakeSnapshot"} }

package agent

import (
	"context"
	"io"

	"github.com/slipway-k8s/slipway/internal/agent/artifacts"
	"github.com/slipway-k8s/slipway/internal/agent/etcddata"
	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/agent/inventory"
	"github.com/slipway-k8s/slipway/internal/agent/logs"
	"github.com/slipway-k8s/slipway/internal/agent/podnet"
	"github.com/slipway-k8s/slipway/internal/agent/share"
	"github.com/slipway-k8s/slipway/internal/agent/survey"
	"github.com/slipway-k8s/slipway/internal/agent/trial"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// Serve answers the CLI's calls on conn, until the CLI goes away.
func Serve(ctx context.Context, conn io.ReadWriteCloser) error { return newAgent().serve(ctx, conn) }

func (a *agent) serve(ctx context.Context, conn io.ReadWriteCloser) error {
	lock, fetched := &hostfs.RunLock{Path: layout.LockFile}, new(artifacts.Downloads)
	defer fetched.Clear()
	kept := &share.Store{Dir: layout.Agents, DiskOf: survey.DiskOf}
	unlock := func() error {
		kept.Clear()
		return lock.Release()
	}
	defer func() { _ = unlock() }() // the listener outlives its sessions
	s := agentapi.NewServer(lock.Held)

	handleLock(s, lock, unlock)
	agentapi.Listen.Handle(s, (&survey.HeldPorts{Lock: lock}).Listen)
	a.handleWatching(s)
	a.handleFacts(s)
	a.handleRecords(s)
	a.handleKeys(s)
	a.handleArtifacts(s, fetched, kept)
	a.handleProcesses(s)
	a.handleEtcd(s)
	a.handleHost(s)
	return s.Serve(ctx, conn)
}

func handleLock(s *agentapi.Server, lock *hostfs.RunLock, unlock func() error) {
	agentapi.Lock.Handle(s, lock.Take)
	agentapi.Unlock.Handle(s, action(func(context.Context, agentapi.None) error { return unlock() }))
}

// handleWatching has the calls with which any run observes the host, and sees a restart through.
func (a *agent) handleWatching(s *agentapi.Server) {
	agentapi.Observe.Handle(s, a.observe)
	agentapi.Slowdown.Handle(s, func(ctx context.Context, _ agentapi.None) (float64, error) {
		return a.processes.Slowdown.Now(ctx), nil
	})
	agentapi.Await.HandleCall(s, withProgress(a.processes.Await))
	agentapi.FinishRestart.HandleCall(s, func(ctx context.Context, _ agentapi.None, call *agentapi.Call) (agentapi.RestartResult, error) {
		return a.restarts.Finish(ctx, call.Progress, call.Milestone)
	})
	agentapi.Detour.HandleCall(s, a.processes.KeepDetour)
}

func (a *agent) handleFacts(s *agentapi.Server) {
	agentapi.ReadFiles.Handle(s, a.adopter.ReadFiles)
	agentapi.Survey.Handle(s, survey.Take)
	agentapi.Knock.Handle(s, survey.Knock)
	agentapi.TryPaths.Handle(s, a.processes.TryPaths)
	agentapi.PodLog.Handle(s, a.runtime.PodLog)
	agentapi.Log.HandleCall(s, func(ctx context.Context, req agentapi.LogRequest, call *agentapi.Call) (agentapi.LogResult, error) {
		return logs.Stream(ctx, req, call.Progress)
	})
	agentapi.StalePods.Handle(s, a.runtime.StalePods)
}

func (a *agent) handleRecords(s *agentapi.Server) {
	agentapi.History.Handle(s, a.store.History)
	agentapi.PutHistory.Handle(s, action(a.store.PutHistory))
	agentapi.NoteCredential.Handle(s, action(a.store.NoteCredential))
	agentapi.ReadApplied.Handle(s, func(context.Context, agentapi.None) (*state.Applied, error) {
		return hostfs.ReadRecord[state.Applied](a.store.Records, inventory.AppliedRecord)
	})
	agentapi.PutApplied.Handle(s, action(a.store.PutApplied))
	agentapi.SetIdentity.Handle(s, action(a.store.SetIdentity))
	agentapi.PutMembership.Handle(s, action(inventory.RecordWriter[state.Membership](a.store, inventory.MembershipRecord)))
	agentapi.PutUpgrade.Handle(s, action(inventory.RecordWriter[state.Upgrade](a.store, inventory.UpgradeRecord)))
	agentapi.PutQueue.Handle(s, action(inventory.RecordWriter[state.Queue](a.store, inventory.QueueRecord)))
	agentapi.RepairRecords.Handle(s, action(a.restarts.RepairRecords))
	agentapi.RebuildInventory.Handle(s, action(a.adopter.RebuildInventory))
	agentapi.PutFiles.Handle(s, action(a.store.PutFiles))
	agentapi.RemoveFiles.Handle(s, action(a.store.RemoveFiles))
}

func (a *agent) handleKeys(s *agentapi.Server) {
	agentapi.Sign.Handle(s, inventory.Sign)
	agentapi.ExportKeys.Handle(s, a.keys.ExportKeys)
	agentapi.MakeKeys.Handle(s, action(a.keys.MakeKeys))
	agentapi.AdvanceKeys.Handle(s, action(a.keys.AdvanceKeys))
	agentapi.Enrol.Handle(s, action(a.keys.Enrol))
	agentapi.NewKeys.Handle(s, a.keys.NewKeys)
	agentapi.PutCertificates.Handle(s, action(a.keys.PutCertificates))
}

func (a *agent) handleArtifacts(s *agentapi.Server, fetched *artifacts.Downloads, kept *share.Store) {
	images := &artifacts.Installer{Store: a.store, Runtime: a.runtime}
	trials := &trial.Runner{Runtime: a.runtime, Downloads: fetched}
	agentapi.PutBinary.HandleCall(s, upload(artifacts.PutBinary))
	agentapi.PutImage.HandleCall(s, upload(images.PutImage))
	agentapi.KeepBlob.HandleCall(s, func(ctx context.Context, req agentapi.KeepRequest, call *agentapi.Call) (agentapi.KeepResult, error) {
		return kept.Keep(ctx, req, call.Body)
	})
	agentapi.PutKept.Handle(s, action(func(ctx context.Context, req agentapi.KeptRequest) error {
		blob, err := kept.Open(req.Ticket)
		switch {
		case err != nil:
			return err
		case req.Artifact.Kind == release.Image:
			return images.PutCheckedImage(ctx, req.Artifact, blob)
		}
		return artifacts.PutBinary(ctx, req.BinaryRequest, blob)
	}))
	agentapi.FetchBinary.HandleCall(s, withProgress(fetched.FetchBinary))
	agentapi.FetchImage.HandleCall(s, withProgress(images.FetchImage))
	agentapi.PullImage.Handle(s, action(a.runtime.Pull))
	agentapi.HasLayers.Handle(s, a.runtime.HasLayers)
	agentapi.KeepAgent.Handle(s, action(artifacts.KeepAgent))
	agentapi.Prune.Handle(s, action(images.Prune))
	agentapi.Try.HandleCall(s, func(ctx context.Context, trial agentapi.Trial, call *agentapi.Call) (string, error) {
		return trials.Try(ctx, trial, call.Body)
	})
}

func (a *agent) handleProcesses(s *agentapi.Server) {
	agentapi.Declare.Handle(s, action(a.processes.Declare))
	agentapi.Launch.Handle(s, action(a.processes.Launch))
	agentapi.RequestRestart.Handle(s, action(a.store.RequestRestart))
	agentapi.BeginRestart.Handle(s, action(a.restarts.Begin))
	agentapi.StopUnit.Handle(s, action(a.processes.StopUnit))
	agentapi.RemovePods.Handle(s, action(a.processes.RemovePods))
	agentapi.Retire.Handle(s, action(a.processes.Retire))
	agentapi.Quiesce.Handle(s, action(a.processes.Quiesce))
}

func (a *agent) handleEtcd(s *agentapi.Server) {
	etcd := &etcddata.Manager{Store: a.store, Keys: a.keys, Runtime: a.runtime}
	agentapi.TakeSnapshot.Handle(s, action(etcd.TakeSnapshot))
	agentapi.ReadSnapshot.Handle(s, etcddata.ReadSnapshot)
	agentapi.ReadRevision.Handle(s, etcddata.ReadRevision)
	agentapi.Capture.HandleCall(s, etcd.Capture)
	agentapi.StageRestore.HandleCall(s, upload(etcd.StageRestore))
	agentapi.SetAside.Handle(s, action(etcd.SetAside))
	agentapi.PlaceRestored.Handle(s, action(etcddata.PlaceRestored))
	agentapi.ResetEtcd.Handle(s, action(etcd.ResetEtcd))
}

func (a *agent) handleHost(s *agentapi.Server) {
	agentapi.SetKernel.Handle(s, action(a.setKernel))
	agentapi.FillProxyChains.Handle(s, action(func(context.Context, agentapi.None) error { return podnet.FillProxyChains() }))
	agentapi.Reboot.Handle(s, action(a.reboot))
	agentapi.Demote.Handle(s, action(a.demote))
	agentapi.Claim.Handle(s, action(a.adopter.Claim))
	agentapi.Release.Handle(s, action(a.release))
	agentapi.Destroy.Handle(s, a.destroy)
}

// action adapts a handler that has no result.
func action[Request any](fn func(context.Context, Request) error) func(context.Context, Request) (agentapi.None, error) {
	return func(ctx context.Context, req Request) (agentapi.None, error) { return agentapi.None{}, fn(ctx, req) }
}

// upload adapts a handler that consumes the call's body.
func upload[Request any](
	fn func(context.Context, Request, io.Reader) error,
) func(context.Context, Request, *agentapi.Call) (agentapi.None, error) {
	return func(ctx context.Context, req Request, call *agentapi.Call) (agentapi.None, error) {
		return agentapi.None{}, fn(ctx, req, call.Body)
	}
}

// withProgress adapts a handler that reports its progress, and has no result.
func withProgress[Request any](
	fn func(context.Context, Request, func(string)) error,
) func(context.Context, Request, *agentapi.Call) (agentapi.None, error) {
	return func(ctx context.Context, req Request, call *agentapi.Call) (agentapi.None, error) {
		return agentapi.None{}, fn(ctx, req, call.Progress)
	}
}

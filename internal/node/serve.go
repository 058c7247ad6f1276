//go:build linux

package node

import (
	"context"
	"io"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/node/artifacts"
	"github.com/slipway-k8s/slipway/internal/node/etcddata"
	"github.com/slipway-k8s/slipway/internal/node/hostfs"
	"github.com/slipway-k8s/slipway/internal/node/inventory"
	"github.com/slipway-k8s/slipway/internal/node/logs"
	"github.com/slipway-k8s/slipway/internal/node/podnet"
	"github.com/slipway-k8s/slipway/internal/node/survey"
	"github.com/slipway-k8s/slipway/internal/node/trial"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/wire"
)

// Serve answers the CLI's calls on conn, until the CLI goes away.
func Serve(ctx context.Context, conn io.ReadWriteCloser) error {
	a := newAgent()
	lock, fetched := &hostfs.RunLock{Path: layout.LockFile}, new(artifacts.Downloads)
	defer fetched.Clear()
	s := wire.NewServer(lock.Held)

	handleLock(s, lock)
	a.handleFacts(s)
	a.handleRecords(s)
	a.handleKeys(s)
	a.handleArtifacts(s, fetched)
	a.handleProcesses(s)
	a.handleEtcd(s)
	a.handleHost(s)
	return s.Serve(ctx, conn)
}

func handleLock(s *wire.Server, lock *hostfs.RunLock) {
	ports := &survey.HeldPorts{Lock: lock}
	wire.Lock.Handle(s, lock.Take)
	wire.Unlock.Handle(s, action(func(context.Context, wire.None) error { return lock.Release() }))
	wire.Listen.Handle(s, ports.Listen)
}

func (a *agent) handleFacts(s *wire.Server) {
	wire.Observe.Handle(s, a.observe)
	wire.ReadFiles.Handle(s, a.adopter.ReadFiles)
	wire.Survey.Handle(s, survey.Take)
	wire.Knock.Handle(s, survey.Knock)
	wire.TryPaths.Handle(s, a.processes.TryPaths)
	wire.Slowdown.Handle(s, func(ctx context.Context, _ wire.None) (float64, error) {
		return a.processes.Slowdown.Now(ctx), nil
	})
	wire.PodLog.Handle(s, a.runtime.PodLog)
	wire.Log.HandleCall(s, withProgress(logs.Stream))
	wire.StalePods.Handle(s, a.runtime.StalePods)
}

func (a *agent) handleRecords(s *wire.Server) {
	history := inventory.NewHistory(a.store)
	wire.History.Handle(s, history.Read)
	wire.PutHistory.Handle(s, action(history.Put))
	wire.NoteCredential.Handle(s, action(history.NoteCredential))
	wire.ReadApplied.Handle(s, func(context.Context, wire.None) (*state.Applied, error) {
		return hostfs.ReadRecord[state.Applied](a.store.Records, inventory.AppliedRecord)
	})
	wire.PutApplied.Handle(s, action(a.store.PutApplied))
	wire.SetIdentity.Handle(s, action(a.store.SetIdentity))
	wire.PutMembership.Handle(s, action(inventory.RecordWriter[state.Membership](a.store, inventory.MembershipRecord)))
	wire.PutUpgrade.Handle(s, action(inventory.RecordWriter[state.Upgrade](a.store, inventory.UpgradeRecord)))
	wire.PutQueue.Handle(s, action(inventory.RecordWriter[state.Queue](a.store, inventory.QueueRecord)))
	wire.RepairRecords.Handle(s, action(a.restarts.RepairRecords))
	wire.RebuildInventory.Handle(s, action(a.adopter.RebuildInventory))
	wire.PutFiles.Handle(s, action(a.store.PutFiles))
	wire.RemoveFiles.Handle(s, action(a.store.RemoveFiles))
}

func (a *agent) handleKeys(s *wire.Server) {
	wire.Sign.Handle(s, inventory.Sign)
	wire.ExportKeys.Handle(s, a.keys.ExportKeys)
	wire.MakeKeys.Handle(s, action(a.keys.MakeKeys))
	wire.AdvanceKeys.Handle(s, action(a.keys.AdvanceKeys))
	wire.Enrol.Handle(s, action(a.keys.Enrol))
	wire.NewKeys.Handle(s, a.keys.NewKeys)
	wire.PutCertificates.Handle(s, action(a.keys.PutCertificates))
}

func (a *agent) handleArtifacts(s *wire.Server, fetched *artifacts.Downloads) {
	images, trials := artifacts.NewInstaller(a.store, a.runtime), trial.NewRunner(a.runtime, fetched)
	wire.PutBinary.HandleCall(s, upload(artifacts.PutBinary))
	wire.PutImage.HandleCall(s, upload(images.PutImage))
	wire.FetchBinary.HandleCall(s, withProgress(fetched.FetchBinary))
	wire.FetchImage.HandleCall(s, withProgress(images.FetchImage))
	wire.PullImage.Handle(s, action(a.runtime.Pull))
	wire.HasLayers.Handle(s, a.runtime.HasLayers)
	wire.KeepAgent.Handle(s, action(artifacts.KeepAgent))
	wire.Prune.Handle(s, action(images.Prune))
	wire.Try.HandleCall(s, func(ctx context.Context, trial wire.Trial, call *wire.Call) (string, error) {
		return trials.Try(ctx, trial, call.Body)
	})
}

func (a *agent) handleProcesses(s *wire.Server) {
	wire.Declare.Handle(s, action(a.processes.Declare))
	wire.Launch.Handle(s, action(a.processes.Launch))
	wire.Await.HandleCall(s, withProgress(a.processes.Await))
	wire.RequestRestart.Handle(s, action(a.store.RequestRestart))
	wire.BeginRestart.Handle(s, action(a.restarts.Begin))
	wire.FinishRestart.HandleCall(s, func(ctx context.Context, _ wire.None, call *wire.Call) (wire.RestartResult, error) {
		return a.restarts.Finish(ctx, call.Progress)
	})
	wire.StopUnit.Handle(s, action(a.processes.StopUnit))
	wire.RemovePods.Handle(s, action(a.processes.RemovePods))
	wire.Retire.Handle(s, action(a.processes.Retire))
	wire.Quiesce.Handle(s, action(a.processes.Quiesce))
}

func (a *agent) handleEtcd(s *wire.Server) {
	etcd := etcddata.NewManager(a.store, a.keys, a.runtime)
	wire.TakeSnapshot.Handle(s, action(etcd.TakeSnapshot))
	wire.ReadSnapshot.Handle(s, etcddata.ReadSnapshot)
	wire.Capture.HandleCall(s, etcd.Capture)
	wire.StageRestore.HandleCall(s, upload(etcd.StageRestore))
	wire.SetAside.Handle(s, action(etcd.SetAside))
	wire.PlaceRestored.Handle(s, action(etcddata.PlaceRestored))
	wire.ResetEtcd.Handle(s, action(etcd.ResetEtcd))
}

func (a *agent) handleHost(s *wire.Server) {
	wire.SetKernel.Handle(s, action(a.setKernel))
	wire.FillProxyChains.Handle(s, action(func(context.Context, wire.None) error { return podnet.FillProxyChains() }))
	wire.Detour.HandleCall(s, a.keepDetour)
	wire.Reboot.Handle(s, action(a.reboot))
	wire.Demote.Handle(s, action(a.demote))
	wire.Claim.Handle(s, action(a.adopter.Claim))
	wire.Release.Handle(s, action(a.release))
	wire.Destroy.Handle(s, a.destroy)
}

// action adapts a handler that has no result.
func action[Request any](fn func(context.Context, Request) error) func(context.Context, Request) (wire.None, error) {
	return func(ctx context.Context, req Request) (wire.None, error) { return wire.None{}, fn(ctx, req) }
}

// upload adapts a handler that consumes the call's body.
func upload[Request any](fn func(context.Context, Request, io.Reader) error) func(context.Context, Request, *wire.Call) (wire.None, error) {
	return func(ctx context.Context, req Request, call *wire.Call) (wire.None, error) {
		return wire.None{}, fn(ctx, req, call.Body)
	}
}

// withProgress adapts a handler that reports its progress, and has no result.
func withProgress[Request any](fn func(context.Context, Request, func(string)) error) func(context.Context, Request, *wire.Call) (wire.None, error) {
	return func(ctx context.Context, req Request, call *wire.Call) (wire.None, error) {
		return wire.None{}, fn(ctx, req, call.Progress)
	}
}

//go:build linux

// Package node is the helper's own side: it observes one host and acts on it.
// It holds no policy; what a host should have is decided in the CLI.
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

// Serve answers the CLI on conn until it goes away.
func Serve(ctx context.Context, conn io.ReadWriteCloser) error {
	h := newAgent()
	lock, fetched := &hostfs.RunLock{Path: layout.LockFile}, new(artifacts.Downloads)
	defer fetched.Clear()
	s := wire.NewServer(lock.Held)

	handleLock(s, lock)
	h.handleFacts(s)
	h.handleRecords(s)
	h.handleKeys(s)
	h.handleArtifacts(s, fetched)
	h.handleProcesses(s)
	h.handleEtcd(s)
	h.handleHost(s)
	return s.Serve(ctx, conn)
}

func handleLock(s *wire.Server, lock *hostfs.RunLock) {
	ports := &survey.HeldPorts{Lock: lock}
	wire.Lock.Handle(s, lock.Take)
	wire.Unlock.Handle(s, action(func(context.Context, wire.None) error { return lock.Release() }))
	wire.Listen.Handle(s, ports.Listen)
}

func (h *agent) handleFacts(s *wire.Server) {
	wire.Observe.Handle(s, h.observe)
	wire.ReadFiles.Handle(s, h.adopter.ReadFiles)
	wire.Survey.Handle(s, survey.Take)
	wire.Knock.Handle(s, survey.Knock)
	wire.TryPaths.Handle(s, h.processes.TryPaths)
	wire.Slowdown.Handle(s, func(ctx context.Context, _ wire.None) (float64, error) {
		return h.processes.Slowdown.Now(ctx), nil
	})
	wire.PodLog.Handle(s, h.runtime.PodLog)
	wire.Log.HandleCall(s, withProgress(logs.Stream))
	wire.StalePods.Handle(s, h.runtime.StalePods)
}

func (h *agent) handleRecords(s *wire.Server) {
	history := inventory.NewHistory(h.store)
	wire.History.Handle(s, history.Read)
	wire.PutHistory.Handle(s, action(history.Put))
	wire.NoteCredential.Handle(s, action(history.NoteCredential))
	wire.ReadApplied.Handle(s, func(context.Context, wire.None) (*state.Applied, error) {
		return hostfs.ReadRecord[state.Applied](h.store.Records, inventory.AppliedRecord)
	})
	wire.PutApplied.Handle(s, action(h.store.PutApplied))
	wire.SetIdentity.Handle(s, action(h.store.SetIdentity))
	wire.PutRoster.Handle(s, action(inventory.RecordWriter[state.Roster](h.store, inventory.MembershipRecord)))
	wire.PutCourse.Handle(s, action(inventory.RecordWriter[state.Course](h.store, inventory.UpgradeRecord)))
	wire.PutQueue.Handle(s, action(inventory.RecordWriter[state.Queue](h.store, inventory.QueueRecord)))
	wire.RepairRecords.Handle(s, action(h.restarts.RepairRecords))
	wire.RebuildLedger.Handle(s, action(h.adopter.RebuildInventory))
	wire.PutFiles.Handle(s, action(h.store.PutFiles))
	wire.RemoveFiles.Handle(s, action(h.store.RemoveFiles))
}

func (h *agent) handleKeys(s *wire.Server) {
	wire.Sign.Handle(s, inventory.Sign)
	wire.ExportKeys.Handle(s, h.keys.ExportKeys)
	wire.MakeKeys.Handle(s, action(h.keys.MakeKeys))
	wire.AdvanceKeys.Handle(s, action(h.keys.AdvanceKeys))
	wire.Enrol.Handle(s, action(h.keys.Enrol))
	wire.NewKeys.Handle(s, h.keys.NewKeys)
	wire.PutCertificates.Handle(s, action(h.keys.PutCertificates))
}

func (h *agent) handleArtifacts(s *wire.Server, fetched *artifacts.Downloads) {
	images, trials := artifacts.NewInstaller(h.store, h.runtime), trial.NewRunner(h.runtime, fetched)
	wire.PutBinary.HandleCall(s, upload(artifacts.PutBinary))
	wire.PutImage.HandleCall(s, upload(images.PutImage))
	wire.FetchBinary.HandleCall(s, withProgress(fetched.FetchBinary))
	wire.FetchImage.HandleCall(s, withProgress(images.FetchImage))
	wire.PullImage.Handle(s, action(h.runtime.Pull))
	wire.HasLayers.Handle(s, h.runtime.HasLayers)
	wire.KeepHelper.Handle(s, action(artifacts.KeepAgent))
	wire.Prune.Handle(s, action(images.Prune))
	wire.Try.HandleCall(s, func(ctx context.Context, trial wire.Trial, call *wire.Call) (string, error) {
		return trials.Try(ctx, trial, call.Body)
	})
}

func (h *agent) handleProcesses(s *wire.Server) {
	wire.Declare.Handle(s, action(h.processes.Declare))
	wire.Launch.Handle(s, action(h.processes.Launch))
	wire.Await.HandleCall(s, withProgress(h.processes.Await))
	wire.RequestRestart.Handle(s, action(h.store.RequestRestart))
	wire.BeginSwap.Handle(s, action(h.restarts.Begin))
	wire.FinishSwap.HandleCall(s, func(ctx context.Context, _ wire.None, call *wire.Call) (wire.SwapResult, error) {
		return h.restarts.Finish(ctx, call.Progress)
	})
	wire.StopUnit.Handle(s, action(h.processes.StopUnit))
	wire.RemovePods.Handle(s, action(h.processes.RemovePods))
	wire.Retire.Handle(s, action(h.processes.Retire))
	wire.Quiesce.Handle(s, action(h.processes.Quiesce))
}

func (h *agent) handleEtcd(s *wire.Server) {
	etcd := etcddata.NewManager(h.store, h.keys, h.runtime)
	wire.TakeSnapshot.Handle(s, action(etcd.TakeSnapshot))
	wire.ReadSnapshot.Handle(s, etcddata.ReadSnapshot)
	wire.Capture.HandleCall(s, etcd.Capture)
	wire.StageRestore.HandleCall(s, upload(etcd.StageRestore))
	wire.SetAside.Handle(s, action(etcd.SetAside))
	wire.PlaceRestored.Handle(s, action(etcddata.PlaceRestored))
	wire.ResetEtcd.Handle(s, action(etcd.ResetEtcd))
}

func (h *agent) handleHost(s *wire.Server) {
	wire.SetKernel.Handle(s, action(h.setKernel))
	wire.FillProxyChains.Handle(s, action(func(context.Context, wire.None) error { return podnet.FillProxyChains() }))
	wire.Detour.HandleCall(s, h.keepDetour)
	wire.Reboot.Handle(s, action(h.reboot))
	wire.Demote.Handle(s, action(h.demote))
	wire.Claim.Handle(s, action(h.adopter.Claim))
	wire.Release.Handle(s, action(h.release))
	wire.Destroy.Handle(s, h.destroy)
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

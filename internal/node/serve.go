//go:build linux

// Package node is the helper's own side: it observes one host and acts on it.
// It holds no policy; what a host should have is decided in the CLI.
package node

import (
	"context"
	"io"
	"sync"
	"syscall"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/node/podnet"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/wait"
	"github.com/slipway-k8s/slipway/internal/wire"
)

// agent holds the parts of the agent that several of its jobs share. Each process of the agent has one.
type agent struct {
	store     *Store
	units     Manager
	runtime   *runtimeClient
	keys      *keyring
	processes *supervisor
	restarts  *restarter
	adopter   *adopter
	// detouring lets one detour at a time change the host's tables.
	detouring sync.Mutex
}

func newAgent() *agent {
	syscall.Umask(0o022) // the login's umask must not decide any mode
	store, units := localStore(), new(Client)
	runtime := newRuntime(func() string { return runtimeSocket(store, units) }, wait.OnThisHost)
	keys, processes := newKeyring(store), newSupervisor(store, units, runtime, wait.OnThisHost)
	return &agent{
		store: store, units: units, runtime: runtime, keys: keys, processes: processes,
		restarts: newRestarter(processes, keys), adopter: newAdopter(store, units, runtime),
	}
}

// Serve answers the CLI on conn until it goes away.
func Serve(ctx context.Context, conn io.ReadWriteCloser) error {
	h := newAgent()
	lock, fetched := &RunLock{path: layout.LockFile}, new(downloads)
	defer fetched.clear()
	s := wire.NewServer(lock.held)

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

func handleLock(s *wire.Server, lock *RunLock) {
	ports := &heldPorts{lock: lock}
	wire.Lock.Handle(s, lock.take)
	wire.Unlock.Handle(s, action(func(context.Context, wire.None) error { return lock.release() }))
	wire.Listen.Handle(s, ports.listen)
}

func (h *agent) handleFacts(s *wire.Server) {
	wire.Observe.Handle(s, h.observe)
	wire.ReadFiles.Handle(s, h.adopter.readFiles)
	wire.Survey.Handle(s, takeSurvey)
	wire.Knock.Handle(s, knock)
	wire.TryPaths.Handle(s, h.processes.tryPaths)
	wire.Slowdown.Handle(s, func(ctx context.Context, _ wire.None) (float64, error) {
		return h.processes.slowdown.Now(ctx), nil
	})
	wire.PodLog.Handle(s, h.runtime.podLog)
	wire.Log.HandleCall(s, withProgress(streamLog))
	wire.StalePods.Handle(s, h.runtime.stalePods)
}

func (h *agent) handleRecords(s *wire.Server) {
	history := newHistory(h.store)
	wire.History.Handle(s, history.Read)
	wire.PutHistory.Handle(s, action(history.Put))
	wire.NoteCredential.Handle(s, action(history.noteCredential))
	wire.ReadApplied.Handle(s, func(context.Context, wire.None) (*state.Applied, error) {
		return readRecord[state.Applied](h.store.records, appliedRecord)
	})
	wire.PutApplied.Handle(s, action(h.store.putApplied))
	wire.SetIdentity.Handle(s, action(h.store.setIdentity))
	wire.PutRoster.Handle(s, action(recordWriter[state.Roster](h.store, membershipRecord)))
	wire.PutCourse.Handle(s, action(recordWriter[state.Course](h.store, upgradeRecord)))
	wire.PutQueue.Handle(s, action(recordWriter[state.Queue](h.store, queueRecord)))
	wire.RepairRecords.Handle(s, action(h.restarts.repairRecords))
	wire.RebuildLedger.Handle(s, action(h.adopter.RebuildInventory))
	wire.PutFiles.Handle(s, action(h.store.PutFiles))
	wire.RemoveFiles.Handle(s, action(h.store.RemoveFiles))
}

func (h *agent) handleKeys(s *wire.Server) {
	wire.Sign.Handle(s, sign)
	wire.ExportKeys.Handle(s, h.keys.exportKeys)
	wire.MakeKeys.Handle(s, action(h.keys.makeKeys))
	wire.AdvanceKeys.Handle(s, action(h.keys.advanceKeys))
	wire.Enrol.Handle(s, action(h.keys.enrol))
	wire.NewKeys.Handle(s, h.keys.newKeys)
	wire.PutCertificates.Handle(s, action(h.keys.putCertificates))
}

func (h *agent) handleArtifacts(s *wire.Server, fetched *downloads) {
	images, trials := newInstaller(h.store, h.runtime), newTrialRunner(h.runtime, fetched)
	wire.PutBinary.HandleCall(s, upload(putBinary))
	wire.PutImage.HandleCall(s, upload(images.putImage))
	wire.FetchBinary.HandleCall(s, withProgress(fetched.fetchBinary))
	wire.FetchImage.HandleCall(s, withProgress(images.fetchImage))
	wire.PullImage.Handle(s, action(h.runtime.pull))
	wire.HasLayers.Handle(s, h.runtime.hasLayers)
	wire.KeepHelper.Handle(s, action(keepAgent))
	wire.Prune.Handle(s, action(images.prune))
	wire.Try.HandleCall(s, func(ctx context.Context, trial wire.Trial, call *wire.Call) (string, error) {
		return trials.try(ctx, trial, call.Body)
	})
}

func (h *agent) handleProcesses(s *wire.Server) {
	wire.Declare.Handle(s, action(h.processes.declare))
	wire.Launch.Handle(s, action(h.processes.launch))
	wire.Await.HandleCall(s, withProgress(h.processes.await))
	wire.RequestRestart.Handle(s, action(h.store.requestRestart))
	wire.BeginSwap.Handle(s, action(h.restarts.Begin))
	wire.FinishSwap.HandleCall(s, func(ctx context.Context, _ wire.None, call *wire.Call) (wire.SwapResult, error) {
		return h.restarts.Finish(ctx, call.Progress)
	})
	wire.StopUnit.Handle(s, action(h.processes.stopUnit))
	wire.RemovePods.Handle(s, action(h.processes.removePods))
	wire.Retire.Handle(s, action(h.processes.retire))
	wire.Quiesce.Handle(s, action(h.processes.quiesce))
}

func (h *agent) handleEtcd(s *wire.Server) {
	etcd := newEtcdManager(h.store, h.keys, h.runtime)
	wire.TakeSnapshot.Handle(s, action(etcd.takeSnapshot))
	wire.ReadSnapshot.Handle(s, readSnapshot)
	wire.Capture.HandleCall(s, etcd.capture)
	wire.StageRestore.HandleCall(s, upload(etcd.stageRestore))
	wire.SetAside.Handle(s, action(etcd.setAside))
	wire.PlaceRestored.Handle(s, action(placeRestored))
	wire.ResetEtcd.Handle(s, action(etcd.resetEtcd))
}

func (h *agent) handleHost(s *wire.Server) {
	wire.SetKernel.Handle(s, action(h.setKernel))
	wire.FillProxyChains.Handle(s, action(func(context.Context, wire.None) error { return podnet.FillProxyChains() }))
	wire.Detour.HandleCall(s, h.keepDetour)
	wire.Reboot.Handle(s, action(h.reboot))
	wire.Demote.Handle(s, action(h.demote))
	wire.Claim.Handle(s, action(h.adopter.claim))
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

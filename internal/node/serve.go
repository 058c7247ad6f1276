//go:build linux

// Package node is the helper's own side: it observes one host and acts on it.
// It holds no policy; what a host should have is decided in the CLI.
package node

import (
	"context"
	"io"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/node/podnet"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/wait"
	"github.com/slipway-k8s/slipway/internal/wire"
)

// host is the helper's state for one connection.
type host struct {
	disk *disk
	lock hostLock
	cri  runtime
	// socket is that of the runtime which the cluster file says that the host has, or nil.
	socket atomic.Pointer[string]
	init   initSystem
	http   prober
	// unverified takes any certificate.
	unverified prober
	// keys holds private keys, by their certificate's path, until it is signed.
	keys      sync.Map
	ports     heldPorts
	downloads downloads
	slowdown  wait.Slowdown
	detouring sync.Mutex
}

func thisHost() *host {
	syscall.Umask(0o022) // the login's umask must not decide any mode
	records := &disk{records: layout.Records, spare: layout.Opt, balancerUnit: layout.Units + "/" + layout.BalancerUnit + ".service"}
	h := &host{disk: records, init: new(systemd), lock: hostLock{path: layout.LockFile}}
	h.cri.locate, h.unverified.anyIssuer = h.runtimeSocket, true
	h.slowdown = wait.OnThisHost
	h.cri.slowdown, h.http.slowdown, h.unverified.slowdown = h.slowdown, h.slowdown, h.slowdown
	return h
}

// Serve answers the CLI on conn until it goes away.
func Serve(ctx context.Context, conn io.ReadWriteCloser) error {
	h := thisHost()
	defer h.downloads.clear()
	s := wire.NewServer(h.lock.held)

	wire.Observe.Handle(s, h.observe)
	wire.Await.HandleCall(s, func(ctx context.Context, req wire.AwaitRequest, call *wire.Call) (wire.None, error) {
		return wire.None{}, h.await(ctx, req, call.Progress)
	})
	wire.PodLog.Handle(s, h.cri.podLog)
	wire.Log.HandleCall(s, func(ctx context.Context, req wire.LogRequest, call *wire.Call) (wire.None, error) {
		return wire.None{}, streamLog(ctx, req, call.Progress)
	})
	wire.ReadFiles.Handle(s, h.readFiles)
	wire.History.Handle(s, h.history)
	wire.ReadApplied.Handle(s, func(context.Context, wire.None) (*state.Applied, error) {
		return readRecord[state.Applied](h.disk, appliedRecord)
	})
	wire.Try.HandleCall(s, func(ctx context.Context, trial wire.Trial, call *wire.Call) (string, error) {
		return h.try(ctx, trial, call.Body)
	})
	wire.HasLayers.Handle(s, h.cri.hasLayers)
	wire.Survey.Handle(s, surveyHost)
	wire.Listen.Handle(s, h.listen)
	wire.Knock.Handle(s, knock)
	wire.TryPaths.Handle(s, h.tryPaths)
	wire.Slowdown.Handle(s, func(ctx context.Context, _ wire.None) (float64, error) { return h.slowdown.Now(ctx), nil })
	wire.Sign.Handle(s, sign)
	wire.NoteCredential.Handle(s, action(h.noteCredential))
	wire.ExportKeys.Handle(s, h.exportKeys)
	wire.Lock.Handle(s, h.lock.take)
	wire.Unlock.Handle(s, action(func(context.Context, wire.None) error { return h.lock.release() }))

	wire.MakeKeys.Handle(s, action(h.makeKeys))
	wire.Enrol.Handle(s, action(h.enrol))
	wire.SetIdentity.Handle(s, action(h.setIdentity))
	wire.PutApplied.Handle(s, action(h.putApplied))
	wire.PutFiles.Handle(s, action(h.disk.put))
	wire.RemoveFiles.Handle(s, action(h.disk.remove))
	wire.PutBinary.HandleCall(s, upload(putBinary))
	wire.PutImage.HandleCall(s, upload(h.putImage))
	wire.FetchBinary.HandleCall(s, func(ctx context.Context, req wire.FetchRequest, call *wire.Call) (wire.None, error) {
		return wire.None{}, h.downloads.fetchBinary(ctx, req, call.Progress)
	})
	wire.FetchImage.HandleCall(s, func(ctx context.Context, req wire.FetchRequest, call *wire.Call) (wire.None, error) {
		return wire.None{}, h.fetchImage(ctx, req, call.Progress)
	})
	wire.KeepHelper.Handle(s, action(keepHelper))
	wire.SetKernel.Handle(s, action(h.setKernel))
	wire.FillProxyChains.Handle(s, action(func(context.Context, wire.None) error { return podnet.FillProxyChains() }))
	wire.NewKeys.Handle(s, h.newKeys)
	wire.PutCertificates.Handle(s, action(h.putCertificates))
	wire.Declare.Handle(s, action(h.declare))
	wire.Launch.Handle(s, action(h.launch))
	wire.RequestRestart.Handle(s, action(h.requestRestart))
	wire.BeginSwap.Handle(s, action(h.beginSwap))
	wire.FinishSwap.HandleCall(s, func(ctx context.Context, _ wire.None, call *wire.Call) (wire.SwapResult, error) {
		return h.finishSwap(ctx, call.Progress)
	})
	wire.Detour.HandleCall(s, h.keepDetour)
	wire.RemovePods.Handle(s, action(h.removePods))
	wire.Retire.Handle(s, action(h.retire))
	wire.PullImage.Handle(s, action(h.cri.pull))
	wire.ResetEtcd.Handle(s, action(h.resetEtcd))
	wire.Demote.Handle(s, action(h.demote))
	wire.PutRoster.Handle(s, action(put[state.Roster](h.disk, rosterRecord)))
	wire.PutCourse.Handle(s, action(put[state.Course](h.disk, courseRecord)))
	wire.PutQueue.Handle(s, action(put[state.Queue](h.disk, queueRecord)))
	wire.RepairRecords.Handle(s, action(h.repairRecords))
	wire.RebuildLedger.Handle(s, action(h.rebuildLedger))
	wire.Quiesce.Handle(s, action(h.quiesce))
	wire.Reboot.Handle(s, action(h.reboot))
	wire.TakeSnapshot.Handle(s, action(h.takeSnapshot))
	wire.Capture.HandleCall(s, h.capture)
	wire.Prune.Handle(s, action(h.prune))
	wire.PutHistory.Handle(s, action(h.putHistory))
	wire.Destroy.Handle(s, h.destroy)
	wire.Claim.Handle(s, action(h.claim))
	wire.Release.Handle(s, action(h.release))

	wire.AdvanceKeys.Handle(s, action(h.advanceKeys))
	wire.StalePods.Handle(s, h.stalePods)
	wire.ReadSnapshot.Handle(s, readSnapshot)
	wire.StageRestore.HandleCall(s, upload(h.stageRestore))
	wire.SetAside.Handle(s, action(h.setAside))
	wire.PlaceRestored.Handle(s, action(h.placeRestored))
	wire.StopUnit.Handle(s, action(h.stopUnit))

	return s.Serve(ctx, conn)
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

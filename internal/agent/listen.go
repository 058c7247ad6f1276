package agent

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/slipway-k8s/slipway/internal/agent/artifacts"
	"github.com/slipway-k8s/slipway/internal/agent/etcddata"
	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/agent/inventory"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/pki"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// This file answers the control plane's upkeep. The host's own gets every call, through a socket that only root can open.
// Other hosts' come over TLS, and get only those that renew certificates and keep snapshots. None of these reads a key,
// signs, or changes what a process runs.

const (
	handshakeTimeout = 10 * time.Second
	// acceptPause follows a failure such as a lack of file descriptors.
	acceptPause = time.Second
)

// Listen answers the upkeep until ctx ends.
func Listen(ctx context.Context, address netip.AddrPort) error {
	a := newAgent()
	remote, err := new(net.ListenConfig).Listen(ctx, "tcp", address.String())
	if err != nil {
		return err
	}
	defer remote.Close()
	if err := os.Remove(layout.ListenerSocket); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	local, err := new(net.ListenConfig).Listen(ctx, "unix", layout.ListenerSocket)
	if err != nil {
		return err
	}
	defer local.Close()
	if err := os.Chmod(layout.ListenerSocket, 0o600); err != nil {
		return err
	}
	var both sync.WaitGroup
	both.Go(func() {
		answerEach(ctx, local, func(conn net.Conn) error {
			defer debug.FreeOSMemory() // Minutes pass until the next session.
			return a.serve(ctx, conn)
		})
	})
	both.Go(func() {
		answerEach(ctx, remote, func(conn net.Conn) error { return a.serveRemote(ctx, conn, address.Addr()) })
	})
	both.Wait()
	return nil
}

// answerEach logs no failure, since anyone can connect, and the upkeep reports its own.
func answerEach(ctx context.Context, listener net.Listener, answer func(net.Conn) error) {
	var sessions sync.WaitGroup
	defer sessions.Wait()
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	for ctx.Err() == nil {
		conn, err := listener.Accept()
		if err != nil {
			select {
			case <-ctx.Done():
			case <-time.After(acceptPause):
			}
			continue
		}
		sessions.Go(func() {
			defer conn.Close()
			_ = answer(conn)
		})
	}
}

// kubeletTLS reads the files for each connection, since the upkeep and rotations replace them.
func kubeletTLS(*tls.ClientHelloInfo) (*tls.Config, error) {
	cert, certErr := os.ReadFile(layout.KubeletCert)
	key, keyErr := os.ReadFile(inventory.KeyPath(layout.KubeletCert))
	ca, caErr := os.ReadFile(layout.CACert)
	if err := errors.Join(certErr, keyErr, caErr); err != nil {
		return nil, err
	}
	return pki.ListenerTLS(cert, key, ca)
}

func (a *agent) serveRemote(ctx context.Context, raw net.Conn, own netip.Addr) error {
	conn := tls.Server(raw, &tls.Config{MinVersion: tls.VersionTLS13, GetConfigForClient: kubeletTLS})
	greeting, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	if err := conn.HandshakeContext(greeting); err != nil {
		return err
	}
	// A client of TLS 1.3 learns only from what follows that it was admitted.
	if _, err := io.WriteString(conn, agentapi.Greeting); err != nil {
		return err
	}
	defer debug.FreeOSMemory()
	return a.serveUpkeep(ctx, conn, own)
}

func (a *agent) serveUpkeep(ctx context.Context, conn io.ReadWriteCloser, own netip.Addr) error {
	lock := &hostfs.RunLock{Path: layout.LockFile}
	defer func() { _ = lock.Release() }() // the file is closed in any case
	s := agentapi.NewServer(lock.Held)
	s.Connect = func(ctx context.Context, network, address string) (net.Conn, error) {
		if target, err := netip.ParseAddrPort(address); err != nil || target.Addr() != own && !target.Addr().IsLoopback() {
			return nil, fmt.Errorf("%s is not on this host", address)
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	etcd := &etcddata.Manager{Store: a.store, Keys: a.keys, Runtime: a.runtime}
	images := &artifacts.Installer{Store: a.store, Runtime: a.runtime}
	ownServer := "https://" + netip.AddrPortFrom(own, layout.APIServerPort).String()

	handleLock(s, lock, lock.Release)
	a.handleWatching(s)
	agentapi.History.Handle(s, a.store.History)
	agentapi.PutHistory.Handle(s, action(a.store.PutHistory))
	agentapi.NewKeys.Handle(s, guarded(a.checkRenewal, a.keys.NewKeys))
	agentapi.PutCertificates.Handle(s, action(func(ctx context.Context, issued []agentapi.Issued) (err error) {
		if issued, err = a.keys.VetRenewals(issued, ownServer); err != nil {
			return err
		}
		return a.keys.PutCertificates(ctx, issued)
	}))
	agentapi.BeginRestart.Handle(s, guarded(checkRestartAsIs, action(func(ctx context.Context, req agentapi.RestartTransaction) (err error) {
		if req.Certificates, err = a.keys.VetRenewals(req.Certificates, ownServer); err != nil {
			return err
		}
		return a.restarts.Begin(ctx, req)
	})))
	agentapi.TakeSnapshot.Handle(s, guarded(func(s state.Snapshot) error { return checkScheduled(s.Name) }, action(etcd.TakeSnapshot)))
	agentapi.Prune.Handle(s, guarded(checkPrune, action(images.Prune)))
	return s.Serve(ctx, conn)
}

// guarded returns a handler that refuses what check does.
func guarded[Request, Result any](
	check func(Request) error, handle func(context.Context, Request) (Result, error),
) func(context.Context, Request) (Result, error) {
	return func(ctx context.Context, req Request) (result Result, _ error) {
		if err := check(req); err != nil {
			return result, err
		}
		return handle(ctx, req)
	}
}

// checkRenewal admits only certificates that the host has. No other can be stored, for want of a key.
func (a *agent) checkRenewal(req agentapi.NewKeysRequest) error {
	inv, err := a.store.Inventory()
	if err != nil {
		return err
	}
	for _, cert := range req.Certificates {
		if e := inv.Entries[cert.Path]; e.Kind != inventory.KindCert || e.Form != cert.Form {
			return fmt.Errorf("%s is none of this host's certificates", cert.Path)
		}
	}
	return nil
}

func checkRestartAsIs(req agentapi.RestartTransaction) error {
	changes := func(t agentapi.RestartTarget) bool { return !t.AsIs }
	if len(req.Files.Dirs)+len(req.Files.Labels)+len(req.Files.Files)+len(req.Clear) > 0 || slices.ContainsFunc(req.Targets, changes) {
		return errors.New("the upkeep restarts processes only as they are")
	}
	return nil
}

func checkScheduled(names ...string) error {
	if i := slices.IndexFunc(names, func(name string) bool { return !state.IsScheduled(name) }); i >= 0 {
		return fmt.Errorf("%q is no scheduled snapshot", names[i])
	}
	return nil
}

func checkPrune(req agentapi.PruneRequest) error {
	if len(req.Binaries)+len(req.Images) > 0 {
		return errors.New("the upkeep removes only snapshots")
	}
	return checkScheduled(req.Snapshots...)
}

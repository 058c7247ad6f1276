//go:build bench

package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"

	"github.com/vishvananda/netlink"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"golang.org/x/sys/unix"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/pki"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/test/fakes/etcdtest"
)

const (
	agentProgram = "bin/slipway-node"
	// etcdOf is the version of Kubernetes whose etcd runs.
	etcdOf      = "v1.34.3"
	etcdAddress = "127.0.0.1:2379"
)

// etcdHost is as much of a host as a backup needs: the agent and etcd, with a
// loopback, an /etc, a /run and a /var/lib of their own.
type etcdHost struct {
	dir         string
	key         etcdtest.Key
	agent, etcd *exec.Cmd
	client      *agentapi.Client
	conn        *grpc.ClientConn
}

// start needs a close even if it fails.
func (h *etcdHost) start(ctx context.Context, etcdProgram string) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // for good, so that the thread ends with its namespaces
		done <- h.startInside(ctx, etcdProgram)
	}()
	return <-done
}

func (h *etcdHost) startInside(ctx context.Context, etcdProgram string) error {
	if err := h.isolate(); err != nil {
		return err
	}
	if err := h.startAgent(ctx); err != nil {
		return err
	}
	const cert, key, ca = layout.PKI + "/etcd/healthcheck-client.crt", layout.PKI + "/etcd/healthcheck-client.key", layout.PKI + "/etcd/ca.crt"
	keys, err := h.enrol(ctx)
	if err != nil {
		return err
	}
	leaf, err := pki.NewKey()
	if err != nil {
		return err
	}
	subject := state.Subject{CA: state.EtcdCA, CommonName: "bench", IPs: []netip.Addr{netip.MustParseAddr("127.0.0.1")}, Server: true, Client: true}
	request, err := leaf.Request(subject)
	if err != nil {
		return err
	}
	signed, err := pki.Sign(keys[ca], keys[state.EtcdCA.KeyPath()], subject, request, time.Now(), 24*time.Hour)
	if err != nil {
		return err
	}
	if err := errors.Join(os.WriteFile(cert, signed, 0o600), os.WriteFile(key, leaf.PEM, 0o600)); err != nil {
		return err
	}
	h.etcd = exec.CommandContext(ctx, etcdProgram, "--data-dir="+layout.EtcdData, "--cert-file="+cert, "--key-file="+key,
		"--listen-client-urls=https://"+etcdAddress, "--advertise-client-urls=https://"+etcdAddress, "--listen-peer-urls=http://127.0.0.1:2380",
		fmt.Sprint("--quota-backend-bytes=", 2*largeDatabase), "--unsafe-no-fsync", "--log-level=error")
	h.etcd.Stderr = os.Stderr
	if err := h.etcd.Start(); err != nil {
		return err
	}
	config, err := pki.ClientTLS(signed, leaf.PEM, keys[ca])
	if err != nil {
		return err
	}
	h.conn, err = grpc.NewClient("passthrough:///"+etcdAddress, grpc.WithTransportCredentials(credentials.NewTLS(config)),
		grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
			return h.client.DialContext(ctx, "tcp", address)
		}))
	return err
}

// isolate acts on the calling thread, and so on the programs that it starts.
func (h *etcdHost) isolate() error {
	if err := unix.Unshare(unix.CLONE_NEWNS | unix.CLONE_NEWNET); err != nil {
		return err
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	for _, target := range []string{"/etc", "/run", "/var/lib"} {
		source := filepath.Join(h.dir, target)
		if err := os.MkdirAll(source, 0o700); err != nil {
			return err
		}
		if err := unix.Mount(source, target, "", unix.MS_BIND, ""); err != nil {
			return err
		}
	}
	return netlink.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: "lo"}})
}

func (h *etcdHost) startAgent(ctx context.Context) error {
	h.agent = exec.CommandContext(ctx, agentProgram, "serve")
	h.agent.Stderr = os.Stderr
	in, inErr := h.agent.StdinPipe()
	out, outErr := h.agent.StdoutPipe()
	if err := errors.Join(inErr, outErr, h.agent.Start()); err != nil {
		return err
	}
	_, err := io.CopyN(io.Discard, out, int64(len(agentapi.Greeting)))
	if err != nil {
		return err
	}
	if h.client, err = agentapi.NewClient(struct {
		io.Reader
		io.WriteCloser
	}{out, in}); err != nil {
		return err
	}
	_, err = agentapi.Lock.Call(ctx, h.client, state.Holder{Who: "bench"})
	return err
}

func (h *etcdHost) enrol(ctx context.Context) (map[string][]byte, error) {
	keys, err := pki.NewKeySet(pki.Authorities{Lifetime: 24 * time.Hour}, false, time.Now())
	if err != nil {
		return nil, err
	}
	h.key = etcdtest.NewKey("key1")
	keys[layout.EncryptionConfig] = etcdtest.EncryptionConfig(h.key)
	identity := state.Identity{Cluster: "bench", ControlPlane: true, KeySet: state.KeySet{ClusterID: "bench", Digests: map[string]string{}}}
	for path, content := range keys {
		identity.Digests[path] = state.Digest(content)
	}
	_, err = agentapi.Enrol.Call(ctx, h.client, agentapi.EnrolRequest{Identity: identity, Keys: keys})
	return keys, err
}

// fill writes Secrets of 4 KiB until the database has that size.
func (h *etcdHost) fill(ctx context.Context, size int64) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Minute)
	defer cancel()
	plain := make([]byte, 4<<10)
	for {
		self, err := pb.NewMaintenanceClient(h.conn).Status(ctx, &pb.StatusRequest{}, grpc.WaitForReady(true))
		if err != nil || self.DbSize >= size {
			return err
		}
		var batch pb.TxnRequest
		for range 128 { // the most that etcd takes
			put := &pb.PutRequest{Key: []byte("/registry/secrets/default/" + rand.Text()), Value: h.key.Encrypt(plain)}
			batch.Success = append(batch.Success, &pb.RequestOp{Request: &pb.RequestOp_RequestPut{RequestPut: put}})
		}
		if _, err := pb.NewKVClient(h.conn).Txn(ctx, &batch); err != nil {
			return err
		}
	}
}

func (h *etcdHost) close() {
	if h.conn != nil {
		h.conn.Close()
	}
	for _, cmd := range []*exec.Cmd{h.etcd, h.agent} {
		if cmd != nil && cmd.Process != nil {
			_ = cmd.Process.Kill() // it may have ended
			_ = cmd.Wait()
		}
	}
}

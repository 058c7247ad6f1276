//go:build e2e

package etcdtest

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/slipway-k8s/slipway/internal/client/etcd"
	"github.com/slipway-k8s/slipway/internal/lib/wait"
	"github.com/slipway-k8s/slipway/test/fakes/porttest"
)

// Member is a real etcd on loopback.
type Member struct {
	Name, PeerURL, DataDir string
	// Client and KV work while it runs.
	Client *etcd.Client
	KV     pb.KVClient

	t               *testing.T
	program, listen string
	process         *exec.Cmd
}

// New prepares a member of the etcd that make artifacts gathered for a version of Kubernetes.
func New(t *testing.T, kubernetes, name string) *Member {
	t.Helper()
	cache := os.Getenv("SLIPWAY_CACHE")
	if cache == "" {
		user, err := os.UserCacheDir()
		check(t, err)
		cache = filepath.Join(user, "slipway")
	}
	m := &Member{Name: name, PeerURL: "http://" + porttest.Reserve(t).String(), DataDir: t.TempDir(),
		t: t, program: filepath.Join(cache, "binaries", kubernetes, "etcd"), listen: porttest.Reserve(t).String()}
	t.Cleanup(m.Stop)
	return m
}

// Start runs it, as a cluster of its own unless the flags say otherwise.
func (m *Member) Start(flags ...string) {
	m.t.Helper()
	log := filepath.Join(m.t.TempDir(), "log")
	m.process = exec.Command(m.program, append([]string{
		"--name=" + m.Name, "--data-dir=" + m.DataDir, "--auto-tls", "--log-outputs=" + log, "--log-level=warn",
		"--listen-client-urls=https://" + m.listen, "--advertise-client-urls=https://" + m.listen,
		"--listen-peer-urls=" + m.PeerURL, "--initial-advertise-peer-urls=" + m.PeerURL, "--initial-cluster=" + m.Name + "=" + m.PeerURL,
	}, flags...)...)
	if err := m.process.Start(); err != nil {
		m.process = nil
		m.t.Fatalf("%v: run make artifacts", err)
	}
	config := &tls.Config{InsecureSkipVerify: true} // the member made its own certificate
	conn, err := grpc.NewClient("passthrough:///"+m.listen, grpc.WithTransportCredentials(credentials.NewTLS(config)))
	check(m.t, err)
	client, err := etcd.New(m.listen, config, new(net.Dialer).DialContext)
	check(m.t, err)
	m.Client, m.KV = client, pb.NewKVClient(conn)
	m.t.Cleanup(func() {
		conn.Close()
		client.Close()
		if text, _ := os.ReadFile(log); m.t.Failed() {
			m.t.Logf("the log of %s ends with:\n%s", m.Name, text[max(0, len(text)-3000):])
		}
	})
}

// Await returns once it serves with a quorum.
func (m *Member) Await() {
	m.t.Helper()
	Eventually(m.t, func(ctx context.Context) error {
		_, err := m.Client.Observe(ctx)
		return err
	})
}

// Stop ends it cleanly, if it runs.
func (m *Member) Stop() {
	if m.process != nil {
		_ = m.process.Process.Signal(syscall.SIGTERM) // it may have crashed
		_ = m.process.Wait()                          // it ends by raising the signal again
		m.process = nil
	}
}

// Fill writes values under a key until etcd has no space for more.
func (m *Member) Fill(key string) {
	m.t.Helper()
	value := make([]byte, 256<<10)
	for range 1000 {
		if _, err := m.KV.Put(m.t.Context(), &pb.PutRequest{Key: []byte(key), Value: value}); err != nil {
			if want := "database space exceeded"; !strings.Contains(err.Error(), want) {
				m.t.Fatal(err)
			}
			return
		}
	}
	m.t.Fatal("etcd never ran out of space")
}

// Eventually waits until try succeeds.
func Eventually(t *testing.T, try func(context.Context) error) {
	t.Helper()
	check(t, wait.For(t.Context(), 100*time.Millisecond, 2*time.Minute, func(string) {}, func(ctx context.Context) (missing string, _ error) {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		if err := try(ctx); err != nil {
			missing = fmt.Sprint(err)
		}
		return missing, nil
	}))
}

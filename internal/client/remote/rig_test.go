package remote

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

// workstation is a Dialer that sees nothing of this machine's home, agent or sudo.
type workstation struct {
	*Dialer
	home    string
	key     testKey
	keyFile string
}

func newWorkstation(t *testing.T) *workstation {
	t.Helper()
	w := &workstation{home: t.TempDir(), key: newKey(t)}
	w.keyFile = w.key.save(t, filepath.Join(w.home, "key"), "")
	script, err := os.ReadFile(testdata(t, "helper.sh"))
	must(t, err)
	nodeAgents := map[string]string{}
	for _, arch := range []string{"amd64", "arm64"} {
		nodeAgents[arch] = write(t, filepath.Join(w.home, arch), []byte(string(script)+"# "+arch+"\n"))
	}
	w.Dialer = NewDialer(nil)
	w.launcher.find, w.timeout = func(arch string) (string, error) { return nodeAgents[arch], nil }, time.Minute
	w.keys.home, w.agentSocket = w.home, ""
	w.config.Home, w.config.SystemDir = w.home, filepath.Join(w.home, "etc")
	// Both are relative to the folder that stands for the host.
	w.launcher.dir, w.launcher.sudo = "opt/helpers", "bin/sudo"
	w.launcher.superuser = username(t)
	t.Cleanup(func() { w.Close() })
	return w
}

// enlargeNodeAgent makes it larger than an SSH window.
func (w *workstation) enlargeNodeAgent(t *testing.T) {
	t.Helper()
	appendLine(t, filepath.Join(w.home, runtime.GOARCH), strings.Repeat("# padding\n", 300_000))
}

func (w *workstation) knownHosts() string { return filepath.Join(w.home, ".ssh", "known_hosts") }

// configure writes ~/.ssh/config.
func (w *workstation) configure(t *testing.T, lines ...string) string {
	t.Helper()
	return write(t, filepath.Join(w.home, ".ssh", "config"), []byte(strings.Join(lines, "\n")))
}

// typist gives one answer to every question.
type typist struct {
	answer func() (string, error)
	asked  atomic.Int32
}

func (p *typist) Secret(string) (string, error) {
	p.asked.Add(1)
	return p.answer()
}

func (p *typist) Confirm(question string) bool {
	answer, _ := p.Secret(question)
	return answer == "yes"
}

// answer gives the workstation a terminal, and returns the count of questions.
func (w *workstation) answer(text string) *atomic.Int32 {
	p := &typist{answer: func() (string, error) { return text, nil }}
	w.person.terminal = p
	return &p.asked
}

// runAgent gives the workstation an agent that holds keys.
func (w *workstation) runAgent(t *testing.T, keys ...testKey) {
	t.Helper()
	ring := agent.NewKeyring()
	for _, key := range keys {
		must(t, ring.Add(agent.AddedKey{PrivateKey: key.private}))
	}
	w.agentSocket = listen(t, "unix", socketPath(t), func(conn net.Conn) { _ = agent.ServeAgent(ring, conn) })
}

// socketPath is short enough for a socket, which t.TempDir need not be.
func socketPath(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "agent")
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	return filepath.Join(dir, "socket")
}

// open starts the node agent and checks that the stream begins right after the greeting.
func (w *workstation) open(t *testing.T, target clusterfile.SSH) io.ReadWriteCloser {
	t.Helper()
	stream, err := w.start(t.Context(), target)
	must(t, err)
	expect(t, stream, "first bytes\n")
	return stream
}

func (w *workstation) openAll(t *testing.T, targets ...clusterfile.SSH) {
	t.Helper()
	var group sync.WaitGroup
	for _, target := range targets {
		group.Go(func() {
			if _, err := w.start(t.Context(), target); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
}

func (w *workstation) refuse(t *testing.T, target clusterfile.SSH, want ...string) error {
	t.Helper()
	_, err := w.start(t.Context(), target)
	mentions(t, err, want...)
	return err
}

// host is an SSH server behind a relay that counts and disturbs its connections.
// It allows three keys to be tried, and only a jump host forwards.
type host struct {
	root                   string
	keys                   []testKey // ECDSA, then Ed25519
	authorized             testKey
	forwards, passwordOnly bool
	unknown                bool // left out of known_hosts
	// Only OpenSSH takes these: lines for the top of its configuration, and a user of the host's own.
	settings []string
	account  *account

	address string
	target  clusterfile.SSH
	logins  atomic.Int32
	frozen  sync.RWMutex // write-locked while nothing passes
	conns   sync.Map
}

// account is the user ops.
type account struct{ shell, sudoRule string }

func jumpHost(h *host)    { h.forwards = true }
func unknownHost(h *host) { h.unknown = true }

func (w *workstation) newHost(t *testing.T, options ...func(*host)) *host {
	t.Helper()
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	h := &host{root: t.TempDir(), keys: []testKey{keyOf(t, private), newKey(t)}, authorized: w.key}
	t.Cleanup(func() { h.remove(t) })
	for _, option := range options {
		option(h)
	}
	h.provide(t, "uname", "uname.sh")
	h.setMachine(t, map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH])

	server := startServer(t, h)
	h.address = listen(t, "tcp", "127.0.0.1:0", func(near net.Conn) {
		h.logins.Add(1)
		h.conns.Store(near, nil)
		far, err := net.Dial("tcp", server)
		if err != nil {
			return
		}
		go h.relay(near, far)
		h.relay(far, near)
	})
	h.target = targetAt(h.address, w.keyFile)
	if !h.unknown {
		appendLine(t, w.knownHosts(), knownhosts.Line([]string{h.address}, h.keys[1].PublicKey()))
	}
	return h
}

// remove waits for the host's commands, which outlive their connections and hold a lock on its folder.
func (h *host) remove(t *testing.T) {
	root, err := os.Open(h.root)
	must(t, err)
	defer root.Close()
	must(t, syscall.Flock(int(root.Fd()), syscall.LOCK_EX))
	must(t, os.RemoveAll(h.root))
}

func targetAt(address, keyFile string) clusterfile.SSH {
	return clusterfile.SSH{Host: "127.0.0.1", Port: int(netip.MustParseAddrPort(address).Port()), IdentityFile: keyFile}
}

// alias is a block of ~/.ssh/config that leads to the host.
func (h *host) alias(name string, lines ...string) string {
	return strings.Join(append([]string{"Host " + name, "HostName 127.0.0.1", fmt.Sprint("Port ", h.target.Port)}, lines...), "\n  ")
}

// aliased is what a cluster file with only ssh.host gives.
func aliased(name string) clusterfile.SSH { return clusterfile.SSH{Host: name, Port: 22} }

func (h *host) relay(dst, src net.Conn) {
	defer dst.Close()
	_, _ = io.Copy(writerFunc(func(p []byte) (int, error) {
		h.frozen.RLock()
		defer h.frozen.RUnlock()
		return dst.Write(p)
	}), src)
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// freeze makes the host look dead for the rest of the test.
func (h *host) freeze(t *testing.T) {
	h.frozen.Lock()
	t.Cleanup(h.frozen.Unlock)
}

func (h *host) cut() {
	for conn := range h.conns.Range {
		conn.(net.Conn).Close()
	}
}

// provide puts a script from testdata on the host's PATH.
func (h *host) provide(t *testing.T, name, script string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Join(h.root, "bin"), 0o755))
	must(t, os.Symlink(testdata(t, script), filepath.Join(h.root, "bin", name)))
}

func (h *host) setMachine(t *testing.T, machine string) {
	write(t, filepath.Join(h.root, "machine"), []byte(machine+"\n"))
}

// commands returns what was run since the last call.
func (h *host) commands(t *testing.T) []string {
	t.Helper()
	path := filepath.Join(h.root, "commands")
	data, err := os.ReadFile(path)
	if os.IsNotExist(err) {
		return nil
	}
	must(t, err)
	must(t, os.Remove(path))
	return strings.Split(strings.TrimSpace(string(data)), "\n")
}

type testKey struct {
	ssh.Signer
	private crypto.PrivateKey
}

func newKey(t *testing.T) testKey {
	t.Helper()
	_, private, err := ed25519.GenerateKey(rand.Reader)
	must(t, err)
	return keyOf(t, private)
}

func keyOf(t *testing.T, private crypto.PrivateKey) testKey {
	t.Helper()
	signer, err := ssh.NewSignerFromKey(private)
	must(t, err)
	return testKey{signer, private}
}

func (k testKey) line() string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(k.PublicKey())))
}

func (k testKey) save(t *testing.T, path, passphrase string) string {
	t.Helper()
	block, err := ssh.MarshalPrivateKey(k.private, "")
	if passphrase != "" {
		block, err = ssh.MarshalPrivateKeyWithPassphrase(k.private, "", []byte(passphrase))
	}
	must(t, err)
	return write(t, path, pem.EncodeToMemory(block))
}

// listen serves each connection until the test ends, and returns the address.
func listen(t *testing.T, network, address string, serve func(net.Conn)) string {
	t.Helper()
	listener, err := net.Listen(network, address)
	must(t, err)
	ended := make(chan struct{})
	var group sync.WaitGroup
	group.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			group.Go(func() {
				defer conn.Close()
				serve(conn)
			})
			group.Go(func() {
				<-ended
				conn.Close()
			})
		}
	})
	t.Cleanup(func() {
		listener.Close()
		close(ended)
		group.Wait()
	})
	return listener.Addr().String()
}

func silence(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }

func username(t *testing.T) string {
	t.Helper()
	name, err := localUser()
	must(t, err)
	return name
}

func testdata(t *testing.T, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("testdata", name))
	must(t, err)
	return path
}

func write(t *testing.T, path string, data []byte) string {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, data, 0o600))
	return path
}

func appendLine(t *testing.T, path, line string) {
	t.Helper()
	old, err := os.ReadFile(path)
	if !os.IsNotExist(err) {
		must(t, err)
	}
	write(t, path, append(old, line+"\n"...))
}

func send(t *testing.T, w io.Writer, text string) {
	t.Helper()
	_, err := io.WriteString(w, text)
	must(t, err)
}

func expect(t *testing.T, r io.Reader, want string) {
	t.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(r, got); err != nil || string(got) != want {
		t.Fatalf("read %q, %v; want %q", got, err, want)
	}
}

func mentions(t *testing.T, err error, want ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error; want one with %q", want)
	}
	t.Log(err)
	for _, text := range want {
		if !strings.Contains(err.Error(), text) {
			t.Errorf("the error lacks %q", text)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

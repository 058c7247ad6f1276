package remote

import (
	"context"
	"errors"
	"net"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

const passphrase = "correct horse"

func secret(t *testing.T, value string) *clusterfile.Secret {
	t.Helper()
	var c clusterfile.Cluster
	c.SSH.Passphrase = &clusterfile.Secret{Env: "PASSPHRASE"}
	must(t, c.Resolve("/", clusterfile.Sources{LookupEnv: func(name string) (string, bool) {
		if name != "PASSPHRASE" {
			return "", false
		}
		return value, true
	}}))
	return c.SSH.Passphrase
}

func (w *workstation) defaultKey(name string) string { return filepath.Join(w.home, ".ssh", name) }

func TestFullAgent(t *testing.T) {
	w := newWorkstation(t)
	var keys []testKey
	for range 20 {
		keys = append(keys, newKey(t))
	}
	w.runAgent(t, append(keys, w.key)...)
	target := w.newHost(t).target

	for _, target.IdentityFile = range []string{
		w.keyFile,
		w.key.save(t, filepath.Join(w.home, "encrypted"), passphrase),
		write(t, filepath.Join(w.home, "public"), ssh.MarshalAuthorizedKey(w.key.PublicKey())),
	} {
		w.open(t, target)
	}
	target.IdentityFile = ""
	_ = w.refuse(t, target, "too many refused keys", "and 17 more", "ssh.identityFile")
}

func TestRSAKeyInAgentAndFile(t *testing.T) {
	w := newWorkstation(t)
	w.key = rsaKey(t)
	w.runAgent(t, newKey(t), w.key)
	target := w.newHost(t).target
	for _, target.IdentityFile = range []string{"", w.key.save(t, w.keyFile, "")} {
		w.open(t, target)
	}
}

func TestDeadAgent(t *testing.T) {
	for name, socket := range map[string]string{
		"gone":     socketPath(t),
		"hangs up": listen(t, "unix", socketPath(t), func(net.Conn) {}),
		"silent":   listen(t, "unix", socketPath(t), silence),
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorkstation(t)
			w.agentSocket = socket
			w.key.save(t, w.defaultKey("id_ed25519"), "")
			target := w.newHost(t).target
			w.open(t, target)
			target.IdentityFile = ""
			w.open(t, target)
		})
	}
}

func TestEncryptedKeyIsAskedForOnce(t *testing.T) {
	for _, how := range []string{"named", "default"} {
		t.Run(how, func(t *testing.T) {
			w := newWorkstation(t)
			asked := w.answer(passphrase)
			newKey(t).save(t, w.defaultKey("id_rsa"), "accepted nowhere, so never asked for")
			path := w.key.save(t, w.defaultKey("id_ed25519"), passphrase)
			target := w.newHost(t).target
			target.IdentityFile = map[string]string{"named": path}[how]
			w.openAll(t, target, target, target)
			if got := asked.Load(); got != 1 {
				t.Errorf("asked %d times", got)
			}
		})
	}
}

func TestEncryptedKeyWithoutATerminal(t *testing.T) {
	w := newWorkstation(t)
	h := w.newHost(t)
	h.target.IdentityFile = w.key.save(t, w.defaultKey("id_ed25519"), passphrase)
	_ = w.refuse(t, h.target, h.target.IdentityFile, "encrypted", "ssh-add")

	h.target.Passphrase = secret(t, "battery staple")
	if err := w.refuse(t, h.target, "wrong passphrase", h.target.IdentityFile); strings.Contains(err.Error(), "staple") {
		t.Error("the error holds the passphrase")
	}
	if got := h.logins.Load(); got != 0 {
		t.Errorf("connected %d times without a key", got)
	}

	h.target.Passphrase = secret(t, passphrase)
	w.open(t, h.target)

	h.target.IdentityFile, h.target.Passphrase = "", nil
	_ = w.refuse(t, h.target, w.defaultKey("id_ed25519"), "encrypted")
}

func TestWrongAnswerIsNotAskedForAgain(t *testing.T) {
	w := newWorkstation(t)
	asked := w.answer("wrong")
	w.key.save(t, w.keyFile, passphrase)
	target := w.newHost(t).target
	for range 2 {
		_ = w.refuse(t, target, "wrong passphrase")
	}
	if got := asked.Load(); got != 1 {
		t.Errorf("asked %d times", got)
	}
}

func TestCancelDuringPrompt(t *testing.T) {
	w := newWorkstation(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	w.person.terminal = &typist{answer: func() (string, error) {
		cancel()
		<-t.Context().Done()
		return "", errors.New("no answer")
	}}
	w.key.save(t, w.keyFile, passphrase)
	if _, err := w.start(ctx, w.newHost(t).target); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestNoUsableKey(t *testing.T) {
	w := newWorkstation(t)
	target := w.newHost(t).target
	for path, want := range map[string]string{
		"":                              "no key to log in with",
		filepath.Join(w.home, "absent"): "no such file",
		write(t, filepath.Join(w.home, "text"), []byte("hello")): "not a usable private key",
		newKey(t).save(t, filepath.Join(w.home, "other"), ""):    "accepted no key",
	} {
		target.IdentityFile = path
		_ = w.refuse(t, target, path, want)
	}
}

//go:build e2e

package remote

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

const (
	// password is the one whose hash testdata/account has.
	password      = `open $esame "%s"`
	accountID     = 4242
	sudoAsks      = "ops ALL=(ALL) ALL"
	sudoAllows    = "ops ALL=(ALL) NOPASSWD: ALL"
	rcFileGreets  = "Welcome"
	accountPrefix = "ops@127.0.0.1:"
)

// prepare completes, in dir, the files that sshd and sudo see in place of this
// machine's. It returns the settings that let the account's own shell run.
func (a *account) prepare(t *testing.T, h *host, dir string) []string {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Fatal("a host with an account of its own needs root")
	}
	shell, err := exec.LookPath(a.shell)
	if _, sudoErr := exec.LookPath("sudo"); err != nil || sudoErr != nil {
		t.Fatalf("run make setup, for %s and sudo", a.shell)
	}
	must(t, os.CopyFS(dir, os.DirFS(testdata(t, "account"))))
	passwd := write(t, filepath.Join(dir, "etc/passwd"), []byte(
		"root:x:0:0::/run:/bin/sh\nsshd:x:100:65534::/run/sshd:/bin/false\nops:x:4242:4242::/run/ops:"+shell+"\n"))
	must(t, os.Chmod(passwd, 0o644))
	write(t, filepath.Join(dir, "etc/sudoers"), []byte("Defaults !fqdn, !syslog, !lecture, use_pty\n"+a.sudoRule+"\n"))

	write(t, filepath.Join(h.root, "authorized"), []byte(h.authorized.line()))
	for _, rc := range []string{".bashrc", ".zshenv", ".config/fish/config.fish"} {
		write(t, filepath.Join(h.root, rc), []byte("printf "+rcFileGreets))
	}
	must(t, filepath.WalkDir(h.root, func(path string, _ os.DirEntry, _ error) error { return os.Lchown(path, accountID, accountID) }))
	return []string{"ForceCommand none", "SetEnv HOME=/run/ops", "AuthorizedKeysFile /run/ops/authorized", "UsePAM yes"}
}

// newAccount returns a host with a real shell, PAM and sudo, which the workstation then uses.
func (w *workstation) newAccount(t *testing.T, a account, settings ...string) *host {
	t.Helper()
	w.launcher.sudo, w.launcher.superuser = "sudo", "root"
	h := w.newHost(t, withSettings(settings...), func(h *host) { h.account = &a })
	h.target.User = "ops"
	return h
}

func (h *host) expectWrongPasswords(t *testing.T, want int) {
	t.Helper()
	log, _ := os.ReadFile(filepath.Join(h.root, "refused")) // the first one makes it
	if got := strings.Count(string(log), "refused"); got != want {
		t.Errorf("the host saw %d wrong passwords, want %d", got, want)
	}
}

// expectEcho also shows that no password was left for the node agent to read.
func (w *workstation) expectEcho(t *testing.T, target clusterfile.SSH) {
	t.Helper()
	stream := w.open(t, target)
	defer stream.Close()
	sent, got := make([]byte, 4096), make([]byte, 4096)
	_, _ = rand.Read(sent)
	send(t, stream, "echo\n"+string(sent))
	_, err := io.ReadFull(stream, got)
	must(t, err)
	if !bytes.Equal(got, sent) {
		t.Error("other bytes came back")
	}
}

func TestLoginShells(t *testing.T) {
	for _, shell := range []string{"bash", "fish", "zsh"} {
		t.Run(shell, func(t *testing.T) {
			w := newWorkstation(t)
			target := w.newAccount(t, account{shell, sudoAsks}).target
			target.SudoPassword = secret(t, password)
			w.expectEcho(t, target)
			if status, out := w.run(t, target, "id -un; exit 7", ""); status != 7 || out != rcFileGreets+"ops\n" {
				t.Errorf("a command ended with %d and printed %q", status, out)
			}
		})
	}
}

func TestSudoPassword(t *testing.T) {
	t.Run("is asked for once", func(t *testing.T) {
		w := newWorkstation(t)
		asked := w.answer(password)
		w.enlargeNodeAgent(t)
		free, a, b := w.newAccount(t, account{"sh", sudoAllows}), w.newAccount(t, account{"sh", sudoAsks}), w.newAccount(t, account{"sh", sudoAsks})
		w.expectEcho(t, free.target)
		if got := asked.Load(); got != 0 {
			t.Errorf("asked %d times for a sudo that needs none", got)
		}
		w.openAll(t, a.target, b.target)
		w.expectEcho(t, a.target)
		if got := asked.Load(); got != 1 {
			t.Errorf("asked %d times", got)
		}
	})
	t.Run("is tried once", func(t *testing.T) {
		for _, defaults := range []string{"", "Defaults passwd_tries=1\n"} {
			w := newWorkstation(t)
			h := w.newAccount(t, account{"sh", defaults + sudoAsks})
			h.target.SudoPassword = secret(t, "hunter2")
			if err := w.refuse(t, h.target, accountPrefix, "sudo refused the password"); strings.Contains(err.Error(), "hunter2") || !errors.Is(err, agentapi.ErrSudo) {
				t.Error("the error holds the password")
			}
			h.expectWrongPasswords(t, 1)
		}
	})
	t.Run("is missing", func(t *testing.T) {
		w := newWorkstation(t)
		h := w.newAccount(t, account{"sh", sudoAsks})
		_ = w.refuse(t, h.target, "cannot run sudo without a password", "ssh.sudoPassword")
		h.expectWrongPasswords(t, 0)
	})
	t.Run("is of no use", func(t *testing.T) {
		w := newWorkstation(t)
		h := w.newAccount(t, account{"sh", "Defaults !mail_no_user"})
		h.target.SudoPassword = secret(t, password)
		_ = w.refuse(t, h.target, "ops cannot run sudo", "sudoers")
	})
}

func TestLoginPassword(t *testing.T) {
	const byPassword, byQuestion = "PasswordAuthentication yes", "KbdInteractiveAuthentication yes"
	for name, settings := range map[string][]string{
		"password":             {"PubkeyAuthentication no", byPassword},
		"keyboard-interactive": {"PubkeyAuthentication no", byQuestion},
		"either":               {"PubkeyAuthentication no", byPassword, byQuestion},
		"after a key":          {byPassword, "AuthenticationMethods publickey,password"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorkstation(t)
			h := w.newAccount(t, account{"sh", sudoAsks}, settings...)
			_ = w.refuse(t, h.target, "no terminal", "ssh.password")

			h.target.Password = secret(t, "hunter2")
			_ = w.refuse(t, h.target, accountPrefix, "refused the password")
			h.expectWrongPasswords(t, 1)

			h.target.Password = secret(t, password)
			w.open(t, h.target)

			h.target.Password = nil
			asked := w.answer(password)
			w.openAll(t, h.target, h.target)
			if got := asked.Load(); got != 1 {
				t.Errorf("two logins and their sudo asked %d times", got)
			}
		})
	}
}

func TestSessionOnATerminal(t *testing.T) {
	w := newWorkstation(t)
	session, err := w.Open(t.Context(), w.newAccount(t, account{shell: "sh"}).target)
	must(t, err)
	must(t, session.RequestTerminal("xterm", 132, 43))
	var screen strings.Builder
	status, err := session.Run(t.Context(), "", strings.NewReader("stty size; exit 5\n"), &screen, io.Discard)
	must(t, err)
	if status != 5 || !strings.Contains(screen.String(), "43 132") {
		t.Errorf("the shell ended with %d and showed %q", status, &screen)
	}
}

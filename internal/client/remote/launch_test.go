package remote

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

func nodeAgentPath(t *testing.T, w *workstation, arch string) string {
	t.Helper()
	b, err := w.launcher.binary(arch)
	must(t, err)
	return "opt/helpers/" + b.sha256[:16] + "/slipway-node"
}

func filesBeside(t *testing.T, h *host, nodeAgent string) []string {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(h.root, filepath.Dir(nodeAgent), "*"))
	must(t, err)
	return files
}

func TestUploadsOnceThenCostsOneCommand(t *testing.T) {
	w := newWorkstation(t)
	w.enlargeNodeAgent(t)
	h := w.newHost(t)
	nodeAgent := nodeAgentPath(t, w, runtime.GOARCH)

	must(t, w.open(t, h.target).Close())
	if got := h.commands(t); len(got) != 6 {
		t.Errorf("the first start ran %q; want a try, uname, gzip, install, gzip and the node agent", got)
	}
	if got := filesBeside(t, h, nodeAgent); !slices.Equal(got, []string{filepath.Join(h.root, nodeAgent)}) {
		t.Errorf("the host has %q", got)
	}
	for path := nodeAgent; path != "."; path = filepath.Dir(path) {
		info, err := os.Stat(filepath.Join(h.root, path))
		must(t, err)
		if info.Mode().Perm() != 0o755 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
	}

	client := w.open(t, h.target).(*stream).client
	if got := h.commands(t); !slices.Equal(got, []string{nodeAgent + " serve"}) {
		t.Errorf("the second start ran %q", got)
	}
	if got := h.logins.Load(); got != 2 {
		t.Errorf("two starts took %d logins", got)
	}
	if got := client.Conn.(ssh.AlgorithmsConnMetadata).Algorithms().Write.Cipher; got != ssh.CipherAES128GCM {
		t.Errorf("the cipher is %s", got)
	}
}

func TestAHostWithoutGzipGetsTheAgentWhole(t *testing.T) {
	w := newWorkstation(t)
	h := w.newHost(t)
	h.provide(t, "gzip", "not-found.sh")
	w.open(t, h.target)
	if got := h.commands(t); len(got) != 5 || strings.HasSuffix(got[3], ".gz") {
		t.Errorf("it ran %q", got)
	}
}

func TestConcurrentUploadsToOneHost(t *testing.T) {
	w := newWorkstation(t)
	w.enlargeNodeAgent(t)
	h := w.newHost(t)
	w.openAll(t, slices.Repeat([]clusterfile.SSH{h.target}, 6)...)
	if got := filesBeside(t, h, nodeAgentPath(t, w, runtime.GOARCH)); len(got) != 1 {
		t.Errorf("the host has %q", got)
	}
}

func TestOtherArchitecture(t *testing.T) {
	arch, machine := "arm64", "aarch64"
	if runtime.GOARCH == arch {
		arch, machine = "amd64", "x86_64"
	}
	for name, hasOwn := range map[string]bool{"with both helpers": true, "with the host's only": false} {
		t.Run(name, func(t *testing.T) {
			w := newWorkstation(t)
			if !hasOwn {
				must(t, os.Remove(filepath.Join(w.home, runtime.GOARCH)))
			}
			h := w.newHost(t)
			h.setMachine(t, machine)
			w.open(t, h.target)
			h.commands(t)
			w.open(t, h.target)
			if got := h.commands(t); got[len(got)-1] != nodeAgentPath(t, w, arch)+" serve" {
				t.Errorf("the second start ran %q", got)
			}
		})
	}
}

func TestReplacesDamagedNodeAgent(t *testing.T) {
	w := newWorkstation(t)
	h := w.newHost(t)
	nodeAgent := write(t, filepath.Join(h.root, nodeAgentPath(t, w, runtime.GOARCH)), nil)
	must(t, os.Chmod(nodeAgent, 0o755))
	w.open(t, h.target)
}

func TestLaunchFailures(t *testing.T) {
	t.Run("unsupported machine", func(t *testing.T) {
		w := newWorkstation(t)
		h := w.newHost(t)
		h.setMachine(t, "riscv64")
		_ = w.refuse(t, h.target, h.address, "riscv64")
	})
	t.Run("no helper", func(t *testing.T) {
		w := newWorkstation(t)
		w.launcher.find = func(string) (string, error) { return "", errors.New("not built") }
		_ = w.refuse(t, w.newHost(t).target, "linux/"+runtime.GOARCH, "not built")
	})
	t.Run("full disk", func(t *testing.T) {
		w := newWorkstation(t)
		w.enlargeNodeAgent(t)
		h := w.newHost(t)
		h.provide(t, "install", "disk-full.sh")
		_ = w.refuse(t, h.target, "upload the node agent to opt/helpers", "No space left")
	})
	t.Run("damaged upload", func(t *testing.T) {
		w := newWorkstation(t)
		h := w.newHost(t)
		nodeAgent := nodeAgentPath(t, w, runtime.GOARCH)
		appendLine(t, filepath.Join(w.home, runtime.GOARCH), "# changed since it was hashed")
		_ = w.refuse(t, h.target, "the upload is damaged")
		if got := filesBeside(t, h, nodeAgent); len(got) > 0 {
			t.Errorf("left behind: %q", got)
		}
	})
}

func TestSudo(t *testing.T) {
	w := newWorkstation(t)
	w.launcher.superuser = "someone else"

	allows, asks, lacks := w.newHost(t), w.newHost(t), w.newHost(t)
	allows.provide(t, "sudo", "sudo-allows.sh")
	w.open(t, allows.target)
	for _, command := range allows.commands(t) {
		if !strings.HasPrefix(command, "bin/sudo -n ") {
			t.Errorf("ran without sudo: %s", command)
		}
	}

	asks.provide(t, "sudo", "sudo-asks.sh")
	if err := w.refuse(t, asks.target, "cannot run sudo without a password", "Ein Passwort", "NOPASSWD"); !errors.Is(err, agentapi.ErrSudo) {
		t.Error("it is not marked as sudo's failure")
	}

	_ = w.refuse(t, lacks.target, "sudo is not installed")
}

func TestCancelWhileTheHostStalls(t *testing.T) {
	w := newWorkstation(t)
	w.launcher.superuser = "someone else"
	h := w.newHost(t)
	h.provide(t, "sudo", "stall.sh")
	// The session's write to its log is the sign that the login is over.
	log := filepath.Join(h.root, "commands")
	must(t, syscall.Mkfifo(log, 0o600))
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		_, _ = os.ReadFile(log)
	}()
	if _, err := w.start(ctx, h.target); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestEndlessPreamble(t *testing.T) {
	mentions(t, skipPreamble(strings.NewReader(strings.Repeat("y\n", maxPreamble))), "over 1 MiB")
}

//go:build e2e

package login

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"golang.org/x/crypto/ssh"
)

const sshd = "/usr/sbin/sshd"

// startServer runs OpenSSH's sshd for each connection, as inetd would, and
// returns the address. It works as root and as an ordinary user.
func startServer(t *testing.T, h *host) string {
	t.Helper()
	if _, err := os.Stat(sshd); err != nil {
		t.Fatalf("install openssh-server: %v", err)
	}
	if os.Geteuid() == 0 {
		// Root's sshd confines itself to this empty folder, which its unit would make.
		must(t, os.MkdirAll("/run/sshd", 0o755))
	}
	dir := t.TempDir()
	yes := map[bool]string{true: "yes", false: "no"}
	lines := []string{
		"AuthorizedKeysFile " + write(t, filepath.Join(dir, "authorized"), ssh.MarshalAuthorizedKey(h.authorized.PublicKey())),
		"Banner " + write(t, filepath.Join(dir, "banner"), []byte("Authorised use only\n")),
		"ForceCommand " + testdata(t, "session.sh") + " " + h.root,
		"SetEnv HOME=" + h.root,
		"PubkeyAuthentication " + yes[!h.passwordOnly],
		"PasswordAuthentication " + yes[h.passwordOnly],
		"DisableForwarding " + yes[!h.forwards],
		"PermitOpen 127.0.0.1:*",
		"KbdInteractiveAuthentication no", "PermitRootLogin yes", "PermitUserRC no", "StrictModes no", "UsePAM no",
		"MaxAuthTries 3", "MaxSessions 1",
	}
	for i, key := range h.keys {
		lines = append(lines, "HostKey "+key.save(t, filepath.Join(dir, fmt.Sprint("key", i)), ""))
	}
	config := write(t, filepath.Join(dir, "config"), []byte(strings.Join(lines, "\n")+"\n"))

	var (
		mu  sync.Mutex
		log bytes.Buffer
	)
	t.Cleanup(func() {
		mu.Lock()
		defer mu.Unlock()
		if t.Failed() {
			t.Logf("sshd:\n%s", &log)
		}
	})
	return listen(t, "tcp", "127.0.0.1:0", func(conn net.Conn) {
		socket, err := conn.(*net.TCPConn).File()
		if err != nil {
			t.Error(err)
			return
		}
		defer socket.Close()
		cmd := exec.Command(sshd, "-i", "-e", "-f", config)
		var stderr bytes.Buffer
		cmd.Stdin, cmd.Stdout, cmd.Stderr = socket, socket, &stderr
		err = cmd.Run()
		mu.Lock()
		defer mu.Unlock()
		fmt.Fprintf(&log, "%s(%v)\n", &stderr, err)
	})
}

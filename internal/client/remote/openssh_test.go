//go:build e2e

package remote

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/slipway-k8s/slipway/test/fakes/outputtest"
)

const sshd = "/usr/sbin/sshd"

// startServer runs OpenSSH's sshd for each connection, as inetd would, and
// returns the address. Only a host with an account needs root.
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
	if h.account != nil {
		h.settings = append(h.settings, h.account.prepare(t, h, dir)...)
	}
	lines := slices.Concat(h.settings, []string{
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
	})
	for i, key := range h.keys {
		lines = append(lines, "HostKey "+key.save(t, filepath.Join(dir, fmt.Sprint("key", i)), ""))
	}
	config := write(t, filepath.Join(dir, "config"), []byte(strings.Join(lines, "\n")+"\n"))

	if slices.ContainsFunc(h.settings, func(line string) bool { return strings.HasPrefix(line, "MaxStartups") }) {
		return startDaemon(t, config)
	}

	var log outputtest.Buffer
	t.Cleanup(func() {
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
		if h.account != nil {
			cmd = exec.Command("unshare", slices.Concat([]string{"--mount", "--net", testdata(t, "own-accounts.sh"), dir, h.root}, cmd.Args)...)
		}
		var stderr bytes.Buffer
		cmd.Stdin, cmd.Stdout, cmd.Stderr = socket, socket, &stderr
		err = cmd.Run()
		fmt.Fprintf(&log, "%s(%v)\n", &stderr, err)
	})
}

// startDaemon lets sshd listen by itself, as it must to count its connections.
func startDaemon(t *testing.T, config string) string {
	t.Helper()
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	address := free.Addr().String()
	must(t, free.Close())
	cmd := exec.CommandContext(t.Context(), sshd, "-D", "-e", "-f", config, "-o", "ListenAddress="+address, "-o", "PidFile=none")
	stderr, err := cmd.StderrPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the end of the test's context kills it
	for lines := bufio.NewScanner(stderr); lines.Scan(); t.Log(lines.Text()) {
		if strings.Contains(lines.Text(), "Server listening") {
			go func() { _, _ = io.Copy(io.Discard, stderr) }()
			return address
		}
	}
	t.Fatal("sshd ended before it listened")
	return ""
}

func withSettings(lines ...string) func(*host) {
	return func(h *host) { h.settings = append(h.settings, lines...) }
}

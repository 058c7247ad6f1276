//go:build bench

package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lab"
)

// connection is one multiplexed OpenSSH connection. It logs in as root, which
// spares every command a sudo.
type connection struct {
	lab.Host
	narrator narrator
	options  []string
	master   *exec.Cmd
	// hold keeps the master alive until it is closed.
	hold io.WriteCloser
}

// connect logs in, with the control socket in socketDir.
func connect(ctx context.Context, l *lab.Lab, h lab.Host, socketDir string, n narrator) (*connection, error) {
	c := &connection{Host: h, narrator: n, options: []string{
		"-F", l.Path(lab.SSHConfigFile), "-l", "root", "-S", filepath.Join(socketDir, h.Name), "-T", "-o", "BatchMode=yes",
	}}
	// The default cipher and key exchange both take several times the CPU.
	c.master = exec.CommandContext(ctx, "ssh", slices.Concat(c.options,
		[]string{"-M", "-c", "aes128-gcm@openssh.com", "-o", "KexAlgorithms=curve25519-sha256", h.Name, "cat"})...)
	var complaint bytes.Buffer
	c.master.Stderr = &complaint
	echo, err := c.master.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if c.hold, err = c.master.StdinPipe(); err != nil {
		return nil, err
	}
	if err := c.master.Start(); err != nil {
		return nil, err
	}
	// Once a byte has come back, the control socket is listening.
	ping := []byte{'\n'}
	if _, err = c.hold.Write(ping); err == nil {
		_, err = io.ReadFull(echo, ping)
	}
	if err != nil {
		c.close()
		return nil, fmt.Errorf("log in to %s: %w: %s", h.Name, err, &complaint)
	}
	return c, nil
}

func (c *connection) close() {
	c.hold.Close()
	// Killed, since it would wait for a command that was abandoned on the host.
	_ = c.master.Process.Kill()
	_ = c.master.Wait()
}

func (c *connection) command(ctx context.Context, argv ...string) *exec.Cmd {
	return exec.CommandContext(ctx, "ssh", slices.Concat(c.options, []string{c.Name, quote(argv)})...)
}

// run runs a command on the host. stdin may be nil.
func (c *connection) run(ctx context.Context, stdin io.Reader, argv ...string) error {
	cmd := c.command(ctx, argv...)
	cmd.Stdin = stdin
	_, err := c.narrator.run(c.Name, cmd)
	return err
}

func (c *connection) writeFile(ctx context.Context, path string, content []byte) error {
	return c.run(ctx, bytes.NewReader(content), "install", "-D", "--mode=600", "/dev/stdin", path)
}

func (c *connection) readFile(ctx context.Context, path string) ([]byte, error) {
	content, err := c.command(ctx, "cat", path).Output()
	if err != nil {
		return nil, fmt.Errorf("read %s on %s: %w", path, c.Name, err)
	}
	return content, nil
}

// quote makes the one string that SSH carries, which the login shell splits
// into argv again.
func quote(argv []string) string {
	words := make([]string, len(argv))
	for i, word := range argv {
		words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(words, " ")
}

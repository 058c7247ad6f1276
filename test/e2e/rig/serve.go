//go:build e2e

package rig

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// Serve is a running slipway serve.
type Serve struct {
	rig          *Rig
	cmd          *exec.Cmd
	address, log string
}

// StartServe starts one in a folder without a cluster file, and returns once it has seen the cluster. It ends with the case.
func (r *Rig) StartServe(args ...string) Serve {
	r.Helper()
	file := r.LabFile()
	login := file.Nodes[0].SSH
	return r.startServe(append([]string{
		fmt.Sprintf("--host=%s:%d", login.Host, login.Port),
		"--ssh-user=" + file.SSH.User, "--ssh-identity=" + file.SSH.IdentityFile, "--ssh-known-hosts=" + file.SSH.KnownHostsFile,
	}, args...))
}

// StartServeWithFile is StartServe with -f and the working folder's cluster file.
func (r *Rig) StartServeWithFile(args ...string) Serve {
	r.Helper()
	return r.startServe(append(args, "--file="+r.Path(ClusterFile)))
}

func (r *Rig) startServe(args []string) Serve {
	r.Helper()
	dir := r.newFolder("serve")
	s := Serve{rig: r, address: fmt.Sprint("127.0.0.1:", r.freePort()), log: filepath.Join(dir, "log")}
	s.cmd = r.command(r.ctx, programs.slipway, append([]string{"serve", "--listen=" + s.address}, args...)...)
	log, err := os.Create(s.log)
	r.NoError(err)
	defer log.Close()
	s.cmd.Dir, s.cmd.Stdout, s.cmd.Stderr = dir, log, log
	r.NoError(s.cmd.Start())
	r.Cleanup(func() {
		if s.Kill(); r.Failed() || testing.Verbose() {
			r.Logf("the log of slipway serve:\n%s", s.Log())
		}
	})
	r.Eventually("slipway serve to be healthy", func() error {
		_, err := s.TryGet("/healthz")
		return err
	})
	return s
}

// Kill sends SIGKILL, and waits for the end.
func (s Serve) Kill() {
	_ = s.cmd.Process.Kill() // it may have ended
	_ = s.cmd.Wait()
}

// Terminate sends SIGTERM, and expects the exit code 0.
func (s Serve) Terminate() {
	s.rig.Helper()
	s.rig.NoError(s.cmd.Process.Signal(syscall.SIGTERM))
	s.rig.NoError(s.cmd.Wait())
}

// Log returns all that it has printed.
func (s Serve) Log() string {
	s.rig.Helper()
	text, err := os.ReadFile(s.log)
	s.rig.NoError(err)
	return string(text)
}

// TryGet returns the body of a successful answer.
func (s Serve) TryGet(path string) (string, error) {
	request, err := http.NewRequestWithContext(s.rig.ctx, http.MethodGet, "http://"+s.address+path, nil)
	s.rig.NoError(err)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s", response.Status, body)
	}
	return string(body), err
}

// Metric returns the value of the first series of that name.
func (s Serve) Metric(name string) float64 {
	s.rig.Helper()
	text, err := s.TryGet("/metrics")
	s.rig.NoError(err)
	for line := range strings.Lines(text) {
		if fields := strings.Fields(line); fields[0] == name || strings.HasPrefix(line, name+"{") {
			value, err := strconv.ParseFloat(fields[len(fields)-1], 64)
			s.rig.NoError(err)
			return value
		}
	}
	s.rig.Fatalf("there is no metric %s in:\n%s", name, text)
	return 0
}

// AwaitRound returns once it has begun and ended a whole round.
func (s Serve) AwaitRound() {
	s.rig.Helper()
	for range 2 {
		last := s.Metric("slipway_last_look_timestamp_seconds")
		s.rig.Eventually("another look of slipway serve", func() error {
			if s.Metric("slipway_last_look_timestamp_seconds") == last {
				return errors.New("it has had none")
			}
			return nil
		})
	}
}

// AwaitShown waits until its page has a text.
func (s Serve) AwaitShown(text string) {
	s.rig.Helper()
	s.rig.Eventually("the page to say "+text, func() error {
		page, err := s.TryGet("/")
		if err == nil && !strings.Contains(page, text) {
			return errors.New("it does not")
		}
		return err
	})
}

// LabCommand returns the words that run a verb of slipway lab on this lab.
func (r *Rig) LabCommand(verb string, args ...string) []string {
	return append([]string{programs.slipway, "lab", verb, "--dir", filepath.Join(r.root, labFolder)}, args...)
}

// InstallSlipway puts the programs in a host's /usr/bin.
func (h Host) InstallSlipway() {
	h.rig.Helper()
	for _, path := range []string{programs.slipway, programs.slipway + "-node"} {
		program, err := os.Open(path)
		h.rig.NoError(err)
		h.Feed(program, "install", "/dev/stdin", "/usr/bin/"+filepath.Base(path)).OK()
		h.rig.NoError(program.Close())
	}
}

// BootID is new after each start of the host.
func (h Host) BootID() string {
	h.rig.Helper()
	return h.Read("/proc/sys/kernel/random/boot_id")
}

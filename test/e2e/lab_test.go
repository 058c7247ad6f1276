//go:build e2e

package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-k8s/slipway/internal/lab"
)

const (
	labBinary = "../../bin/slipway"
	labBootID = "cat /proc/sys/kernel/random/boot_id"
)

// labRig drives one lab through the CLI and OpenSSH's client.
type labRig struct {
	*testing.T
	dir string
}

type labResult struct {
	stdout, stderr string
	status         int
}

func TestLab(t *testing.T) {
	// Longer than a socket's address, with characters that mount options and ssh_config treat specially.
	r := labRig{t, filepath.Join(t.TempDir(), "a lab, 100%: "+strings.Repeat("x", 110))}
	t.Cleanup(func() { r.must("down") })
	settings := r.machineSettings()
	r.must("up", "--control-planes=1", "--workers=1")

	for _, c := range []struct {
		name string
		run  func(labRig)
	}{
		{"hosts are blank and reachable", labRig.testBlank},
		{"no route out", labRig.testNoRouteOut},
		{"exec", labRig.testExec},
		{"refusals", labRig.testRefusals},
		{"stop and start", labRig.testStopStart},
		{"a host that reboots comes back", labRig.testReboot},
		{"cut and heal", labRig.testCutHeal},
		{"wipe", labRig.testWipe},
		{"kernel settings", func(r labRig) { r.testKernelSettings(settings) }},
		{"down", labRig.testDown},
		{"crashes", labRig.testCrashes},
	} {
		if !t.Run(c.name, func(t *testing.T) { c.run(labRig{t, r.dir}) }) {
			return // each case starts from what the one before has left
		}
	}
}

func (r labRig) testBlank() {
	for _, host := range []string{"cp1", "w1"} {
		r.equal(r.ssh(host, "hostname; id -un; sudo -n id -un; sudo systemctl is-system-running --wait"), host+"\nops\nroot\nrunning")
		r.equal(r.ssh("root@"+host, "find /opt /usr/local/bin -mindepth 1; command -v kubelet containerd runc; id -un"), "root")
	}
	if r.ssh("cp1", "cat /etc/machine-id") == r.ssh("w1", "cat /etc/machine-id") {
		r.Error("the hosts share a machine ID")
	}
	r.contains(r.sh("cp1", "journalctl --unit ssh"), "Accepted publickey for ops")
}

func (r labRig) testNoRouteOut() {
	r.equal(r.sh("cp1", "ip route show default"), "default via 172.30.0.1 dev eth0")
	bridge := func(args ...string) string {
		return r.succeed(r.run(nil, "nsenter", append([]string{"--net", "--target", strconv.Itoa(r.supervisor()), "ip"}, args...)...))
	}
	r.equal(bridge("-4", "route", "show"), "172.30.0.0/24 dev lab0 proto kernel scope link src 172.30.0.1")
	r.equal(bridge("-6", "route", "show", "default"), "")
	var links []string
	for line := range strings.Lines(bridge("-brief", "link", "show", "up")) {
		name, _, _ := strings.Cut(strings.Fields(line)[0], "@")
		links = append(links, name)
	}
	slices.Sort(links)
	r.equal(strings.Join(links, " "), "cp1 lab0 w1")
}

func (r labRig) testExec() {
	got := r.run(strings.NewReader("some input"), labBinary, "lab", "exec", "--dir", r.dir, "w1", "--",
		"sh", "-c", `cat; echo "$1" >&2; exit 7`, "sh", "two words")
	if want := (labResult{"some input", "two words\n", 7}); got != want {
		r.Errorf("got %+v, want %+v", got, want)
	}
	r.equal(r.sh("w1", "id -un; hostname"), "root\nw1")
}

func (r labRig) testRefusals() {
	r.fails(r.lab("up"), 1, "already running")
	r.fails(r.lab("up", "--workers=-1"), 3, "-1 workers")
	r.fails(r.lab("up", "--kubernetes=1.33.999"), 1, "make artifacts")
	r.fails(r.lab("stop", "w9"), 3, "the lab has cp1, w1")
	r.fails(r.lab("exec", "w1"), 3, "then a command")
	r.ssh("cp1", "true")
}

func (r labRig) testStopStart() {
	before := r.sh("w1", "touch /etc/kept /var/kept /run/lost; "+labBootID)
	conn := r.connect("w1")
	r.must("stop", "w1")
	r.expectReset(conn)
	r.expectNoSSH("w1")
	r.fails(r.lab("exec", "w1", "--", "true"), 1, "w1 is stopped")

	r.must("start", "w1")
	if r.ssh("w1", labBootID) == before {
		r.Error("the boot ID did not change")
	}
	r.ssh("w1", "test -e /etc/kept -a -e /var/kept -a ! -e /run/lost")
}

func (r labRig) testReboot() {
	before := r.sh("w1", "echo net.ipv4.ip_forward=1 >/etc/sysctl.d/test.conf; "+labBootID)
	r.lab("exec", "w1", "--", "systemctl", "reboot") // may be killed by the reboot
	r.await("a new boot ID", func() bool {
		got := r.trySSH("w1", labBootID)
		return got.status == 0 && strings.TrimSpace(got.stdout) != before
	})
	r.equal(r.ssh("w1", "cat /proc/sys/net/ipv4/ip_forward"), "1")
}

func (r labRig) testCutHeal() {
	reachesW1 := func() bool {
		return r.lab("exec", "cp1", "--", "timeout", "2", "bash", "-c", "read greeting </dev/tcp/w1/22").status == 0
	}
	before := r.sh("w1", labBootID)
	conn := r.connect("w1")
	r.must("cut", "w1")
	r.expectReset(conn)
	r.expectNoSSH("w1")
	if reachesW1() {
		r.Error("cp1 reaches w1 across the cut")
	}
	r.equal(r.sh("w1", labBootID), before)

	r.must("stop", "w1")
	r.must("start", "w1")
	r.expectNoSSH("w1")

	r.must("heal", "w1")
	r.ssh("w1", "true")
	r.await("cp1 to reach w1", reachesW1)
}

func (r labRig) testWipe() {
	r.sh("cp1", "touch /etc/junk /var/junk; rm /usr/bin/curl")
	r.must("wipe", "cp1")
	// The client checks the host key strictly.
	r.ssh("cp1", "test ! -e /etc/junk -a ! -e /var/junk -a -e /usr/bin/curl")
}

func (r labRig) testKernelSettings(before map[string]string) {
	// Each is written only once it is known to be a stand-in.
	r.equal(r.sh("cp1", `cd /proc/sys; for f in kernel/panic kernel/keys/root_maxkeys; do
		test "$(stat -fc %T $f)" = tmpfs && echo 4321 >$f && cat $f; done`), "4321\n4321")
	r.equal(r.sh("cp1", `find /proc/sys/vm/swappiness /proc/sys/kernel/pid_max /proc/sys/fs/inotify /sys/module \
		/proc/sys/net/netfilter/nf_conntrack_max -type f -writable`), "")
	if diff := cmp.Diff(before, r.machineSettings()); diff != "" {
		r.Errorf("the machine's settings changed:\n%s", diff)
	}
}

func (r labRig) testDown() {
	mine := filepath.Join(r.dir, "notes.txt")
	r.ok(os.WriteFile(mine, []byte("mine"), 0o600))
	// A process that is frozen does not die on cgroup v1 until it is thawed.
	r.sh("w1", `cd /sys/fs/cgroup; test -d freezer || exit 0; mkdir freezer/held
		systemctl show --value --property MainPID ssh >freezer/held/cgroup.procs; echo FROZEN >freezer/held/freezer.state`)
	traces := r.traces()

	mounted := filepath.Join(r.dir, ".slipway-lab/hosts/w1/disk/var/mounted")
	r.ok(os.Mkdir(mounted, 0o700))
	r.ok(syscall.Mount("tmpfs", mounted, "tmpfs", 0, ""))
	r.ok(os.WriteFile(filepath.Join(mounted, "data"), nil, 0o600))
	refusal := r.lab("down")
	_, err := os.Stat(filepath.Join(mounted, "data"))
	r.ok(errors.Join(err, syscall.Unmount(mounted, 0)))
	r.fails(refusal, 1, "something is mounted on "+mounted)

	r.must("down")
	r.expectGone(traces, "notes.txt")
	r.must("down")

	theirs := filepath.Join(r.dir, lab.ClusterFile)
	r.ok(os.Rename(mine, theirs))
	r.fails(r.lab("up"), 1, "is not a lab's")
	r.must("down")
	r.expectGone(nil, lab.ClusterFile)
	r.ok(os.Remove(theirs))
}

func (r labRig) testCrashes() {
	up := exec.CommandContext(r.Context(), labBinary, "lab", "up", "--dir", r.dir, "--control-planes=1", "--workers=0")
	r.ok(up.Start())
	r.supervisor()
	r.ok(up.Process.Kill())
	if up.Wait() == nil {
		r.Fatal("up finished before it could be killed")
	}
	traces := r.traces()
	r.must("down")
	r.expectGone(traces)

	traces = nil
	for range 2 { // the second starts over the remains of the first
		r.must("up", "--control-planes=1", "--workers=0")
		r.ssh("cp1", "true")
		traces = append(traces, r.traces()...)
		r.ok(syscall.Kill(r.supervisor(), syscall.SIGKILL))
		r.await("the supervisor to end", func() bool { return strings.Contains(r.lab("heal", "cp1").stderr, "not running") })
	}
	r.must("down")
	r.expectGone(traces)
}

// labTrace is a path that exists while the lab does and, for a link, its target.
type labTrace struct{ path, target string }

// traces lists the lab's cgroups, and the mount namespaces of the supervisor and
// all its descendants. Only those processes keep any of the lab's namespaces alive.
func (r labRig) traces() []labTrace {
	l, err := lab.Open(r.dir)
	r.ok(err)
	var traces []labTrace
	for _, dir := range l.Cgroups.Dirs {
		traces = append(traces, labTrace{path: dir})
	}
	for pids := []string{strconv.Itoa(r.supervisor())}; len(pids) > 0; pids = pids[1:] {
		link := "/proc/" + pids[0] + "/ns/mnt"
		if target, err := os.Readlink(link); err == nil {
			traces = append(traces, labTrace{link, target})
		}
		pids = append(pids, strings.Fields(r.run(nil, "pgrep", "--parent", pids[0]).stdout)...)
	}
	return traces
}

func (r labRig) expectGone(traces []labTrace, keptFiles ...string) {
	r.Helper()
	for _, trace := range traces {
		_, err := os.Lstat(trace.path)
		if target, _ := os.Readlink(trace.path); err == nil && target == trace.target {
			r.Errorf("%s is left", trace.path)
		}
	}
	mounts, err := os.ReadFile("/proc/self/mountinfo")
	r.ok(err)
	if bytes.Contains(mounts, []byte(filepath.Dir(r.dir))) {
		r.Errorf("mounts are left:\n%s", mounts)
	}
	entries, err := os.ReadDir(r.dir)
	r.ok(err)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	if !slices.Equal(names, keptFiles) {
		r.Errorf("the folder holds %q, want %q", names, keptFiles)
	}
}

// supervisor waits until the lab has a supervisor, and returns its PID.
func (r labRig) supervisor() (pid int) {
	r.await("the supervisor", func() bool {
		entries, err := os.ReadDir("/proc")
		r.ok(err)
		for _, entry := range entries {
			// A child that it has just forked has the same arguments, but is not PID 1 of a namespace.
			argv, _ := os.ReadFile("/proc/" + entry.Name() + "/cmdline") // not a process, or gone
			if bytes.HasSuffix(argv, []byte("\x00supervise\x00"+r.dir+"\x00")) {
				status, _ := os.ReadFile("/proc/" + entry.Name() + "/status")
				pid, err = strconv.Atoi(entry.Name())
				if err == nil && bytes.Contains(status, []byte("\t1\nNSpgid:")) {
					return true
				}
			}
		}
		return false
	})
	return pid
}

// machineSettings reads every setting that root can write, less those that the kernel moves by itself.
func (r labRig) machineSettings() map[string]string {
	moving := []string{"ns_last_pid", "perf_event_max_sample_rate", "tainted", "stat_refresh", "hung_task_warnings"}
	settings := map[string]string{}
	for _, top := range []string{"/proc/sys", "/sys/module"} {
		r.ok(filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			info, err := entry.Info()
			if err == nil && info.Mode().IsRegular() && info.Mode()&0o600 == 0o600 && !slices.Contains(moving, entry.Name()) {
				value, _ := os.ReadFile(path) // some have no value until they are set
				settings[path] = string(value)
			}
			return err
		}))
	}
	return settings
}

// connect opens a forwarded connection and returns once sshd has spoken.
func (r labRig) connect(name string) net.Conn {
	l, err := lab.Open(r.dir)
	r.ok(err)
	host, err := l.Host(name)
	r.ok(err)
	conn, err := new(net.Dialer).DialContext(r.Context(), "tcp", fmt.Sprintf("127.0.0.1:%d", host.SSHPort))
	r.ok(err)
	r.Cleanup(func() { _ = conn.Close() })
	r.ok(conn.SetDeadline(time.Now().Add(time.Minute)))
	_, err = conn.Read(make([]byte, 1))
	r.ok(err)
	return conn
}

func (r labRig) expectReset(conn net.Conn) {
	r.Helper()
	if _, err := io.ReadAll(conn); !errors.Is(err, syscall.ECONNRESET) {
		r.Errorf("an open connection ended with %v, want a reset", err)
	}
}

func (r labRig) expectNoSSH(host string) {
	r.Helper()
	r.fails(r.trySSH(host, "true"), 255, "reset")
}

func (r labRig) run(stdin io.Reader, name string, args ...string) labResult {
	r.Helper()
	// Not the test's context, which has ended by the time of its clean-up.
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, &stdout, &stderr
	cmd.WaitDelay = 10 * time.Second // makes it an error to leave the output open
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		r.ok(err)
	}
	return labResult{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func (r labRig) lab(verb string, args ...string) labResult {
	r.Helper()
	return r.run(nil, labBinary, append([]string{"lab", verb, "--dir", r.dir}, args...)...)
}

func (r labRig) must(verb string, args ...string) string {
	r.Helper()
	return r.succeed(r.lab(verb, args...))
}

func (r labRig) sh(host, script string) string {
	r.Helper()
	return r.must("exec", host, "--", "sh", "-c", script)
}

func (r labRig) trySSH(host, script string) labResult {
	r.Helper()
	return r.run(nil, "ssh", "-F", filepath.Join(r.dir, lab.SSHConfigFile), "-o", "BatchMode=yes", host, script)
}

func (r labRig) ssh(host, script string) string {
	r.Helper()
	return r.succeed(r.trySSH(host, script))
}

func (r labRig) succeed(got labResult) string {
	r.Helper()
	if got.status != 0 {
		r.Fatalf("exit status %d\n%s%s", got.status, got.stdout, got.stderr)
	}
	return strings.TrimSpace(got.stdout)
}

func (r labRig) fails(got labResult, status int, message string) {
	r.Helper()
	if got.status != status || !strings.Contains(got.stderr, message) {
		r.Errorf("got %+v, want status %d and %q", got, status, message)
	}
}

func (r labRig) await(what string, done func() bool) {
	r.Helper()
	timeout, tick := time.After(2*time.Minute), time.Tick(10*time.Millisecond)
	for !done() {
		select {
		case <-timeout:
			r.Fatalf("timed out waiting for %s", what)
		case <-tick:
		}
	}
}

func (r labRig) ok(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r labRig) equal(got, want string) {
	r.Helper()
	if got != want {
		r.Errorf("got %q, want %q", got, want)
	}
}

func (r labRig) contains(got, want string) {
	r.Helper()
	if !strings.Contains(got, want) {
		r.Errorf("%q is not in:\n%s", want, got)
	}
}

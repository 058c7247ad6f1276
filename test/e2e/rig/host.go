//go:build e2e

package rig

import (
	"io"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lab"
)

// Scratch is a folder on each host for the tests' own files. Snapshots leave it out.
const Scratch = "/var/tmp/e2e"

// Host is one of the lab's hosts.
type Host struct {
	Name, Address string
	rig           *Rig
}

// Host returns the host of that name.
func (r *Rig) Host(name string) Host {
	r.Helper()
	h, err := r.lab.Host(name)
	r.NoError(err)
	return Host{h.Name, h.Address.String(), r}
}

// Hosts lists all the lab's hosts, spares too.
func (r *Rig) Hosts() []Host { return r.hosts(lab.ControlPlane, lab.Worker, lab.Spare) }

// ControlPlanes lists cp1 and its like.
func (r *Rig) ControlPlanes() []Host { return r.hosts(lab.ControlPlane) }

// Workers lists w1 and its like.
func (r *Rig) Workers() []Host { return r.hosts(lab.Worker) }

func (r *Rig) hosts(roles ...lab.Role) []Host {
	var hosts []Host
	for _, h := range r.lab.Hosts {
		if slices.Contains(roles, h.Role) {
			hosts = append(hosts, r.Host(h.Name))
		}
	}
	return hosts
}

// Stop cuts the host's power.
func (h Host) Stop() {
	h.rig.Helper()
	h.rig.NoError(h.rig.lab.Stop(h.rig.ctx, h.Name))
}

// Start boots the host, and returns when its sshd answers.
func (h Host) Start() {
	h.rig.Helper()
	h.rig.NoError(h.rig.lab.Start(h.rig.ctx, h.Name))
}

// Cut takes the host off the network, and leaves it running.
func (h Host) Cut() {
	h.rig.Helper()
	h.rig.NoError(h.rig.lab.Cut(h.rig.ctx, h.Name))
}

// Heal ends a cut.
func (h Host) Heal() {
	h.rig.Helper()
	h.rig.NoError(h.rig.lab.Heal(h.rig.ctx, h.Name))
}

// Wipe brings the host back blank.
func (h Host) Wipe() {
	h.rig.Helper()
	h.rig.NoError(h.rig.lab.Wipe(h.rig.ctx, h.Name))
}

// Run runs a command as root, expects success, and returns its stdout.
func (h Host) Run(argv ...string) string {
	h.rig.Helper()
	return h.Try(argv...).OK()
}

// Try runs a command as root, with no shell.
func (h Host) Try(argv ...string) Result {
	h.rig.Helper()
	return h.Feed(nil, argv...)
}

// Feed is Try with something on stdin.
func (h Host) Feed(stdin io.Reader, argv ...string) Result {
	h.rig.Helper()
	var stdout, stderr strings.Builder
	code, err := h.rig.lab.Exec(h.rig.ctx, h.Name, argv, stdin, &stdout, &stderr)
	h.rig.NoError(err)
	return Result{"on " + h.Name + ": " + strings.Join(argv, " "), stdout.String(), stderr.String(), code, h.rig}
}

// Read returns a file's content.
func (h Host) Read(file string) string {
	h.rig.Helper()
	return h.Run("cat", file)
}

// Exists says whether something is at the path.
func (h Host) Exists(file string) bool {
	h.rig.Helper()
	return h.Try("test", "-e", file).Code == 0
}

// Write makes or overwrites a file, and makes its folder.
func (h Host) Write(file, content string) {
	h.rig.Helper()
	h.put(file, strings.NewReader(content))
}

func (h Host) put(file string, content io.Reader) {
	h.rig.Helper()
	h.Run("mkdir", "-p", path.Dir(file))
	h.Feed(content, "dd", "of="+file, "bs=1M", "status=none").OK()
}

// putProgram copies one of this machine's programs to the host.
func (h Host) putProgram(file, program string) {
	h.rig.Helper()
	local, err := os.Open(program)
	h.rig.NoError(err)
	defer local.Close()
	h.put(file, local)
	h.Run("chmod", "755", file)
}

// Etcdctl runs the cached etcdctl against the host's own member.
func (h Host) Etcdctl(args ...string) Result {
	h.rig.Helper()
	return h.FeedEtcdctl(nil, args...)
}

// FeedEtcdctl is Etcdctl with something on stdin.
func (h Host) FeedEtcdctl(stdin io.Reader, args ...string) Result {
	h.rig.Helper()
	const program, pki = Scratch + "/etcdctl", "/etc/kubernetes/pki/etcd/"
	if !h.Exists(program) {
		h.putProgram(program, programs.etcdctl)
	}
	return h.Feed(stdin, append([]string{
		program, "--endpoints=https://127.0.0.1:2379", "--dial-timeout=20s", "--command-timeout=30s",
		"--cacert=" + pki + "ca.crt", "--cert=" + pki + "healthcheck-client.crt", "--key=" + pki + "healthcheck-client.key",
	}, args...)...)
}

// Response is the answer to an HTTP request.
type Response struct {
	// Status is zero if there was no answer, and Body then says why.
	Status int
	Body   string
}

// Curl makes a request from the host. The options are curl's.
func (h Host) Curl(url string, options ...string) Response {
	h.rig.Helper()
	res := h.Try(append([]string{"curl", "--silent", "--show-error", "--max-time", "20", "--write-out", "%{http_code}", url}, options...)...)
	if res.Code != 0 {
		return Response{Body: res.Stderr}
	}
	end := len(res.Stdout) - len("200")
	status, err := strconv.Atoi(res.Stdout[end:])
	h.rig.NoError(err)
	return Response{status, res.Stdout[:end]}
}

//go:build e2e

package bundle

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/slipway-k8s/slipway/internal/model/release"
)

// TestCachedBundlesRunOnContainerd needs root and `make artifacts`.
func TestCachedBundlesRunOnContainerd(t *testing.T) {
	cache := os.Getenv("SLIPWAY_CACHE")
	if cache == "" {
		cache = filepath.Join(must(os.UserCacheDir()), "slipway")
	}
	paths := must(filepath.Glob(filepath.Join(cache, "bundles", "k8s-*")))
	if len(paths) == 0 {
		t.Fatalf("%s holds no bundle: run `make artifacts`", cache)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			b := openBundle(t, path)
			check(b.Verify(t.Context()))
			c := startContainerd(t, b)
			c.checkImages(b)
			c.checkNft(find(t, b, release.KubeProxy))
			c.checkCoreDNS(find(t, b, release.CoreDNS))

			workload := must(os.Open(filepath.Join(cache, "images", "workload.tar")))
			defer workload.Close()
			c.ctr(workload, "images", "import", "-")
			c.serve("serving on", "slipway.test/workload:1")
		})
	}
}

// containerd is the bundle's own, with all its files in one folder. Each
// container has a network namespace with nothing but loopback.
type containerd struct {
	t   *testing.T
	ctx context.Context
	dir string
}

const containerdConfig = `version = 3
imports = []
disabled_plugins = [
  "io.containerd.cri.v1.images", "io.containerd.cri.v1.runtime", "io.containerd.grpc.v1.cri",
  "io.containerd.internal.v1.opt", "io.containerd.nri.v1.nri",
]
[plugins."io.containerd.shim.v1.manager"]
socket_dir = %q
`

func startContainerd(t *testing.T, b *Bundle) containerd {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	// t.TempDir is too long a path for a socket.
	c := containerd{t, ctx, must(os.MkdirTemp("", "slipway-"))}
	t.Cleanup(func() { os.RemoveAll(c.dir) })
	for _, name := range []string{release.Containerd, release.ContainerdShim, release.Ctr, release.Runc} {
		decoder := must(zstd.NewReader(must(b.Blob(find(t, b, name)))))
		check(os.WriteFile(c.path(name), must(io.ReadAll(decoder)), 0o755))
		decoder.Close()
	}
	check(os.WriteFile(c.path("config.toml"), fmt.Appendf(nil, containerdConfig, c.path("s")), 0o644))

	daemon := exec.CommandContext(ctx, c.path(release.Containerd), "--config", c.path("config.toml"),
		"--root", c.path("root"), "--state", c.path("state"), "--address", c.path("socket"))
	daemon.Env = []string{"PATH=" + c.dir}
	// Its mounts end with it.
	daemon.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	stop := c.start(daemon, "containerd successfully booted", func() { check(daemon.Process.Signal(syscall.SIGTERM)) })
	t.Cleanup(stop)
	return c
}

func (c containerd) path(name string) string { return filepath.Join(c.dir, name) }

// start returns once cmd has printed the text. stop calls terminate and expects
// a clean exit.
func (c containerd) start(cmd *exec.Cmd, text string, terminate func()) (stop func()) {
	c.t.Helper()
	output := must(cmd.StdoutPipe())
	cmd.Stderr = cmd.Stdout
	check(cmd.Start())
	var log strings.Builder
	for lines := bufio.NewScanner(output); !strings.Contains(log.String(), text); {
		if !lines.Scan() {
			c.t.Fatalf("%s ended (%v) without printing %q:\n%s", cmd, cmd.Wait(), text, &log)
		}
		fmt.Fprintln(&log, lines.Text())
	}
	rest := make(chan []byte, 1)
	go func() { rest <- must(io.ReadAll(output)) }()
	return func() {
		terminate()
		tail := <-rest
		if err := cmd.Wait(); err != nil {
			c.t.Errorf("%s: %v\n%s%s", cmd, err, &log, tail)
		}
	}
}

func (c containerd) command(args ...string) *exec.Cmd {
	return exec.CommandContext(c.ctx, c.path(release.Ctr), append([]string{"-a", c.path("socket"), "-n", "k8s.io"}, args...)...)
}

func (c containerd) ctr(stdin io.Reader, args ...string) string {
	c.t.Helper()
	cmd := c.command(args...)
	cmd.Stdin = stdin
	output, err := cmd.CombinedOutput()
	if err != nil {
		c.t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
	return string(output)
}

func (c containerd) runArgs(flagsAndImage []string, argv ...string) []string {
	return slices.Concat(
		[]string{"run", "--rm", "--cgroup=", "--fifo-dir", c.path("fifo"), "--runc-root", c.path("runc-state")},
		flagsAndImage, []string{filepath.Base(c.dir)}, argv)
}

// output runs a program to its end. The shim writes to a file, since ctr on a
// busy machine can exit before it has copied what a short run printed.
func (c containerd) output(flagsAndImage []string, argv ...string) string {
	c.t.Helper()
	log := c.path("output")
	check(os.WriteFile(log, nil, 0o600))
	if said, err := c.command(c.runArgs(append([]string{"--log-uri=file://" + log}, flagsAndImage...), argv...)...).CombinedOutput(); err != nil {
		c.t.Fatalf("%s: %v\n%s%s", argv, err, said, must(os.ReadFile(log)))
	}
	return string(must(os.ReadFile(log)))
}

// serve runs an image's entrypoint until it prints the text.
func (c containerd) serve(text string, flagsAndImage ...string) {
	c.t.Helper()
	// Not a signal to ctr, which passes signals on only some time after the start.
	c.start(c.command(c.runArgs(flagsAndImage)...), text, func() { c.ctr(nil, "tasks", "kill", filepath.Base(c.dir)) })()
}

func (c containerd) checkImages(b *Bundle) {
	for _, name := range release.Images() {
		a := find(c.t, b, name)
		c.ctr(must(b.Blob(a)), "images", "import", "-")
		if got := c.ctr(nil, "images", "inspect", a.Ref()); !strings.Contains(got, "sha256:"+a.Digest) {
			c.t.Errorf("%s does not have the config %s:\n%s", a.Ref(), a.Digest, got)
		}
		programs := []string{name}
		switch name {
		case release.CoreDNS, release.Pause:
			programs = []string{"/" + name}
		case release.Etcd:
			programs = append(programs, etcdctl)
		}
		for _, program := range programs {
			argv := append([]string{program}, versionArgs(filepath.Base(program))...)
			if got := c.output([]string{a.Ref()}, argv...); !strings.Contains(got, a.Version) {
				c.t.Errorf("%s printed %q, want version %s", argv, got, a.Version)
			}
		}
	}
}

func (c containerd) checkNft(kubeProxy release.Artifact) {
	const rules = "add table ip t; add set ip t s { type inet_proto; elements = { tcp, udp, sctp }; }"
	got := c.output([]string{"--cap-add=CAP_NET_ADMIN", kubeProxy.Ref()}, "nft", "--echo", "--json", rules)
	if !strings.Contains(got, `"sctp"`) {
		c.t.Errorf("nft did not name the protocols of the set:\n%s", got)
	}
}

// checkCoreDNS shows that it opens port 53 as its unprivileged user.
func (c containerd) checkCoreDNS(coreDNS release.Artifact) {
	const corefile = ".:53 {\n errors\n health\n ready\n prometheus :9153\n cache 30\n reload\n loadbalance\n hosts\n}\n"
	check(os.WriteFile(c.path("Corefile"), []byte(corefile), 0o644))
	c.serve("CoreDNS-"+coreDNS.Version,
		"--mount=type=bind,options=rbind:ro,dst=/Corefile,src="+c.path("Corefile"), coreDNS.Ref())
}

package lab

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// recipe is all that decides what the hosts' shared root filesystem holds.
// What differs between hosts or labs is written by hostFiles instead.
type recipe struct {
	suite     string
	arch      string
	bootstrap []string
	addUser   []string
	// remove lists patterns of files that name the machine or must differ between hosts.
	remove []string
}

func newRecipe(suite, arch string, extra ...string) recipe {
	packages := []string{
		"systemd", "systemd-sysv", "dbus", "openssh-server", "sudo", "iproute2", "nftables", "iptables",
		"conntrack", "kmod", "procps", "util-linux", "mount", "ca-certificates", "curl", "zstd", "tar",
	}
	return recipe{
		suite: suite,
		arch:  arch,
		bootstrap: []string{
			"--mode=root", "--variant=minbase", "--format=directory",
			"--include=" + strings.Join(append(packages, extra...), ","),
			"--dpkgopt=path-exclude=/usr/share/man/*",
			"--dpkgopt=path-exclude=/usr/share/locale/*",
			"--dpkgopt=path-exclude=/usr/share/doc/*",
		},
		addUser: []string{"--create-home", "--uid=1000", "--shell=/bin/bash", "--password=*", User},
		remove: []string{
			"etc/ssh/ssh_host_*", "etc/machine-id", "var/lib/dbus/machine-id", "etc/hostname", "etc/resolv.conf",
			"etc/apt/sources.list", "etc/apt/apt.conf.d/99mmdebstrap",
		},
	}
}

func (r recipe) key() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", r.bootstrap, r.addUser, r.remove))
	return fmt.Sprintf("%s-%s-%x", r.suite, r.arch, sum[:6])
}

// Prepare builds the hosts' root filesystem unless it is cached, and returns
// its path. With extra Debian packages it is another one, cached beside theirs.
// Progress may be nil.
func Prepare(ctx context.Context, progress io.Writer, extra ...string) (string, error) {
	return Debian{}.Prepare(ctx, progress, extra...)
}

// Debian names a release by its code name, and an architecture. An empty field stands for the machine's own.
type Debian struct{ Suite, Arch string }

// Prepare builds the root filesystem from that release. For another architecture, the kernel must be able to
// run its programs through an emulator.
func (d Debian) Prepare(ctx context.Context, progress io.Writer, extra ...string) (string, error) {
	if err := needRoot(); err != nil {
		return "", err
	}
	own, err := machineSuite()
	if err != nil {
		return "", err
	}
	c, err := findCache()
	if err != nil {
		return "", err
	}
	r := newRecipe(cmp.Or(d.Suite, own), cmp.Or(d.Arch, runtime.GOARCH), extra...)
	parent := filepath.Join(string(c), "rootfs")
	dir := filepath.Join(parent, r.key())
	if exists(dir) {
		return dir, nil
	}

	if err := os.MkdirAll(parent, 0o755); err != nil {
		return "", err
	}
	if progress != nil {
		fmt.Fprintf(progress, "Building the hosts' root filesystem in %s (once, a minute or two)\n", dir)
	}
	lock, err := lockDir(ctx, parent)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if exists(dir) {
		return dir, nil
	}
	// Only a finished build gets the real name.
	partial := dir + ".partial"
	if err := removeTree(partial); err != nil {
		return "", err
	}
	if err := r.build(ctx, partial); err != nil {
		return "", errors.Join(fmt.Errorf("build the hosts' root filesystem: %w", err), removeTree(partial))
	}
	return dir, os.Rename(partial, dir)
}

func (r recipe) build(ctx context.Context, dir string) error {
	if _, err := exec.LookPath("mmdebstrap"); err != nil {
		return errors.New("mmdebstrap is missing; run: apt-get install mmdebstrap")
	}
	sources, err := debianSources(ctx, r.suite)
	if err != nil {
		return err
	}
	aptOptions, err := aptOptions(ctx)
	if err != nil {
		return err
	}
	args := slices.Concat(r.bootstrap, []string{"--architectures=" + r.arch, "--aptopt=/proc/self/fd/3", r.suite, dir, "-"})
	bootstrap := exec.CommandContext(ctx, "mmdebstrap", args...)
	bootstrap.Stdin = strings.NewReader(sources)
	// The options go by a file, since a proxy's address may hold a password.
	options, err := memoryFile(aptOptions)
	if err != nil {
		return err
	}
	defer options.Close()
	bootstrap.ExtraFiles = []*os.File{options}
	// In these namespaces its processes and mounts end with it, and it ends with us.
	bootstrap.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:   syscall.CLONE_NEWPID,
		Unshareflags: syscall.CLONE_NEWNS,
		Pdeathsig:    syscall.SIGKILL,
	}
	if err := onOwnThread(func() error { return run(bootstrap) }); err != nil {
		return err
	}

	addUser := exec.CommandContext(ctx, "/usr/sbin/useradd", r.addUser...)
	addUser.Dir = "/"
	addUser.SysProcAttr = &syscall.SysProcAttr{Chroot: dir}
	if err := run(addUser); err != nil {
		return err
	}
	for _, pattern := range r.remove {
		names, err := fs.Glob(os.DirFS(dir), pattern)
		if err != nil {
			return err
		}
		for _, name := range names {
			if err := os.Remove(filepath.Join(dir, name)); err != nil {
				return err
			}
		}
	}
	return nil
}

func memoryFile(content []byte) (*os.File, error) {
	fd, err := unix.MemfdCreate("slipway-lab", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	f := os.NewFile(uintptr(fd), "memory file")
	if _, err := f.Write(content); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

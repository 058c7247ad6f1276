package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"net"
	"os"
	"os/exec"
	"slices"
	"syscall"

	"github.com/google/renameio/v2"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// publishedFiles are all that a lab makes in its folder, beside stateDir.
var publishedFiles = []string{ClusterFile, SparesFile, IdentityFile, KnownHostsFile, SSHConfigFile}

// Up starts a lab and returns when every host's sshd answers. If it fails, it
// leaves nothing behind.
func Up(ctx context.Context, o Options) (*Lab, error) {
	if err := o.Validate(); err != nil {
		return nil, err
	}
	l, bundles, err := plan(ctx, o)
	if err != nil {
		return nil, err
	}
	l.MadeDir = !exists(o.Dir)
	if err := os.MkdirAll(o.Dir, 0o755); err != nil {
		return nil, fmt.Errorf("make the lab's folder: %w", err)
	}
	if l.Dir, err = resolve(o.Dir); err != nil {
		return nil, err
	}
	lock, err := lockDir(ctx, l.Dir)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	if err := l.claimFolder(ctx); err != nil {
		return nil, err
	}
	if err := l.launch(ctx, o.Supervisor, lock, bundles); err != nil {
		if cleanErr := l.clear(context.WithoutCancel(ctx)); cleanErr != nil {
			return nil, errors.Join(err, cleanErr)
		}
		l.removeDirIfOurs()
		return nil, err
	}
	return l, nil
}

// plan checks the machine and finds what the lab is made from.
func plan(ctx context.Context, o Options) (l *Lab, bundles bundleChoice, err error) {
	l = &Lab{record: record{Hosts: o.hosts()}}
	if err := errors.Join(needRoot(), checkInotify(len(l.Hosts)), checkBridgeFilter()); err != nil {
		return nil, bundles, err
	}
	c, err := findCache()
	if err != nil {
		return nil, bundles, err
	}
	if bundles, err = c.chooseBundles(o.Kubernetes); err != nil {
		return nil, bundles, err
	}
	if l.Runc, err = c.findRunc(); err != nil {
		return nil, bundles, err
	}
	if l.Cgroups, err = planCgroups(); err != nil {
		return nil, bundles, err
	}
	l.RootFS, err = Debian{Suite: o.Debian}.Prepare(ctx, o.Progress)
	return l, bundles, err
}

// claimFolder clears the remains of an earlier lab, and refuses if a lab is
// running or a file of somebody else's is in the way.
func (l *Lab) claimFolder(ctx context.Context) error {
	old, err := Open(l.Dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = removeTree(l.state())
	case err == nil:
		pid, pidErr := old.supervisorPID()
		if pidErr != nil {
			return pidErr
		}
		if pid != 0 && old.Ready {
			return fmt.Errorf("a lab is already running in %s; remove it with: slipway lab down --dir %q", l.Dir, l.Dir)
		}
		l.MadeDir = old.MadeDir
		err = old.clear(ctx)
	}
	if err != nil {
		return err
	}
	for _, name := range publishedFiles {
		if exists(l.Path(name)) {
			return fmt.Errorf("%s exists and is not a lab's; move it or choose another folder", l.Path(name))
		}
	}
	return nil
}

func (l *Lab) launch(ctx context.Context, supervisor []string, lock *os.File, bundles bundleChoice) error {
	if err := checkFilesystem(l.Dir); err != nil {
		return err
	}
	if err := os.Mkdir(l.state(), 0o700); err != nil {
		return err
	}
	if err := l.save(); err != nil {
		return err
	}
	if err := l.startSupervisor(supervisor, lock); err != nil {
		return err
	}
	if err := errors.Join(l.writeAccess(), l.writeClusterFiles(bundles)); err != nil {
		return err
	}
	starts, ctx := errgroup.WithContext(ctx)
	for _, h := range l.Hosts {
		starts.Go(func() error { return l.Start(ctx, h.Name) })
	}
	if err := starts.Wait(); err != nil {
		return err
	}
	l.Ready = true
	return l.save()
}

func (l *Lab) save() error {
	data, err := json.MarshalIndent(l.record, "", "  ")
	if err != nil {
		return err
	}
	return renameio.WriteFile(l.state(recordFile), data, 0o600, renameio.WithTempDir(l.state()))
}

func (l *Lab) writeClusterFiles(bundles bundleChoice) error {
	cluster, err := l.clusterFile(bundles)
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile(l.Path(ClusterFile), cluster, 0o644), os.WriteFile(l.Path(SparesFile), l.sparesFile(), 0o644))
}

// startSupervisor starts the supervisor and fills in the lab's ports. The
// sockets are made here, in the machine's network, and accepted from there,
// in the lab's: they are the only link between the two. Supervise takes the
// inherited files in the order given here.
func (l *Lab) startSupervisor(command []string, lock *os.File) error {
	control, err := l.listenControl()
	if err != nil {
		return err
	}
	defer control.Close()
	inherited := []*os.File{lock, control}
	ports := []*int{&l.APIPort}
	for i := range l.Hosts {
		ports = append(ports, &l.Hosts[i].SSHPort)
	}
	for _, port := range ports {
		var socket *os.File
		if socket, *port, err = listenLoopback(); err != nil {
			return err
		}
		defer socket.Close()
		inherited = append(inherited, socket)
	}
	log, err := os.Create(l.state(logFile))
	if err != nil {
		return err
	}
	defer log.Close()

	// The lab must not hold open a pipe that our caller left to us. Kernels
	// before 5.11 cannot do this, and there only the standard streams are safe.
	_ = unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC)
	cmd := exec.Command(command[0], slices.Concat(command[1:], []string{l.Dir})...) //nolint:noctx // outlives Up
	cmd.Dir = "/"
	cmd.Env = []string{searchPath}
	cmd.Stdout, cmd.Stderr = log, log
	cmd.ExtraFiles = inherited
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Setsid:     true,
		Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNS | syscall.CLONE_NEWNET,
	}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("start the lab's supervisor in new namespaces: %w", err)
	}
	go func() { _ = cmd.Wait() }() // reaps it, should it end before we do
	return nil
}

func (l *Lab) listenControl() (socket *os.File, err error) {
	err = l.withControlAddress(func(address string) error {
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: address})
		if err != nil {
			return err
		}
		defer listener.Close()
		listener.SetUnlinkOnClose(false)
		socket, err = listener.File()
		return err
	})
	return socket, err
}

func listenLoopback() (socket *os.File, port int, err error) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.ParseIP(loopback)})
	if err != nil {
		return nil, 0, err
	}
	defer listener.Close()
	socket, err = listener.File()
	return socket, listener.Addr().(*net.TCPAddr).Port, err
}

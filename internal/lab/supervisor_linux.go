package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/slipway-k8s/slipway/internal/model/layout"
)

// The files that the supervisor inherits from Up.
const (
	fdFolderLock = 3 + iota
	fdControl
	fdAPI
	fdFirstSSH // then one for each further host
)

type supervisor struct {
	log   *slog.Logger
	hosts []*hostRunner
}

// Supervise is the body of the process that Up starts. It runs the hosts and
// forwards the lab's ports until it is told to end or its folder is deleted.
func Supervise(ctx context.Context, dir string, logs io.Writer) error {
	if err := checkIsolated(); err != nil {
		return err
	}
	l, err := Open(dir)
	if err != nil {
		return err
	}
	alive, err := l.holdAlive()
	if err != nil {
		return err
	}
	defer alive.Close()
	// Holding the folder's lock until now means that Down cannot miss this process.
	if err := unix.Close(fdFolderLock); err != nil {
		return fmt.Errorf("release the lab's folder: %w", err)
	}
	listeners, err := inheritListeners(fdFirstSSH + len(l.Hosts))
	if err != nil {
		return err
	}
	unix.Umask(0o022)
	if err := isolateMounts(); err != nil {
		return err
	}
	if err := makeBridge(l.Hosts); err != nil {
		return fmt.Errorf("make the lab's bridge: %w", err)
	}

	ctx, stop := signal.NotifyContext(ctx, unix.SIGTERM, unix.SIGINT)
	defer stop()
	s := &supervisor{log: slog.New(slog.NewTextHandler(logs, nil))}
	var apiServers []backend
	for i, host := range l.Hosts {
		h := &hostRunner{Host: host, lab: l, log: s.log.With("host", host.Name)}
		s.hosts = append(s.hosts, h)
		if h.Role != Worker {
			apiServers = append(apiServers, h.backend(layout.APIServerPort))
		}
		go s.serve(ctx, listeners[fdFirstSSH+i], func(conn net.Conn) { forward(conn.(*net.TCPConn), h.backend(sshPort)) })
	}
	go s.serve(ctx, listeners[fdAPI], func(conn net.Conn) { forward(conn.(*net.TCPConn), apiServers...) })
	go s.serve(ctx, listeners[fdControl], func(conn net.Conn) { s.answer(ctx, conn) })

	untilDeleted(ctx, alive)
	stop()
	ending := context.WithoutCancel(ctx)
	for _, h := range s.hosts {
		err = errors.Join(err, h.stop(ending))
	}
	return errors.Join(err, l.Cgroups.remove(ending))
}

// checkIsolated keeps a supervisor that was started by hand from changing the
// machine's own mounts and network.
func checkIsolated() error {
	lo, err := net.InterfaceByName("lo")
	if err != nil {
		return err
	}
	if os.Getpid() != 1 || lo.Flags&net.FlagUp != 0 {
		return errors.New("the supervisor needs namespaces of its own; it is started by: slipway lab up")
	}
	return nil
}

// inheritListeners returns the listeners from fdControl up to end, by descriptor.
func inheritListeners(end int) (map[int]net.Listener, error) {
	listeners := map[int]net.Listener{}
	for fd := fdControl; fd < end; fd++ {
		f := os.NewFile(uintptr(fd), "inherited socket")
		listener, err := net.FileListener(f)
		if err := errors.Join(err, f.Close()); err != nil {
			return nil, err
		}
		listeners[fd] = listener
	}
	return listeners, nil
}

// isolateMounts stops the lab's mounts from reaching the machine, and makes
// /proc show the lab's PID namespace.
func isolateMounts() error {
	if err := mount("", "/", "", unix.MS_SLAVE|unix.MS_REC, ""); err != nil {
		return err
	}
	return mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "")
}

func (s *supervisor) serve(ctx context.Context, listener net.Listener, handle func(net.Conn)) {
	for ctx.Err() == nil {
		// Accepting fails while descriptors have run out, until other connections end.
		var conn net.Conn
		err := await(ctx, "a connection", func() (err error) {
			conn, err = listener.Accept()
			return err
		})
		if err != nil {
			s.log.Error("cannot accept", "address", listener.Addr(), "error", err)
			continue
		}
		go func() {
			defer conn.Close()
			handle(conn)
		}()
	}
}

// answer carries a request through even if its sender goes away, so that no
// host is left half changed.
func (s *supervisor) answer(ctx context.Context, conn net.Conn) {
	var req request
	var resp response
	err := json.NewDecoder(conn).Decode(&req)
	if err == nil {
		err = s.do(ctx, req)
	}
	if err != nil {
		resp.Error = err.Error()
	}
	if err := json.NewEncoder(conn).Encode(resp); err != nil {
		s.log.Warn("cannot answer", "verb", req.Verb, "host", req.Host, "error", err)
	}
}

func (s *supervisor) do(ctx context.Context, req request) error {
	i := slices.IndexFunc(s.hosts, func(h *hostRunner) bool { return h.Name == req.Host })
	if i < 0 {
		return fmt.Errorf("no such host: %q", req.Host)
	}
	var err error
	switch h := s.hosts[i]; req.Verb {
	case verbCheck:
		return h.check()
	case verbStart:
		err = h.start(ctx)
	case verbStop:
		err = h.stop(ctx)
	case verbWipe:
		err = h.wipe(ctx)
	case verbCut:
		err = h.setCut(true)
	case verbHeal:
		err = h.setCut(false)
	default:
		err = errors.New("the lab was started by a Slipway that cannot do that")
	}
	if err != nil {
		return fmt.Errorf("%s %s: %w", req.Verb, req.Host, err)
	}
	return nil
}

// The supervisor holds a POSIX lock on aliveFile. Unlike a PID in a file, the
// lock cannot go stale, and the kernel names its holder in the asker's own
// PID namespace.

// holdAlive marks the calling process as the supervisor until the file is closed.
func (l *Lab) holdAlive() (*os.File, error) {
	f, err := os.OpenFile(l.state(aliveFile), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := unix.FcntlFlock(f.Fd(), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}); err != nil {
		return nil, errors.Join(fmt.Errorf("lock %s: %w", f.Name(), err), f.Close())
	}
	return f, nil
}

// supervisorPID returns zero if there is no supervisor.
func (l *Lab) supervisorPID() (int, error) {
	f, err := os.Open(l.state(aliveFile))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	defer f.Close()
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	if err := unix.FcntlFlock(f.Fd(), unix.F_GETLK, &lock); err != nil {
		return 0, fmt.Errorf("test the lock on %s: %w", f.Name(), err)
	}
	switch {
	case lock.Type == unix.F_UNLCK:
		return 0, nil
	case lock.Pid <= 0:
		return 0, fmt.Errorf("the lab in %s was started from another PID namespace, and can only be managed from there", l.Dir)
	}
	return int(lock.Pid), nil
}

// untilDeleted returns when the file has been deleted, or ctx ends.
func untilDeleted(ctx context.Context, f *os.File) {
	tick := time.Tick(time.Second)
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			var stat unix.Stat_t
			if err := unix.Fstat(int(f.Fd()), &stat); err == nil && stat.Nlink == 0 {
				return
			}
		}
	}
}

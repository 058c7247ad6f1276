package lab

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// Down removes the lab in dir, or whatever a crash has left of it. Files that
// the lab did not make stay. Where there is no lab, it does nothing.
func Down(ctx context.Context, dir string) error {
	lock, err := lockDir(ctx, dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer lock.Close()
	l, err := Open(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return removeTree(filepath.Join(dir, stateDir))
	}
	if err != nil {
		return err
	}
	if err := l.clear(ctx); err != nil {
		return err
	}
	l.removeDirIfOurs()
	return nil
}

// clear ends the lab and removes its files. The record goes only when nothing
// else needs it, so that a clear that was killed can be run again.
func (l *Lab) clear(ctx context.Context) error {
	if err := l.killSupervisor(ctx); err != nil {
		return err
	}
	if err := l.Cgroups.remove(ctx); err != nil {
		return err
	}
	if err := removeTree(l.state("hosts")); err != nil {
		return err
	}
	for _, name := range append(slices.Clone(publishedFiles), filepath.Join(stateDir, recordFile)) {
		if err := os.Remove(l.Path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return removeTree(l.state())
}

func (l *Lab) removeDirIfOurs() {
	if l.MadeDir {
		_ = unix.Rmdir(l.Dir) // fails, as it should, if somebody has put files there
	}
}

// killSupervisor returns when the supervisor has ended. The kernel lets that
// happen only after every other process of the lab has.
func (l *Lab) killSupervisor(ctx context.Context) error {
	pid, err := l.supervisorPID()
	if pid == 0 {
		return err
	}
	fd, err := unix.PidfdOpen(pid, 0)
	if errors.Is(err, unix.ESRCH) {
		return nil
	}
	if err != nil {
		return os.NewSyscallError("pidfd_open", err)
	}
	defer unix.Close(fd)
	// The PID could have passed to another process before it was opened.
	if again, err := l.supervisorPID(); again != pid {
		return err
	}
	if err := unix.PidfdSendSignal(fd, unix.SIGKILL, nil, 0); err != nil && !errors.Is(err, unix.ESRCH) {
		return fmt.Errorf("kill the lab's supervisor: %w", err)
	}
	return await(ctx, "the lab's processes to end", func() error {
		if ended, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0); ended > 0 {
			return nil
		}
		l.Cgroups.thaw()
		return fmt.Errorf("process %d is still there", pid)
	})
}

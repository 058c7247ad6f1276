package datapath

import (
	"errors"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

const threadNamespace = "/proc/thread-self/ns/net"

// Within runs f in a network namespace. Only what f does on its own goroutine happens there.
func Within(namespace *os.File, f func() error) error {
	return onOwnThread(func() error {
		raw, err := namespace.SyscallConn()
		if err != nil {
			return err
		}
		var entered error
		if err := raw.Control(func(fd uintptr) { entered = unix.Setns(int(fd), unix.CLONE_NEWNET) }); err != nil || entered != nil {
			return errors.Join(err, entered)
		}
		return f()
	})
}

// onOwnThread lets f change its thread's network namespace. A thread that cannot be brought back ends.
func onOwnThread(f func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		home, err := os.Open(threadNamespace)
		if err == nil {
			defer home.Close()
			err = f()
		}
		if home == nil || unix.Setns(int(home.Fd()), unix.CLONE_NEWNET) == nil {
			runtime.UnlockOSThread()
		}
		result <- err
	}()
	return <-result
}

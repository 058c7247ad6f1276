package lab

import (
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// The main thread stands for the whole process in /proc/PID/ns and /proc/self.
// Reserving it for the main goroutine keeps onOwnThread from ever moving it.
func init() { runtime.LockOSThread() }

// onOwnThread runs f on a thread that ends with it.
func onOwnThread(f func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // never unlocked, so the runtime discards the thread
		done <- f()
	}()
	return <-done
}

// inNamespaces runs f in some of a process's namespaces, named as in
// /proc/PID/ns. Processes that f starts are in them too; goroutines are not.
func inNamespaces(pid int, kinds []string, f func() error) error {
	// All are opened first, since /proc differs in another mount namespace.
	var namespaces []*os.File
	for _, kind := range kinds {
		ns, err := os.Open(fmt.Sprintf("/proc/%d/ns/%s", pid, kind))
		if err != nil {
			return err
		}
		defer ns.Close()
		namespaces = append(namespaces, ns)
	}
	return onOwnThread(func() error {
		// A thread cannot change mount namespace while it shares its root with others.
		if err := unix.Unshare(unix.CLONE_FS); err != nil {
			return os.NewSyscallError("unshare", err)
		}
		for _, ns := range namespaces {
			if err := unix.Setns(int(ns.Fd()), 0); err != nil {
				return fmt.Errorf("enter %s: %w", ns.Name(), err)
			}
		}
		return f()
	})
}

func mount(source, target, fsType string, flags uintptr, data string) error {
	if err := unix.Mount(source, target, fsType, flags, data); err != nil {
		return &os.PathError{Op: "mount", Path: target, Err: err}
	}
	return nil
}

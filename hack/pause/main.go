// Command pause holds a pod's namespaces open. Where the pod shares a process
// namespace it is PID 1, so it also reaps orphans.
package main

import (
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
)

// version is that of the upstream image which this program stands in for. The
// linker sets it.
var version string

func main() {
	if slices.Contains(os.Args[1:], "-v") {
		fmt.Println("pause", version)
		return
	}
	// Apart, so that a burst of exits cannot crowd out the request to stop.
	stop, exited := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGINT, syscall.SIGTERM)
	signal.Notify(exited, syscall.SIGCHLD)
	for {
		select {
		case <-stop:
			return
		case <-exited:
			reap()
		}
	}
}

func reap() {
	for {
		if pid, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil); pid <= 0 || err != nil {
			return
		}
	}
}

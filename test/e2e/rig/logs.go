//go:build e2e

package rig

import (
	"context"
	"fmt"
	"strings"
	"time"
)

var logCommands = [][]string{
	{"journalctl", "--no-pager", "--lines=30", "--unit=kubelet"},
	{"journalctl", "--no-pager", "--lines=10", "--unit=containerd"},
	{"journalctl", "--no-pager", "--lines=20", "--identifier=slipway-node"},
	{"find", "/var/log/pods", "-name", "*.log", "-exec", "tail", "--verbose", "--lines=10", "{}", "+"},
}

// dumpIfFailed shows the end of each host's logs, at a lab's first failure.
func (r *Rig) dumpIfFailed() {
	if !r.Failed() || r.lab == nil || interrupted.Err() != nil {
		return
	}
	r.dumped.Do(func() {
		ctx, cancel := context.WithTimeout(context.Background(), cleanupTime-10*time.Second)
		defer cancel()
		for _, h := range r.lab.Hosts {
			var logs, shown strings.Builder
			for _, argv := range logCommands {
				if _, err := r.lab.Exec(ctx, h.Name, argv, nil, &logs, &logs); err != nil {
					fmt.Fprintln(&logs, err)
					break
				}
			}
			for line := range strings.SplitSeq(logs.String(), "\n") {
				fmt.Fprintf(&shown, "%.400s\n", line)
			}
			r.Logf("logs of %s:\n%s", h.Name, &shown)
		}
	})
}

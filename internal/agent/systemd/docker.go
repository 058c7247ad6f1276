package systemd

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/coreos/go-systemd/v22/dbus"

	"github.com/slipway-k8s/slipway/internal/agent/sysctl"
	"github.com/slipway-k8s/slipway/internal/lib/wait"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
)

// dockerTimeout keeps a Docker that hangs from holding up the kubelet. It is below systemd's 90 s for a unit's start.
const dockerTimeout = time.Minute

// AwaitDocker returns once IP forwarding may be turned on.
//
// Docker sets the FORWARD policy to DROP only if it is the one to turn IP forwarding on (moby/libnetwork#1526).
// If Slipway did that earlier in the boot, a host with Docker would route anybody's packets. So forwarding is in no
// file that the boot reads, and Slipway turns it on only after a Docker that is starting has had its turn.
func AwaitDocker(ctx context.Context) {
	startsDocker := func(job dbus.JobStatus) bool { return job.Unit == "docker.service" && job.JobType != "stop" }
	var manager Client
	defer manager.close()
	// After a timeout, or without an answer from systemd, the pods' traffic comes first.
	_ = wait.For(ctx, 100*time.Millisecond, dockerTimeout, func(what string) { fmt.Fprintln(os.Stderr, what) },
		func(ctx context.Context) (string, error) {
			if sysctl.Get(agentapi.IPv4Forwarding) == "1" {
				return "", nil
			}
			conn, err := manager.connect(ctx)
			if err != nil {
				return "", err
			}
			jobs, err := conn.ListJobsContext(ctx)
			if slices.ContainsFunc(jobs, startsDocker) {
				return "waiting for Docker to turn IP forwarding on", nil
			}
			return "", err
		})
}

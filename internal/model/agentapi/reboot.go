package agentapi

import "github.com/slipway-k8s/slipway/internal/model/state"

// Methods of the queue, which need the lock.
var (
	PutQueue = Method[state.Queue, None]{Name: "put-queue", Writes: true}
	// Quiesce stops the kubelet and then the given static pods, etcd last. They return with the kubelet.
	Quiesce = Method[[]string, None]{Name: "quiesce", Writes: true}
	// Reboot has systemd reboot the host, if it still has the given boot ID.
	Reboot = Method[string, None]{Name: "reboot", Writes: true}
)

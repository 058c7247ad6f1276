package component

import (
	"encoding/json"

	"github.com/slipway-k8s/slipway/internal/model/layout"
)

const schedulerConfigPath = layout.Kubernetes + "/scheduler-config.yaml"

var schedulerDefaults = json.RawMessage(`{"enableProfiling": false, "enableContentionProfiling": false}`)

func scheduler(h Host) Component {
	user := h.Node.Components.Scheduler
	c, f, mounts := h.delegating(Scheduler, "scheduler")
	c.Files = []File{file(schedulerConfigPath, 0o600, layered(schedulerDefaults, user.Config, h.Cluster.OwnedSchedulerConfig()))}
	f["config"] = schedulerConfigPath
	// Single files, since the scheduler has no business with the CA keys.
	mounts = append(mounts, fileMount("config", schedulerConfigPath),
		fileMount("serving-cert", f["tls-cert-file"]), fileMount("serving-key", f["tls-private-key-file"]),
		fileMount("client-ca", f["client-ca-file"]), fileMount("front-proxy-ca", f["requestheader-client-ca-file"]))
	args := h.emulating(f).with(user.Args)
	c.Served = map[string]string{f["tls-cert-file"]: hostPort(probeHost(last(args, "bind-address"), loopback), layout.SchedulerPort)}
	c.runPod(h, staticPod{
		image: h.artifact(Scheduler), reloads: h.Keys.Reloads[Scheduler], user: user.StaticPod, args: args, mounts: mounts, cpu: "100m",
		server: https(probeHost(last(args, "bind-address"), loopback), layout.SchedulerPort), livePath: "/livez", readyPath: "/readyz", gatesOnReadiness: true,
	})
	c.Trial = schedulerTrial(h, args)
	return c
}

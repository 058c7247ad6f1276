package component

import (
	"encoding/json"

	"github.com/slipway-k8s/slipway/internal/component/encode"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// Scheduler names the scheduler.
const Scheduler = release.Scheduler

var schedulerDefinition = Definition{
	Name:             Scheduler,
	ShortName:        "scheduler",
	ControlPlaneOnly: true,
	HoldsLease:       true,
	Trusts:           []state.CA{state.ClusterCA, state.FrontProxyCA},
	ports:            []uint16{layout.SchedulerPort},
	stage:            state.ControlPlaneStage,
	settings: func(all clusterfile.Settings) clusterfile.Settings {
		return clusterfile.Settings{Components: clusterfile.Components{Scheduler: all.Components.Scheduler}}
	},
	image:  func(all clusterfile.Components) string { return all.Scheduler.Image },
	render: scheduler,
}

const schedulerConfigPath = layout.Kubernetes + "/scheduler-config.yaml"

var schedulerDefaults = json.RawMessage(`{"enableProfiling": false, "enableContentionProfiling": false}`)

func scheduler(h Host) Component {
	user := h.Node.Components.Scheduler
	c, f, mounts := h.delegating(Scheduler, "scheduler")
	c.Files = []File{file(schedulerConfigPath, 0o600, encode.Layered(schedulerDefaults, user.Config, h.Cluster.OwnedSchedulerConfig()))}
	f["config"] = schedulerConfigPath
	// Single files, since the scheduler has no business with the CA keys.
	mounts = append(mounts, fileMount("config", schedulerConfigPath),
		fileMount("serving-cert", f["tls-cert-file"]), fileMount("serving-key", f["tls-private-key-file"]),
		fileMount("client-ca", f["client-ca-file"]), fileMount("front-proxy-ca", f["requestheader-client-ca-file"]))
	args := h.emulating(f).with(user.Args)
	address := probeHost(args.Last("bind-address"))
	c.Served = map[string]string{f["tls-cert-file"]: hostPort(address, layout.SchedulerPort)}
	c.runPod(h, staticPod{user: user.StaticPod, args: args, mounts: mounts, cpu: "100m", server: https(address, layout.SchedulerPort)})
	c.Trial = schedulerTrial(h, args)
	return c
}

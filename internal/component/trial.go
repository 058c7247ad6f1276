package component

import (
	"encoding/json"
	"maps"

	"github.com/slipway-k8s/slipway/internal/pki"
	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/spec"
	"github.com/slipway-k8s/slipway/internal/wire"
)

// This file says how each program can be asked about its settings without doing
// any of its work. Slipway's own settings are not asked about: those are tested
// with every release that it runs.

const trialConfig = "config.yaml"

// over returns args with the given flags in place of theirs.
func (f flags) over(args spec.Args) spec.Args {
	all := maps.Clone(args)
	maps.Copy(all, f.with(nil))
	return all
}

// trial relies on --version being looked at after the flags and feature gates.
func (p staticPod) trial(name string) *wire.Trial {
	if len(p.user.Args) == 0 || p.user.Image != "" {
		return nil
	}
	return &wire.Trial{Artifact: p.image, Command: append(commandLine(name, p.args), "--version")}
}

// schedulerTrial has the scheduler build its profiles, and write them out.
func schedulerTrial(h Host, args spec.Args) *wire.Trial {
	user := h.Node.Components.Scheduler
	if len(user.Args)+len(user.Config) == 0 || user.Image != "" {
		return nil
	}
	const kubeconfig = "kubeconfig"
	nowhere := json.RawMessage(`{"clientConnection": {"kubeconfig": "` + kubeconfig + `"}}`)
	trial := &wire.Trial{
		Artifact: h.artifact(Scheduler),
		Command:  commandLine(Scheduler, flags{"config": trialConfig, "write-config-to": "/dev/null", "secure-port": "0"}.over(args)),
		Files: []wire.File{
			{Path: trialConfig, Content: layered(schedulerDefaults, user.Config, h.Cluster.OwnedSchedulerConfig(), nowhere)},
			{Path: kubeconfig, Content: kubeconfigText(pki.Kubeconfig{ClusterName: "none", UserName: "none", Cluster: pki.Cluster{Server: balancerURL}})},
		},
	}
	for _, f := range userFiles(user.Files) {
		trial.Files = append(trial.Files, f.File)
	}
	for _, m := range user.Mounts {
		trial.Mounts = append(trial.Mounts, wire.TrialMount{Source: m.HostPath, Target: m.MountPath})
	}
	return trial
}

// kubeletTrial asks for a lock with no file, which the kubelet objects to after
// it has validated everything else, and before it touches the host. Should that
// ever change, it stops at the kubeconfig that is not there.
func kubeletTrial(h Host, user spec.Kubelet, args spec.Args) *wire.Trial {
	if len(user.Args)+len(user.Config) == 0 || user.Image != "" {
		return nil
	}
	return &wire.Trial{
		Artifact: h.artifact(Kubelet),
		Command: commandLine(Kubelet, flags{
			"config": trialConfig, "root-dir": "data", "cert-dir": "pki", "kubeconfig": "none", "exit-on-lock-contention": "true", "lock-file": "",
		}.over(args)),
		Files:     []wire.File{{Path: trialConfig, Content: kubeletConfig(h.Cluster, hostKubeletDefaults(h), user.Config)}},
		StopsWith: "no lock file specified",
	}
}

// KubeProxyTrial is nil if the file leaves kube-proxy's settings alone.
func KubeProxyTrial(c *spec.Cluster, image release.Artifact) *wire.Trial {
	user := c.Components.KubeProxy
	if len(user.Args)+len(user.Config) == 0 || user.Image != "" {
		return nil
	}
	return &wire.Trial{
		Artifact: image,
		Command:  commandLine(kubeProxyProgram, flags{"config": trialConfig, "write-config-to": "/dev/null"}.over(flags{}.with(user.Args))),
		Files:    []wire.File{{Path: trialConfig, Content: layered(user.Config, c.OwnedKubeProxyConfig())}},
	}
}

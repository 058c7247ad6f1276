package component

import (
	"encoding/json"
	"slices"

	"github.com/pelletier/go-toml/v2"

	"github.com/slipway-k8s/slipway/internal/component/encode"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/pki"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

// This file says how each program can be asked about its settings without doing
// any of its work. Slipway's own settings are not asked about: those are tested
// with every release that it runs.

const trialConfig = "config.yaml"

// trial relies on --version being looked at after the flags and feature gates.
func (p staticPod) trial(name string, image release.Artifact) *agentapi.Trial {
	if len(p.user.Args) == 0 || p.user.Image != "" {
		return nil
	}
	return &agentapi.Trial{Artifact: image, Command: append(commandLine(name, p.args), "--version")}
}

// schedulerTrial has the scheduler build its profiles, and write them out.
func schedulerTrial(h Host, args clusterfile.Args) *agentapi.Trial {
	user := h.Node.Components.Scheduler
	if len(user.Args)+len(user.Config) == 0 || user.Image != "" {
		return nil
	}
	const kubeconfig = "kubeconfig"
	nowhere := json.RawMessage(`{"clientConnection": {"kubeconfig": "` + kubeconfig + `"}}`)
	noLogin := pki.Kubeconfig{ClusterName: "none", UserName: "none", Cluster: pki.Cluster{Server: balancerURL}}
	trial := &agentapi.Trial{
		Artifact: h.artifact(Scheduler),
		Command:  commandLine(Scheduler, flags{"config": trialConfig, "write-config-to": "/dev/null", "secure-port": "0"}.over(args)),
		Files: []agentapi.File{
			{Path: trialConfig, Content: encode.Layered(schedulerDefaults, user.Config, h.Cluster.OwnedSchedulerConfig(), nowhere)},
			{Path: kubeconfig, Content: encode.Kubeconfig(noLogin)},
		},
	}
	for _, f := range userFiles(user.Files) {
		trial.Files = append(trial.Files, f.File)
	}
	for _, m := range user.Mounts {
		trial.Mounts = append(trial.Mounts, agentapi.TrialMount{Source: m.HostPath, Target: m.MountPath})
	}
	return trial
}

// kubeletTrial asks for a lock with no file, which the kubelet objects to after
// it has validated everything else, and before it touches the host. Should that
// ever change, it stops at the kubeconfig that is not there.
func kubeletTrial(h Host, user clusterfile.Kubelet, args clusterfile.Args) *agentapi.Trial {
	if len(user.Args)+len(user.Config) == 0 || user.Image != "" {
		return nil
	}
	config := encode.Layered(kubeletDefaults, hostKubeletDefaults(h), user.Config, h.Cluster.OwnedKubeletConfig())
	return &agentapi.Trial{
		Artifact: h.artifact(Kubelet),
		Command: commandLine(Kubelet, flags{
			"config": trialConfig, "root-dir": "data", "cert-dir": "pki", "kubeconfig": "none",
			"exit-on-lock-contention": "true", "lock-file": "",
		}.over(args)),
		Files:     []agentapi.File{{Path: trialConfig, Content: config}},
		StopsWith: "no lock file specified",
	}
}

// containerdTrial has containerd read the file's patches, and print what it makes of them. It reads
// none of the host's own drop-ins, and the tables of disabled plugins too.
func containerdTrial(h Host) *agentapi.Trial {
	if len(h.Node.Runtime.Patches) == 0 {
		return nil
	}
	var config map[string]any // a patch may hold any of containerd's keys
	must(0, toml.Unmarshal(patched([]byte("version = 3"), h.Node.Runtime.Patches), &config))
	config["imports"], config["disabled_plugins"] = []string{}, []string{}
	plugins, _ := config["plugins"].(map[string]any)
	for name, settings := range plugins {
		if table, ok := settings.(map[string]any); ok {
			table[agentapi.UnreadKey] = name
		}
	}
	const file = "config.toml"
	return &agentapi.Trial{
		Artifact: h.artifact(Containerd), Command: []string{Containerd, "--config=" + file, "config", "dump"},
		Files: []agentapi.File{{Path: file, Content: must(toml.Marshal(config))}}, OnlyIgnored: true,
	}
}

// KubeProxyTrial is nil if the file leaves kube-proxy's settings alone.
func KubeProxyTrial(c *clusterfile.Cluster, image release.Artifact) *agentapi.Trial {
	user := c.Components.KubeProxy
	if len(user.Args)+len(user.Config) == 0 || user.Image != "" {
		return nil
	}
	return &agentapi.Trial{
		Artifact: image,
		Command:  commandLine(kubeProxyProgram, flags{"config": trialConfig, "write-config-to": "/dev/null"}.over(flags{}.with(user.Args))),
		Files:    []agentapi.File{{Path: trialConfig, Content: encode.Layered(user.Config, c.OwnedKubeProxyConfig())}},
	}
}

// stop makes a program fail in a known way once it has validated its flags, which --version would skip. The program may
// first miss a file that a flag names and the trial lacks. Only an install can overlook that, since it breaks nothing.
type stop struct {
	flags flags
	error string
}

// IgnoredTrial asks the kubelet or containerd which of the file's settings it would pass over. It is nil for other components.
func (c *Component) IgnoredTrial() *agentapi.Trial {
	if c.Trial == nil || DefinitionOf(c.Name).LenientConfig == "" {
		return nil
	}
	trial := *c.Trial
	trial.OnlyIgnored = true
	if c.Name == Kubelet {
		// An earlier run may have left drop-ins there which the file has corrected since.
		trial.Command = append(slices.Clone(trial.Command), "--config-dir=")
	}
	return &trial
}

// InstallTrial is the component's trial for a host that has no runtime yet. Unless the file sets flags or
// feature gates, it is the IgnoredTrial.
func (c *Component) InstallTrial(all clusterfile.Components) *agentapi.Trial {
	if trial := c.IgnoredTrial(); trial != nil {
		trial.OnlyIgnored = c.Name != Kubelet || !SetsFlagsOrGates(all.Kubelet.Args, all.Kubelet.Config)
		return trial
	}
	if pod := pods(&all)[c.Name]; c.Trial == nil || pod != nil && len(pod.Args) == 0 {
		return nil
	}
	trial := *c.Trial
	if stop := DefinitionOf(c.Name).installStop; stop != nil {
		trial.Command, trial.StopsWith = commandLine(c.Name, stop.flags.over(c.Args)), stop.error
	}
	trial.Unpack, trial.Mounts = true, nil
	return &trial
}

// KubeProxyInstallTrial is KubeProxyTrial for a host that has no runtime yet.
func KubeProxyInstallTrial(c *clusterfile.Cluster, image release.Artifact) *agentapi.Trial {
	trial := KubeProxyTrial(c, image)
	if trial != nil {
		trial.Unpack = true
	}
	return trial
}

// SetsFlagsOrGates says that the kubelet or kube-proxy has settings which only the program can judge.
func SetsFlagsOrGates(args clusterfile.Args, config json.RawMessage) bool {
	var gates struct {
		FeatureGates map[string]bool `json:"featureGates"`
	}
	_ = json.Unmarshal(config, &gates) // no config has no gates
	return len(args)+len(gates.FeatureGates) > 0
}

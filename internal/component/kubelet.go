package component

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/component/encode"
	"github.com/slipway-k8s/slipway/internal/component/kubeletconf"
	"github.com/slipway-k8s/slipway/internal/migrate/kubeadm"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/nodemeta"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/pki"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// Kubelet names the kubelet.
const Kubelet = release.Kubelet

var kubeletDefinition = Definition{
	Name:          Kubelet,
	ShortName:     "kubelet",
	RunsPods:      true,
	LenientConfig: layout.KubeletConfig,
	ports:         []uint16{layout.KubeletHealthPort, layout.KubeletPort},
	settings: func(all clusterfile.Settings) clusterfile.Settings {
		return clusterfile.Settings{Components: clusterfile.Components{Kubelet: all.Components.Kubelet}}
	},
	image:  func(all clusterfile.Components) string { return all.Kubelet.Image },
	render: kubelet,
}

const nodesGroup = "system:nodes"

func kubelet(h Host) Component {
	user, pinned, pending := kubeletconf.Pin(h.Node.Components.Kubelet, h.Pinned)
	nodeUser := pki.NodeUser(h.Node.Name)
	registration := file(layout.Config+"/kubelet-registration.env", 0o644, registrationArgs(h)).live()
	c := Component{
		Name: Kubelet, Needs: h.afterFiles(Images, Balancer), Pending: pending,
		Dirs: []agentapi.Dir{
			h.dataDir(layout.KubeletData),
			{Path: layout.PodLogs, Mode: 0o750, Data: true},
			{Path: containerLogs, Mode: 0o755, Data: true},
			{Path: layout.Manifests, Mode: 0o755},
		},
		Certificates: []state.Certificate{
			{Path: layout.KubeletClientPEM, Form: state.Rotating, Subject: client(state.ClusterCA, nodeUser, nodesGroup)},
			{
				Path: layout.KubeletCert, Form: state.Pair, Lifetime: h.servingLifetime(),
				Subject: h.withGeneration(serving(state.ClusterCA, nodeUser, h.ownNames()...)),
			},
		},
		// Not Reloaded: it goes on showing the old one to a client that names no server, as the API server does.
		Served: map[string]string{layout.KubeletCert: hostPort(h.Node.IP(), layout.KubeletPort)},
		Files: append(userFiles(user.Files),
			file(layout.KubeletConfig, 0o600, h.kubeletConfig(user.Config)),
			file(layout.KubeletKubeconfig, 0o600, h.kubeletKubeconfig(nodeUser)),
			registration,
		),
	}
	if user.Image == "" {
		c.Files = slices.Insert(c.Files, len(user.Files), h.binLink(release.Kubelet))
	}
	const emptyDropIn = "# " + managedNotice + "\n# It hides the drop-in of this name that gives the kubelet kubeadm's command.\n"
	for _, name := range h.System.KubeletDropIns {
		c.Files = append(c.Files, file(layout.Units+"/kubelet.service.d/"+name, 0o600, []byte(emptyDropIn)))
	}
	if h.Released {
		c.Files = append(c.Files, h.kubeadmFiles()...)
	}
	after := h.apiUnits()
	// systemd-resolved's list of servers must be there, and swap on, before they are dealt with.
	follows := []string{"swap.target", "systemd-resolved.service"}
	if h.System.Runtime.TakesImages() && h.Node.Runtime.Endpoint == "" {
		after = append([]string{Containerd}, after...)
	}
	args := flags{
		"config":            layout.KubeletConfig,
		"kubeconfig":        layout.KubeletKubeconfig,
		"hostname-override": h.Node.Name,
		"node-ip":           networking.Commas(h.Node.Address),
	}.with(user.Args)
	if dir := h.Node.Paths.Moved()[layout.KubeletData]; dir != "" {
		args["root-dir"] = []string{dir}
	}
	if h.Released && h.System.Runtime.Foreign() {
		args["container-runtime-endpoint"] = []string{criEndpoint(h.System)} // kubeadm replaces the configuration with the shared one
	}
	essentials := []string{h.System.Runtime.Socket(), layout.KubeletConfig, layout.KubeletKubeconfig}
	s := service{
		description: "kubelet, the Kubernetes node agent",
		private:     true, // as the CIS benchmark asks
		after:       after,
		follows:     follows,
		disks:       h.disks(layout.EtcdData, layout.KubeletData),
		prepare:     [][]string{prepareKernel(h)},
		waitFor:     slices.Concat(essentials, h.Node.Runtime.WaitFor, user.WaitFor),
		command:     commandLine(layout.Bin+"/kubelet", args),
		liveArgs:    registration.Path,
		env:         user.Env,
		settings:    h.Keys.unitSettings(Kubelet),
		health:      state.Probe{URL: localURL(layout.KubeletHealthPort, "/healthz")},
	}
	sees := []clusterfile.Mount{bind("/", false, "")}
	if user.Image != "" {
		sees = c.containKubelet(h, &s, user)
	}
	c.FlagFiles = kubeletFlagFiles(user, sees)
	c.runService(s)
	c.Runner.Pinned, c.Runner.Artifact, c.Trial = pinned, h.artifact(Kubelet), kubeletTrial(h, user, args)
	c.Args = args
	return c
}

// servingLifetime lets the kubelet of a released host serve as long as the CA lasts.
// kubeadm never renews that certificate, and logs and exec would fail at its end.
func (h Host) servingLifetime() time.Duration {
	if h.Released {
		return h.Cluster.PKI.CA()
	}
	return 0
}

// kubeletKubeconfig is encoded once for all nodes, whose names need no quoting.
func (h Host) kubeletKubeconfig(user string) []byte {
	const anyone = "system:node:ANY"
	return bytes.ReplaceAll(encode.Kubeconfig(pki.Kubeconfig{
		ClusterName: "kubernetes", UserName: anyone,
		Cluster: pki.Cluster{Server: h.apiURL(), CAFile: layout.CACert},
		User:    pki.User{CertFile: layout.KubeletClientPEM, KeyFile: layout.KubeletClientPEM},
	}), []byte(anyone), []byte(user))
}

// registrationArgs gives a Node its taints from its first moment, before any
// pod can be scheduled on it. Later changes go through the API.
func registrationArgs(h Host) []byte {
	var taints []string
	for _, t := range NodeMetadata(h.Cluster, h.Node, h.System).Taints {
		if _, remove := nodemeta.Removal(t.Key); !remove {
			taints = append(taints, t.Key+"="+t.Value+":"+t.Effect)
		}
	}
	args := ""
	if len(taints) > 0 {
		args = "--register-with-taints=" + strings.Join(taints, ",")
	}
	return environmentFile(map[string]clusterfile.Value{"LIVE_ARGS": {Text: args}})
}

var kubeletDefaults = json.RawMessage(`{
	"authentication": {"anonymous": {"enabled": false}, "webhook": {"enabled": true}},
	"authorization": {"mode": "Webhook"},
	"volumePluginDir": "` + layout.KubeletData + `/volumeplugins"
}`)

// kubeletConfig is the file that the host's kubelet reads. It layers Slipway's defaults, the user's settings, and what
// Slipway must own. The cluster file's rules have refused any clash with the last.
func (h Host) kubeletConfig(user json.RawMessage) []byte {
	exceptions := map[string]any{}
	if runtime := h.System.Runtime; runtime.Foreign() {
		exceptions["containerRuntimeEndpoint"] = criEndpoint(h.System)
		if runtime.Cgroupfs {
			exceptions["cgroupDriver"] = "cgroupfs"
		}
	}
	if h.Keys.InVault {
		exceptions["rotateCertificates"] = false // nothing would sign the kubelet's requests
	}
	return encode.Layered(kubeletDefaults, hostKubeletDefaults(h), user, h.Cluster.OwnedKubeletConfig(), encode.JSON(exceptions))
}

func criEndpoint(s state.System) string { return "unix://" + s.Runtime.Socket() }

// kubeadmFiles are those that kubeadm's upgrade of a node expects to find.
func (h Host) kubeadmFiles() []File {
	instance := "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n" +
		"containerRuntimeEndpoint: " + criEndpoint(h.System) + "\n"
	args := clusterfile.Value{Text: "--hostname-override=" + h.Node.Name + " --node-ip=" + networking.Commas(h.Node.Address)}
	return []File{
		file(layout.KubeadmInstance, 0o644, []byte(instance)).live(),
		file(layout.KubeadmFlags, 0o644, environmentFile(map[string]clusterfile.Value{kubeadm.ArgsVariable: args})).live(),
	}
}

// hostKubeletDefaults are the defaults that follow from a host's facts.
func hostKubeletDefaults(h Host) json.RawMessage {
	defaults := map[string]any{"resolvConf": h.System.ResolvConf}
	if !h.System.CgroupV2 {
		defaults["failCgroupV1"] = false // from 1.35 the default is true
	}
	return encode.JSON(defaults)
}

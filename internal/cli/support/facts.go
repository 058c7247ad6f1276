package support

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// publicFacts has none of the text of kubeadm's files, and no digest of a file, by which a guess at it could be checked.
func publicFacts(h state.Host) state.Host {
	if k := h.Kubeadm; k != nil {
		if k.Claimed != nil {
			h = *k.Claimed
		}
		h.Kubeadm = &state.Kubeadm{Node: k.Node, OtherPods: k.OtherPods, Encrypts: k.Encrypts, Networks: k.Networks, Obstacles: k.Obstacles}
	}
	if h.Remains != nil {
		h.Remains = &state.Remains{Node: h.Remains.Node, Generation: h.Remains.Generation, Members: h.Remains.Members}
	}
	h.CA, h.Files = "", maps.Clone(h.Files)
	for name, f := range h.Files {
		f.Digest = ""
		h.Files[name] = f
	}
	return h
}

// digests returns the digests of a host's configurations. They cover secrets, so a guess at a secret could be checked
// against them.
func digests(h state.Host) []string {
	var found []string
	for _, p := range h.Processes {
		found = append(found, p.Fingerprint)
	}
	if h.Applied != nil {
		found = append(found, h.Applied.Digest)
	}
	return slices.DeleteFunc(found, func(digest string) bool { return len(digest) < shortestFound })
}

// apiFacts is what is packed of the API.
type apiFacts struct {
	Nodes   map[string]state.Node
	Pods    []state.Pod
	Leaders map[string]string
}

// publicAPI has no annotations, which anyone may have written, and no digests.
func publicAPI(api *state.API) apiFacts {
	nodes := maps.Clone(api.Nodes)
	for name, node := range nodes {
		node.Annotations = nil
		nodes[name] = node
	}
	pods := slices.Clone(api.Pods)
	for i := range pods {
		pods[i].Fingerprint = ""
	}
	return apiFacts{nodes, pods, api.Leaders}
}

// logsOf lists the logs that a host may have, by name. It does not go by the
// processes alone, among which there is no pod while the runtime is down.
func logsOf(c *clusterfile.Cluster, h state.Host) map[string]agentapi.LogRequest {
	logs := map[string]agentapi.LogRequest{}
	units := slices.AppendSeq([]string{component.Kubelet, component.Containerd, layout.RestartUnit}, maps.Keys(h.Processes))
	for name := range h.Files {
		if unit, ok := strings.CutSuffix(path.Base(name), ".service"); ok {
			units = append(units, unit)
		}
	}
	for _, name := range units {
		if !strings.HasPrefix(name, layout.OwnPodPrefix) {
			logs[name] = agentapi.LogRequest{Name: name}
		}
	}
	for _, name := range append(release.StaticPods(), component.KubeProxy, component.CoreDNS, component.DNSCache) {
		logs[name] = agentapi.LogRequest{Name: name, Pod: true}
	}
	for _, own := range c.StaticPods {
		namespace, name := own.Identity()
		for _, container := range own.Manifest.Decode().Spec.Containers {
			file := layout.OwnPodPrefix + own.Name + "." + container.Name
			logs[file] = agentapi.LogRequest{Name: name, Pod: true, Namespace: namespace, Container: container.Name}
		}
	}
	return logs
}

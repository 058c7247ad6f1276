package catalog_test

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/catalog"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// giveToKubeadm makes a running host one that kubeadm set up with the same settings.
func (w *world) giveToKubeadm(name string) {
	was := w.host(name)
	system := was.System
	system.Legacy = state.Legacy{Runtime: state.Runtime{Endpoint: layout.CRIEndpoint, Name: "containerd"}, KubeletDropIns: []string{"10-kubeadm.conf"}}
	claimed := state.NewHost(was.Now, system)
	claimed.Keys, claimed.CA, claimed.EtcdData, claimed.Images = was.Keys, was.CA, was.EtcdData, was.Images
	claimed.Authorities[state.ClusterCA] = []state.Authority{{Digest: was.Keys[layout.CACert], NotAfter: was.Now.AddDate(9, 0, 0)}}
	k := &state.Kubeadm{Node: name, Claimed: claimed, Pods: map[string]json.RawMessage{}, Encrypts: true}
	inherit := func(path string) json.RawMessage {
		claimed.Files[path] = state.File{Digest: "kubeadm's", Mode: 0o600}
		return must(yaml.YAMLToJSON(w.contents[was.Files[path].Digest]))
	}
	k.KubeletConfig = inherit(layout.KubeletConfig)
	for process, p := range was.Processes {
		switch {
		case process == component.Containerd:
			claimed.Processes[process] = state.Process{Running: true, Healthy: true}
		case slices.Contains(snapshot.AllPods, process):
			k.Pods[process] = inherit(layout.Manifest(process))
			fallthrough
		case process == component.Kubelet:
			claimed.Processes[process] = state.Process{Running: true, Healthy: true, Inherited: true, Artifact: release.Artifact{Version: p.Artifact.Version}}
		}
	}
	claimed.Credentials = maps.Clone(was.Credentials)
	maps.DeleteFunc(claimed.Credentials, func(path string, _ state.Credential) bool { return strings.HasSuffix(path, "/kubelet.crt") })
	if served, has := claimed.Credentials[layout.PKI+"/apiserver.crt"]; has {
		served.IPs = served.IPs[:1]
		claimed.Credentials[served.Path] = served
	}
	node := w.state.API.Get().Nodes[name]
	node.Address, node.Version = address(name), "v"+was.Processes[component.Kubelet].Artifact.Version
	w.state.API.Get().Nodes[name] = node

	now := state.NewHost(was.Now, was.System)
	now.Kubeadm, now.Foreign = k, []string{layout.CACert}
	w.state.Hosts[address(name)] = state.Observed(now, nil)
}

func (w *world) release(flags []string) []string {
	return w.pursue(catalog.ForRelease(), flags)
}

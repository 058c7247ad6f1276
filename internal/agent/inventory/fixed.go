//go:build linux

package inventory

import (
	"cmp"
	"path"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/migrate/kubeadm"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// fixedSettings reads what a cluster can never change from the files of a control plane. What they do not show stays empty.
func fixedSettings(apiServer, controllerManager, kubeletConfig string) state.FixedSettings {
	var kubelet struct{ ClusterDomain string }
	_ = yaml.Unmarshal([]byte(kubeletConfig), &kubelet) // a damaged file shows nothing
	found := state.FixedSettings{
		PodCIDRs:  ownFlags(release.ControllerManager, controllerManager).Last("cluster-cidr"),
		DNSDomain: kubelet.ClusterDomain,
	}
	if flags := ownFlags(release.APIServer, apiServer); flags != nil {
		found.ServiceCIDRs = flags.Last("service-cluster-ip-range")
		found.EtcdPrefix = path.Join("/", cmp.Or(flags.Last("etcd-prefix"), "/registry"))
	}
	return found
}

// ownFlags returns nil unless Slipway wrote the manifest, and it can still be read.
func ownFlags(name, manifest string) kubeadm.Flags {
	asJSON, err := yaml.YAMLToJSON([]byte(manifest))
	if err != nil || !strings.Contains(manifest, state.FingerprintAnnotation) {
		return nil
	}
	pod, _ := kubeadm.ParsePod(name, asJSON) // one that is no pod has no flags
	return pod.Flags
}

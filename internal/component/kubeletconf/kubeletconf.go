// Package kubeletconf says what a kubelet makes of the user's flags and configuration: when it refuses to
// start, when it evicts pods, and which changes must wait for a drain.
package kubeletconf

import (
	"cmp"
	"encoding/json"
	"strconv"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// FailsOnCgroupV1 says whether the file takes away the default that lets a newer
// kubelet run on cgroup v1.
func FailsOnCgroupV1(n clusterfile.Node) bool {
	config := struct {
		Fail *bool `json:"failCgroupV1"`
	}{new(false)}
	_ = json.Unmarshal(n.Components.Kubelet.Config, &config) // no config means the default
	return config.Fail == nil || *config.Fail || n.Components.Kubelet.Args.Last("fail-cgroupv1") == "true"
}

// FailsOnSwap says whether the file leaves the kubelet its refusal to start beside swap.
func FailsOnSwap(n clusterfile.Node) bool {
	config := struct {
		Fail bool `json:"failSwapOn"`
	}{true}
	_ = json.Unmarshal(n.Components.Kubelet.Config, &config) // no config means the default
	if fail, err := strconv.ParseBool(n.Components.Kubelet.Args.Last("fail-swap-on")); err == nil {
		return fail
	}
	return config.Fail
}

// ResolvConf is the file whose name servers the kubelet gives to CoreDNS, or "" for none.
func ResolvConf(n clusterfile.Node, system state.System) string {
	config := struct {
		Path string `json:"resolvConf"`
	}{system.ResolvConf}
	_ = json.Unmarshal(n.Components.Kubelet.Config, &config) // no config means the default
	return cmp.Or(n.Components.Kubelet.Args.Last("resolv-conf"), config.Path)
}

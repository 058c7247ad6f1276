// Package kubeletconf says what a kubelet makes of the user's flags and configuration: when it refuses to
// start, when it evicts pods, and which changes must wait for a drain.
package kubeletconf

import (
	"cmp"
	"encoding/json"
	"maps"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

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

// The kubelet's signals for the free space on its own disk, and on that of the images.
const (
	NodeFS  = "nodefs.available"
	ImageFS = "imagefs.available"
)

// EvictsBelow is the free space below which a node's kubelet evicts pods for a signal.
func EvictsBelow(n clusterfile.Node, signal string) state.Reserve {
	var config struct {
		EvictionHard, EvictionSoft   map[string]string
		MergeDefaultEvictionSettings bool
	}
	kubelet := n.Components.Kubelet
	_ = json.Unmarshal(kubelet.Config, &config) // No configuration means the defaults.
	// Setting any hard threshold turns off the defaults of the others, unless they are merged.
	hard := map[string]string{NodeFS: "10%", ImageFS: "15%"}
	if config.EvictionHard != nil && !config.MergeDefaultEvictionSettings {
		clear(hard)
	}
	maps.Copy(hard, config.EvictionHard)
	soft := reserveOf(thresholdOf(signal, kubelet.Args["eviction-soft"], config.EvictionSoft))
	return reserveOf(thresholdOf(signal, kubelet.Args["eviction-hard"], hard)).And(soft)
}

// thresholdOf lets a flag replace all the thresholds of the configuration, as the kubelet does.
func thresholdOf(signal string, flag []string, configured map[string]string) (threshold string) {
	if len(flag) == 0 {
		return configured[signal]
	}
	for item := range strings.SplitSeq(strings.Join(flag, ","), ",") {
		if name, value, _ := strings.Cut(item, "<"); strings.TrimSpace(name) == signal {
			threshold = strings.TrimSpace(value)
		}
	}
	return threshold
}

// reserveOf is zero for a threshold that is not set, and for 100%, which turns one off.
func reserveOf(threshold string) state.Reserve {
	if number, isShare := strings.CutSuffix(threshold, "%"); isShare && threshold != "100%" {
		percent, _ := strconv.ParseFloat(number, 64) // The cluster file's rules have checked it.
		return state.Reserve{Percent: percent}
	}
	quantity, _ := resource.ParseQuantity(threshold) // What is no quantity gives zero.
	return state.Reserve{Bytes: quantity.Value()}
}

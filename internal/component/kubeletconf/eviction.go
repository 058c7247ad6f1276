package kubeletconf

import (
	"encoding/json"
	"maps"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

// The kubelet's signals for the free space on its own disk, and on that of the images.
const (
	NodeFS  = "nodefs.available"
	ImageFS = "imagefs.available"
)

// EvictsBelow is the free space, on a disk of the given size, below which a node's kubelet evicts pods for a signal.
func EvictsBelow(n clusterfile.Node, signal string, size int64) int64 {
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
	return max(
		thresholdBytes(thresholdOf(signal, kubelet.Args["eviction-hard"], hard), size),
		thresholdBytes(thresholdOf(signal, kubelet.Args["eviction-soft"], config.EvictionSoft), size),
	)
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

// thresholdBytes is zero for a threshold that is not set, and for 100%, which turns one off.
func thresholdBytes(threshold string, size int64) int64 {
	if number, isShare := strings.CutSuffix(threshold, "%"); isShare && threshold != "100%" {
		percent, _ := strconv.ParseFloat(number, 64) // The cluster file's rules have checked it.
		return int64(float64(size) * percent / 100)
	}
	quantity, _ := resource.ParseQuantity(threshold) // What is no quantity gives zero.
	return quantity.Value()
}

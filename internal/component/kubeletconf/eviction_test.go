package kubeletconf

import (
	"encoding/json"
	"testing"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

func TestTheKubeletsThresholds(t *testing.T) {
	for _, c := range []struct {
		config, flag string
		want         [2]int64
	}{
		{`{}`, "", [2]int64{1000, 1500}},
		{`{"evictionHard": {"memory.available": "1Gi"}}`, "", [2]int64{0, 0}},
		{`{"evictionHard": {"nodefs.available": "2Ki"}, "mergeDefaultEvictionSettings": true}`, "", [2]int64{2048, 1500}},
		{`{"evictionHard": {"nodefs.available": "0%", "imagefs.available": "100%"}}`, "", [2]int64{0, 0}},
		{`{"evictionSoft": {"nodefs.available": "20.5%"}}`, "", [2]int64{2050, 1500}},
		{`{"evictionHard": {"nodefs.available": "30%"}}`, "memory.available<1Gi,imagefs.available<5%", [2]int64{0, 500}},
	} {
		var n clusterfile.Node
		if n.Components.Kubelet.Config = json.RawMessage(c.config); c.flag != "" {
			n.Components.Kubelet.Args = clusterfile.Args{"eviction-hard": {c.flag}}
		}
		disk := state.Disk{Size: 10000}
		if got := [2]int64{EvictsBelow(n, NodeFS).On(disk), EvictsBelow(n, ImageFS).On(disk)}; got != c.want {
			t.Errorf("%s %s: got %v, want %v", c.config, c.flag, got, c.want)
		}
	}
}

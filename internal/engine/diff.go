package engine

import (
	"context"
	"net/netip"
	"sync"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
)

// ReadReplaced fetches the files that the steps would replace or remove, by host
// and path. What cannot be read is left out, and so shows no difference.
func (s *Session) ReadReplaced(ctx context.Context, observed state.Cluster, steps []plan.Step) map[netip.Addr]map[string]agentapi.File {
	paths := map[netip.Addr][]string{}
	for _, step := range steps {
		for _, path := range step.Paths() {
			h := observed.Hosts[step.Host].Get()
			if h.Kubeadm != nil {
				h = h.Kubeadm.Claimed
			}
			if _, present := h.Files[path]; present {
				paths[step.Host] = append(paths[step.Host], path)
			}
		}
	}
	var mu sync.Mutex
	found := map[netip.Addr]map[string]agentapi.File{}
	s.each(func(c *connection) {
		if addr := c.node.IP(); len(paths[addr]) > 0 {
			files, _ := s.ReadFiles(ctx, addr, paths[addr]...)
			mu.Lock()
			defer mu.Unlock()
			found[addr] = map[string]agentapi.File{}
			for _, f := range files {
				found[addr][f.Path] = f
			}
		}
	})
	return found
}

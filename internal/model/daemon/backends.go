package daemon

import (
	"encoding/json"
	"fmt"
	"io"
	"net/netip"

	"github.com/slipway-k8s/slipway/internal/model/layout"
)

// BackendsURL is where a host's balancer lists its API servers.
var BackendsURL = fmt.Sprintf("http://127.0.0.1:%d/backends", layout.BalancerHealthPort)

// BackendReady is the state of those that get new connections.
const BackendReady = "ready"

// ReadyBackends reads the page at BackendsURL. A page that cannot be read has none.
func ReadyBackends(page io.Reader) (ready []netip.AddrPort) {
	const maxPage = 1 << 20
	var backends []struct {
		Address netip.AddrPort
		State   string
	}
	if json.NewDecoder(io.LimitReader(page, maxPage)).Decode(&backends) != nil {
		return nil
	}
	for _, b := range backends {
		if b.State == BackendReady {
			ready = append(ready, b.Address)
		}
	}
	return ready
}

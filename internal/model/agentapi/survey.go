package agentapi

import (
	"net/netip"

	"github.com/slipway-k8s/slipway/internal/model/state"
)

// The preflight's methods. None leaves anything on the host.
var (
	Survey = Method[SurveyRequest, *state.Survey]{Name: "survey"}
	// Listen holds the given TCP ports, or the tunnel's UDP port, in place of those that it held, and returns
	// the ones that it got. It takes none while another run has the host's lock.
	Listen = Method[[]netip.AddrPort, []netip.AddrPort]{Name: "listen"}
	// Knock connects to each address, and hangs up.
	Knock = Method[[]netip.AddrPort, []state.Knock]{Name: "knock"}
)

// SurveyRequest names what to look for.
type SurveyRequest struct {
	Folders    []string `json:"folders,omitempty"`
	Modules    []string `json:"modules,omitempty"`
	Programs   []string `json:"programs,omitempty"`
	Files      []string `json:"files,omitempty"`
	Ports      []uint16 `json:"ports,omitempty"`
	ResolvConf string   `json:"resolvConf,omitempty"`
}

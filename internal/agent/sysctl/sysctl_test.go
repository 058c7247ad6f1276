package sysctl

import (
	"errors"
	"net"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/test/fakes/hosttest"
)

func TestForwardingWaitsUntilTheAdvertisedRoutesAreSafe(t *testing.T) {
	dir, failure := hosttest.NewDir(t), errors.New("the links cannot be listed")
	realFolder, realInterfaces := folder, interfaces
	t.Cleanup(func() { folder, interfaces = realFolder, realInterfaces })
	folder, interfaces = dir.Root, func() ([]net.Interface, error) { return nil, failure }
	acceptRA, forwarding := OfLink("ipv6", "eth0", "accept_ra"), map[string]string{agentapi.IPv6Forwarding: "1"}
	dir.ByHand(acceptRA, "1")
	dir.ByHand(strings.ReplaceAll(agentapi.IPv6Forwarding, ".", "/"), "0")

	_, err := Ensure(forwarding)
	dir.WantValues("after a failure", []any{errors.Is(err, failure), Get(agentapi.IPv6Forwarding)}, true, "0")

	interfaces = func() ([]net.Interface, error) { return []net.Interface{{Name: "eth0"}, {Name: "gone"}}, nil }
	hosttest.Must(Ensure(forwarding))
	dir.WantValues("the settings", []any{Get(acceptRA), Get(agentapi.IPv6Forwarding)}, "2", "1")
}

package command

import (
	"context"
	"net"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// keeper is a Dialer for the one host of a cluster, which has its own name on record.
type keeper struct{ address netip.Addr }

func (k keeper) Dial(ctx context.Context, node clusterfile.Node) (*agentapi.Client, error) {
	if node.SSH.Pinned() != k.address {
		return nil, agentapi.ErrUnreachable
	}
	near, far := net.Pipe()
	s := agentapi.NewServer(func() bool { return false })
	agentapi.Observe.Handle(s, func(context.Context, agentapi.ObserveRequest) (*state.Host, error) {
		h, self := state.NewHost(time.Now(), state.System{}), state.Member{Name: "cp1", Address: k.address}
		h.Identity = &state.Identity{Cluster: "prod", ControlPlane: true}
		h.Membership = &state.Membership{Serial: 1, Voters: []state.Member{self}, Nodes: []state.MembershipNode{
			{Member: self, AddressName: "cp1.test", Addresses: []netip.Addr{k.address}},
		}}
		return h, nil
	})
	go func() { _ = s.Serve(context.WithoutCancel(ctx), far) }()
	return agentapi.NewClient(near)
}

func TestAWorkstationRemembersTheWayToTheRecord(t *testing.T) {
	t.Setenv("SLIPWAY_CACHE", t.TempDir())
	file, err := clusterfile.Parse([]byte("{apiVersion: slipway/v1, kind: Cluster, name: prod, kubernetes: v1.34.3,\nnodes: [{address: cp1.test, role: control-plane}]}"))
	if err != nil {
		t.Fatal(err)
	}
	host := keeper{netip.MustParseAddr("192.0.2.1")}
	expect := func(answer, want string) {
		t.Helper()
		got := ""
		located, err := Locator{Dialer: host, Warn: func(text string) { got += text }, Lookup: func(ctx context.Context, _ string) ([]netip.Addr, error) {
			if answer == "silence" {
				<-ctx.Done()
			}
			if addr, err := netip.ParseAddr(answer); err == nil {
				return []netip.Addr{addr}, nil
			}
			return nil, &net.DNSError{Err: answer}
		}}.Locate(t.Context(), "prod.yaml", file)
		if err != nil {
			got = err.Error()
		} else if located.Nodes[0].IP() != host.address {
			t.Errorf("with %s the node is at %s", answer, located.Nodes[0].IP())
		}
		if !strings.HasPrefix(got, want) || want == "" && got != "" {
			t.Errorf("with %s: got %q, want %q", answer, got, want)
		}
	}
	const unknown = "prod.yaml:2:19: nodes[0].address: cp1.test cannot be resolved"
	expect("no such host", unknown)
	expect("192.0.2.1", "")
	expect("no such host", "")
	expect("silence", "")
	expect("192.0.2.9", "cp1.test now resolves to 192.0.2.9, and its node stays at 192.0.2.1")

	path, _ := hintsPath(file)
	if err := os.Truncate(path, 5); err != nil {
		t.Fatal(err)
	}
	expect("no such host", unknown)
	expect("192.0.2.1", "")
}

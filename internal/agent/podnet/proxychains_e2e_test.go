//go:build e2e

package podnet

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"

	"github.com/slipway-k8s/slipway/internal/agent/nft"
)

// runningProxy is the ID of kube-proxy's container.
type runningProxy string

func (p runningProxy) Running(context.Context) (string, time.Duration, error) {
	return string(p), time.Hour, nil
}

func (runningProxy) Replace(context.Context, string) error { return errors.ErrUnsupported }

func TestAnEmptyChainOfKubeProxyLeadsToItsEndpointAgain(t *testing.T) {
	isolated(t, func() {
		check(t, FillProxyChains()) // with no table
		listener := must(net.Listen("tcp4", "127.0.0.1:6443"))
		defer listener.Close()
		conn := new(nftables.Conn)
		table := conn.AddTable(&nftables.Table{Family: nftables.TableFamilyIPv4, Name: "kube-proxy"})
		conn.AddChain(&nftables.Chain{Table: table, Name: "mark-for-masquerade"})
		endpoint := conn.AddChain(&nftables.Chain{Table: table, Name: "endpoint-ALFXTL5K-default/kubernetes/tcp/https__127.0.0.1/6443"})
		output := conn.AddChain(&nftables.Chain{Table: table, Name: "nat-output", Type: nftables.ChainTypeNAT, Hooknum: nftables.ChainHookOutput, Priority: nftables.ChainPriorityNATDest})
		conn.AddRule(&nftables.Rule{Table: table, Chain: output, Exprs: []expr.Any{&expr.Verdict{Kind: expr.VerdictGoto, Chain: endpoint.Name}}})
		services := conn.AddChain(&nftables.Chain{Table: table, Name: "services"})
		conn.AddRule(&nftables.Rule{Table: table, Chain: services, Exprs: []expr.Any{&expr.Counter{}}})
		check(t, conn.Flush())

		const service = "127.0.0.2:443"
		if _, err := net.Dial("tcp4", service); err == nil {
			t.Fatal("the empty chain leads somewhere")
		}
		check(t, FillProxyChains())
		check(t, FillProxyChains())
		check(t, must(net.Dial("tcp4", service)).Close())
		if rules := must(conn.GetRules(table, endpoint)); len(rules) != 2 {
			t.Errorf("the chain has %d rules, want 2", len(rules))
		}

		keeper := proxyKeeper{family: nft.IPv4, log: slog.Default()}
		for _, c := range []struct {
			container runningProxy
			want      int
		}{{"first", 2}, {"first", 0}, {"second", 2}} {
			conn.FlushChain(endpoint)
			check(t, conn.Flush())
			keeper.proxy = c.container
			if done, rules := keeper.pass(t.Context()), must(conn.GetRules(table, endpoint)); !done || len(rules) != c.want {
				t.Errorf("beside the container %q, a pass (done: %v) left %d rules, want %d", c.container, done, len(rules), c.want)
			}
		}
	})
}

//go:build bench

package main

import (
	"context"
	"fmt"
	"log"
	"strconv"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/lab"
	"github.com/slipway-k8s/slipway/internal/lib/wait"
)

// networkFault is something that real hosts and networks do to pod traffic, as shell scripts for every host.
type networkFault struct {
	name, cause string
	// undo returns once the pod network has dropped its repair, so that the next round needs a new one.
	undo string
}

var networkFaults = []networkFault{
	{"a flushed ruleset", "nft flush ruleset", "true"},
	{
		"a FORWARD policy of DROP", "iptables --policy FORWARD DROP",
		"iptables --policy FORWARD ACCEPT; while iptables --list-rules | grep -q Slipway; do sleep 0.2; done",
	},
	{"IP forwarding turned off", "sysctl --write net.ipv4.ip_forward=0", "true"},
	{
		"a subnet that drops pod addresses",
		`nft 'add table netdev cloud; add chain netdev cloud in { type filter hook ingress device eth0 priority 0; };
			add rule netdev cloud in ip saddr 10.244.0.0/16 drop; add rule netdev cloud in ip daddr 10.244.0.0/16 drop'`,
		"nft delete table netdev cloud",
	},
}

// measureRepair times how long pods cannot reach each other by a Service's name after each fault, with no command run.
func measureRepair(ctx context.Context, r *rig) (figures []figure, _ error) {
	pair, err := r.startPodPair(ctx)
	if err != nil {
		return nil, err
	}
	defer pair.judge.close()
	if err := pair.exposeServer(ctx); err != nil {
		return nil, err
	}
	for _, fault := range networkFaults {
		f := figure{title: "Pods reach a Service again after " + fault.name, unit: seconds, target: 30}
		for round := 1; round <= r.runs; round++ {
			took, err := pair.timeRepair(ctx, fault)
			if err != nil {
				return append(figures, f), fmt.Errorf("%s: %w", fault.name, err)
			}
			log.Printf("repair %d/%d, %s: %.1f s", round, r.runs, fault.name, took.Seconds())
			f.slipway = append(f.slipway, took.Seconds())
		}
		figures = append(figures, f)
	}
	return figures, nil
}

func (p *podPair) exposeServer(ctx context.Context) error {
	if _, err := p.kubectlUntilDone(ctx, nil, "label", "pod", "server", "--overwrite", "serves=true"); err != nil {
		return err
	}
	_, err := p.kubectlUntilDone(ctx, nil, "expose", "pod", "server", "--port="+strconv.Itoa(admittedPort))
	return err
}

func (p *podPair) timeRepair(ctx context.Context, fault networkFault) (time.Duration, error) {
	if err := p.routeDirectly(ctx); err != nil {
		return 0, err
	}
	if err := p.awaitService(ctx); err != nil {
		return 0, fmt.Errorf("before the fault: %w", err)
	}
	if err := p.settle(ctx, idleClusterLoad); err != nil {
		return 0, err
	}
	began := time.Now()
	if err := p.onAllHosts(ctx, fault.cause); err != nil {
		return 0, err
	}
	if err := p.awaitService(ctx); err != nil {
		return 0, err
	}
	took := time.Since(began)
	return took, p.onAllHosts(ctx, fault.undo)
}

// routeDirectly takes back the nodes' choice of the tunnel, which they never do by themselves.
func (p *podPair) routeDirectly(ctx context.Context) error {
	if _, err := p.kubectlUntilDone(ctx, nil, "annotate", "nodes", "--all", "slipway/tunnel-"); err != nil {
		return err
	}
	return p.onAllHosts(ctx, "while ip route | grep -q slipway-vx; do sleep 0.2; done")
}

func (p *podPair) onAllHosts(ctx context.Context, script string) error {
	return inParallel(ctx, p.lab.Hosts, func(ctx context.Context, h lab.Host) error {
		_, err := p.exec(ctx, h, nil, "timeout", "60", "sh", "-ec", script)
		return err
	})
}

func (p *podPair) awaitService(ctx context.Context) error {
	service := "server:" + strconv.Itoa(admittedPort)
	return wait.For(ctx, 100*time.Millisecond, 2*time.Minute, func(string) {}, func(ctx context.Context) (string, error) {
		result, err := p.inClient(ctx, "dial", service)
		if strings.TrimSpace(result) == open {
			return "", nil
		}
		return "the client cannot reach " + service, err
	})
}

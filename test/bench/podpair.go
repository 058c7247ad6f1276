//go:build bench

package main

import (
	"context"
	"net/netip"
	"strconv"
	"time"

	"github.com/slipway-k8s/slipway/internal/lab"
)

// The server's ports. With all the policies only the first is open: the client's node shuts the second, and the server's the third.
const (
	admittedPort = 9000 + iota
	noEgressPort
	noIngressPort
)

// podPair is a client pod on the control-plane host, and a server pod on the worker.
type podPair struct {
	*rig
	judge  *judge
	server netip.Addr
}

// startPodPair installs a cluster for them. The caller closes the judge.
func (r *rig) startPodPair(ctx context.Context) (_ *podPair, err error) {
	if err := r.wipe(ctx); err != nil {
		return nil, err
	}
	if _, err := r.apply(ctx); err != nil {
		return nil, err
	}
	if err := inParallel(ctx, r.lab.Hosts, r.importWorkload); err != nil {
		return nil, err
	}
	p := &podPair{rig: r}
	sink := []string{"sink"}
	for _, port := range []int{admittedPort, noEgressPort, noIngressPort} {
		sink = append(sink, ":"+strconv.Itoa(port))
	}
	if p.server, err = p.startPod(ctx, "server", lab.Worker, sink...); err != nil {
		return nil, err
	}
	if _, err := p.startPod(ctx, "client", lab.ControlPlane, "serve"); err != nil {
		return nil, err
	}
	if p.judge, err = newJudge(r); err != nil {
		return nil, err
	}
	if err := p.judge.awaitReady(ctx, nil, func(string) {}); err != nil {
		p.judge.close()
		return nil, err
	}
	return p, nil
}

// startPod runs the workload on the host of a role, and returns the pod's address.
func (p *podPair) startPod(ctx context.Context, name string, on lab.Role, args ...string) (netip.Addr, error) {
	pod, err := render("pair-pod.yaml", map[string]any{"Name": name, "Node": p.hosts(on)[0].Name, "Args": args})
	if err != nil {
		return netip.Addr{}, err
	}
	if _, err := p.kubectlUntilDone(ctx, pod, "apply", "--filename=-"); err != nil {
		return netip.Addr{}, err
	}
	address, err := p.kubectlUntilDone(ctx, nil, "wait", "pod/"+name, "--for=condition=Ready", "--output=jsonpath={.status.podIP}")
	if err != nil {
		return netip.Addr{}, err
	}
	return netip.ParseAddr(address)
}

func (p *podPair) serverAt(port uint16) string { return netip.AddrPortFrom(p.server, port).String() }

// inClient runs the workload in the client's pod, once, and returns what it prints.
func (p *podPair) inClient(ctx context.Context, args ...string) (string, error) {
	return p.exec(ctx, p.hosts(lab.ControlPlane)[0], nil, kubectl(append([]string{"exec", "client", "--", "/workload"}, args...)...)...)
}

// rate runs one of the workload's modes that load the server and print a number.
func (p *podPair) rate(ctx context.Context, mode string, length time.Duration) (float64, error) {
	printed, err := p.inClient(ctx, mode, p.serverAt(admittedPort), length.String())
	if err != nil {
		return 0, err
	}
	return strconv.ParseFloat(printed, 64)
}

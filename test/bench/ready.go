//go:build bench

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/lab"
	"github.com/slipway-k8s/slipway/internal/model/layout"
)

// check returns what is missing, or nil.
type check func(context.Context) error

// goal is a scenario's own check, which may ask the judge.
type goal func(context.Context, *judge) error

// ready is the one definition of a ready cluster, after a scenario's own goals. It
// returns the first thing that is missing, and asks no further, so that polling
// it costs little.
func (j *judge) ready(ctx context.Context, goals []goal) error {
	for _, goal := range goals {
		if err := goal(ctx, j); err != nil {
			return err
		}
	}
	for _, check := range []check{j.nodesReady, j.kubeProxyReady, j.dnsReady, j.apiServersReady, j.etcdReady} {
		if err := check(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (j *judge) nodesReady(ctx context.Context) error {
	return j.expectReady(ctx, len(j.nodes), "nodes", "/api/v1/nodes")
}

const systemPods = "/api/v1/namespaces/kube-system/pods?labelSelector=k8s-app%3D"

func (j *judge) kubeProxyReady(ctx context.Context) error {
	return j.expectReady(ctx, len(j.nodes), "kube-proxy pods", systemPods+"kube-proxy")
}

// dnsReplicas is what both tools run.
const dnsReplicas = 2

func (j *judge) dnsReady(ctx context.Context) error {
	return j.expectReady(ctx, dnsReplicas, "CoreDNS pods", systemPods+"kube-dns")
}

func (j *judge) apiServersReady(ctx context.Context) error {
	return inParallel(ctx, j.controlPlanes, func(ctx context.Context, h lab.Host) error {
		_, err := j.get(ctx, h, "/readyz")
		return err
	})
}

func (j *judge) etcdReady(ctx context.Context) error {
	cluster, err := j.etcd.Observe(ctx)
	if err != nil {
		return err
	}
	voters := 0
	for _, member := range cluster.Members {
		// A member has no name until it has started.
		if !member.Learner && member.Name != "" {
			voters++
		}
	}
	if voters != len(j.controlPlanes) {
		return fmt.Errorf("%d of %d etcd members vote", voters, len(j.controlPlanes))
	}
	return nil
}

type condition struct{ Type, Status string }

// expectReady wants a list of exactly that many objects, each with the condition Ready.
func (j *judge) expectReady(ctx context.Context, want int, what, path string) error {
	var list struct {
		Items []struct {
			Status struct{ Conditions []condition }
		}
	}
	if err := j.decode(ctx, j.controlPlanes[0], path, &list); err != nil {
		return err
	}
	ready := 0
	for _, item := range list.Items {
		if slices.Contains(item.Status.Conditions, condition{"Ready", "True"}) {
			ready++
		}
	}
	if ready != want || len(list.Items) != want {
		return fmt.Errorf("%d of %d %s are ready, and %d are wanted", ready, len(list.Items), what, want)
	}
	return nil
}

func (j *judge) decode(ctx context.Context, server lab.Host, path string, into any) error {
	body, err := j.get(ctx, server, path)
	if err != nil {
		return err
	}
	return json.Unmarshal(body, into)
}

func (j *judge) get(ctx context.Context, server lab.Host, path string) ([]byte, error) {
	url := "https://" + netip.AddrPortFrom(server.Address, layout.APIServerPort).String() + path
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := j.api.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answers %s with %s", server.Name, path, response.Status)
	}
	return body, err
}

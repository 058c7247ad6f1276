//go:build bench

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-k8s/slipway/internal/lab"
	"github.com/slipway-k8s/slipway/internal/lib/wait"
	"github.com/slipway-k8s/slipway/internal/model/layout"
)

const kubeadmReconfig = "/etc/kubeadm/reconfigure.yaml"

// setFlag follows "Reconfiguring a kubeadm cluster": the ConfigMap first, then
// the manifest of one control-plane host at a time.
func (k *kubeadm) setFlag(ctx context.Context, f serverFlag) error {
	settings := k.settings
	settings.APIServerFlag = f
	return k.connected(ctx, k.rig.hosts(lab.ControlPlane), func(hosts []*connection) error {
		var edits errgroup.Group
		edits.Go(func() error { return settings.updateConfigMap(ctx, hosts[0]) })
		for _, c := range hosts {
			edits.Go(func() error { return settings.writeReconfig(ctx, c) })
		}
		if err := edits.Wait(); err != nil {
			return err
		}
		for _, c := range hosts {
			if err := c.run(ctx, nil, "kubeadm", "init", "phase", "control-plane", "apiserver", "--config="+kubeadmReconfig); err != nil {
				return err
			}
			if err := awaitAPIServer(ctx, c, f); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s kubeadmSettings) updateConfigMap(ctx context.Context, c *connection) error {
	config, err := render("cluster.yaml", s)
	if err != nil {
		return err
	}
	patch, err := json.Marshal(struct {
		Data map[string]string `json:"data"`
	}{map[string]string{"ClusterConfiguration": string(config)}})
	if err != nil {
		return err
	}
	return c.run(ctx, nil, "kubectl", "--kubeconfig="+adminConf, "--namespace=kube-system",
		"patch", "configmap", "kubeadm-config", "--type=merge", "--patch="+string(patch))
}

func (s kubeadmSettings) writeReconfig(ctx context.Context, c *connection) error {
	config, err := render("reconfigure.yaml", struct {
		kubeadmSettings
		Host lab.Host
	}{s, c.Host})
	if err != nil {
		return err
	}
	return c.writeFile(ctx, kubeadmReconfig, config)
}

// awaitAPIServer returns once the host's API server has the flag and is ready.
// kubeadm only writes the manifest, and the old process goes on answering for a while.
func awaitAPIServer(ctx context.Context, c *connection, f serverFlag) error {
	readyz := "https://" + netip.AddrPortFrom(c.Address, layout.APIServerPort).String() + "/readyz"
	report := func(missing string) { c.narrator.say(c.Name, missing) }
	// Polling faster would take processor time from the server that is starting.
	return wait.For(ctx, 200*time.Millisecond, 5*time.Minute, report, func(ctx context.Context) (string, error) {
		processes, err := c.command(ctx, listAPIServers...).Output()
		if err != nil {
			return fmt.Sprintf("found no API server on %s: %v", c.Name, err), nil
		}
		if err := f.inEffect(c.Host, string(processes)); err != nil {
			return err.Error(), nil
		}
		probe := c.command(ctx, "curl", "--fail", "--silent", "--noproxy", "*", "--max-time", "5", "--cacert", layout.CACert, readyz)
		if err := probe.Run(); err != nil {
			return fmt.Sprintf("the new API server on %s is not ready: curl: %v", c.Name, err), nil
		}
		return "", nil
	})
}

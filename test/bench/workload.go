//go:build bench

package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/slipway-k8s/slipway/internal/lab"
	"github.com/slipway-k8s/slipway/internal/lib/wait"
	"github.com/slipway-k8s/slipway/internal/model/layout"
)

// installed is a command for a program that either tool has put on a host.
func installed(argv ...string) []string {
	return append([]string{"env", "PATH=" + layout.Bin + ":" + kubeadmBin}, argv...)
}

// kubectl is a command for a control-plane host.
func kubectl(args ...string) []string {
	return installed(append([]string{"kubectl", "--kubeconfig=" + adminConf}, args...)...)
}

// checkWorkload has a pod on one worker reach a pod on the other by its
// Service's name. That needs DNS, kube-proxy and the pod network.
func (r *rig) checkWorkload(ctx context.Context) error {
	workers := r.hosts(lab.Worker)
	if err := inParallel(ctx, workers, r.importWorkload); err != nil {
		return err
	}
	objects, err := render("workload.yaml", map[string]string{"server": workers[0].Name, "client": workers[1].Name})
	if err != nil {
		return err
	}
	if _, err := r.kubectlUntilDone(ctx, objects, "apply", "--filename=-"); err != nil {
		return err
	}
	answer, err := r.kubectlUntilDone(ctx, nil, "exec", "client", "--", "/workload", "get", "http://server.default.svc.cluster.local:8080")
	if err == nil && answer != "server" {
		return fmt.Errorf("the Service answered %q, and not with its pod's name", answer)
	}
	return err
}

func (r *rig) importWorkload(ctx context.Context, h lab.Host) error {
	image, err := os.Open(filepath.Join(r.cache, "images", "workload.tar"))
	if err != nil {
		return err
	}
	defer image.Close()
	_, err = r.exec(ctx, h, image, installed(importImage...)...)
	return err
}

// kubectlUntilDone repeats a command until it succeeds, and returns its stdout.
func (r *rig) kubectlUntilDone(ctx context.Context, stdin []byte, args ...string) (stdout string, err error) {
	argv := kubectl(args...)
	err = wait.For(ctx, 500*time.Millisecond, time.Minute, func(string) {}, func(ctx context.Context) (string, error) {
		var failure error
		if stdout, failure = r.exec(ctx, r.hosts(lab.ControlPlane)[0], bytes.NewReader(stdin), argv...); failure != nil {
			return failure.Error(), nil
		}
		return "", nil
	})
	return stdout, err
}

//go:build bench

package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/slipway-k8s/slipway/internal/artifact/bundle"
	"github.com/slipway-k8s/slipway/internal/lab"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

// upgradedTo gives the goals of an upgrade, whichever tool made it. They leave
// nothing old, so what the judge then finds ready is new.
func upgradedTo(b *bundle.Bundle) []goal {
	return []goal{
		kubeletsAt(b.Kubernetes),
		podsRun(systemPods+"kube-proxy", artifact(b, release.KubeProxy)),
		podsRun(systemPods+"kube-dns", artifact(b, release.CoreDNS)),
		apiServersAt(b.Kubernetes),
	}
}

func kubeletsAt(v release.Version) goal {
	return func(ctx context.Context, j *judge) error {
		var nodes struct {
			Items []struct {
				Metadata struct{ Name string }
				Status   struct {
					NodeInfo struct{ KubeletVersion string }
				}
			}
		}
		if err := j.decode(ctx, j.controlPlanes[0], "/api/v1/nodes", &nodes); err != nil {
			return err
		}
		for _, node := range nodes.Items {
			if have := node.Status.NodeInfo.KubeletVersion; !isRelease(have, v) {
				return fmt.Errorf("the kubelet of %s is %s", node.Metadata.Name, have)
			}
		}
		return nil
	}
}

func apiServersAt(v release.Version) goal {
	return func(ctx context.Context, j *judge) error {
		return inParallel(ctx, j.controlPlanes, func(ctx context.Context, h lab.Host) error {
			var have struct{ GitVersion string }
			if err := j.decode(ctx, h, "/version", &have); err != nil {
				return err
			}
			if !isRelease(have.GitVersion, v) {
				return fmt.Errorf("the API server of %s is %s", h.Name, have.GitVersion)
			}
			return nil
		})
	}
}

// isRelease ignores the suffix that a distribution's build may add.
func isRelease(reported string, v release.Version) bool {
	if i := strings.IndexAny(reported, "-+"); i >= 0 {
		reported = reported[:i]
	}
	return reported == v.String()
}

// podsRun wants the image in every pod that the path lists.
func podsRun(path string, image release.Artifact) goal {
	return func(ctx context.Context, j *judge) error {
		var pods struct {
			Items []struct {
				Metadata struct{ Name string }
				Spec     struct{ Containers []struct{ Image string } }
			}
		}
		if err := j.decode(ctx, j.controlPlanes[0], path, &pods); err != nil {
			return err
		}
		if len(pods.Items) == 0 {
			return fmt.Errorf("there is no %s pod", image.Name)
		}
		for _, pod := range pods.Items {
			if have := pod.Spec.Containers[0].Image; have != image.Ref() {
				return fmt.Errorf("pod %s has the image %s", pod.Metadata.Name, have)
			}
		}
		return nil
	}
}

// awaitControlPlaneImages shows that a tool left out no static pod. It is off
// the clock, since a mirror pod can lag half a minute behind the real one.
func (r *rig) awaitControlPlaneImages(ctx context.Context, b *bundle.Bundle) error {
	j, err := newJudge(r)
	if err != nil {
		return err
	}
	defer j.close()
	var goals []goal
	for _, name := range []string{release.Etcd, release.ControllerManager, release.Scheduler} {
		goals = append(goals, podsRun("/api/v1/namespaces/kube-system/pods?labelSelector=component%3D"+name, artifact(b, name)))
	}
	return j.awaitReady(ctx, goals, func(string) {})
}

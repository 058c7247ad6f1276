//go:build e2e && long

package e2e

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

// bootAllowance is generous for a start that takes seconds. It is less than the
// minute for which an API server without a quorum holds a single request.
const bootAllowance = 50 * time.Second

// TestLongBootWithoutQuorum boots the host whose etcd the remaining API server is waiting for.
func TestLongBootWithoutQuorum(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 2, Spares: 1})
	r.Apply().OK()
	r.Stage("one of two", func(r *rig.Rig) {
		r.Host("cp2").Stop()
		bootIntoQuorum(r, r.Host("cp2"), r.Host("cp1"))
	})
	r.Stage("a third joins", func(r *rig.Rig) {
		awaitHealthy(r)
		addSpares(r, asControlPlane, "spare1")
		r.Apply().OK()
	})
	r.Stage("two of three are down, and one returns", func(r *rig.Rig) {
		r.Host("cp1").Stop()
		r.Host("spare1").Stop()
		bootIntoQuorum(r, r.Host("cp1"), r.Host("cp2"))
	})
}

func bootIntoQuorum(r *rig.Rig, returning, survivor rig.Host) {
	r.Eventually("the survivor to lose its quorum", func() error {
		if survivor.Curl("https://127.0.0.1:6443/readyz", "--cacert", caCert).Status != http.StatusInternalServerError {
			return errors.New("its API server does not say so")
		}
		return nil
	})
	returning.Start()
	booted := time.Now()
	for _, pod := range []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		r.Eventually(pod+" to start", func() error {
			if time.Since(booted) > bootAllowance {
				r.Fatalf("%s has not started within %s of the boot", pod, bootAllowance)
			}
			if len(returning.Processes()[pod]) == 0 {
				return errors.New("it does not run")
			}
			return nil
		})
	}
	r.Logf("the static pods ran %s after the boot", time.Since(booted).Round(time.Second))
	r.Eventually("a write to succeed", writerThroughBalancer(r, r.Kube(), returning))
}

// TestLongBootWithReplacedManifest has apply replace the only API server's manifest after
// the kubelet has read it at boot, and before the kubelet has made a sandbox for it.
func TestLongBootWithReplacedManifest(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 1})
	r.Apply().OK()
	h := r.Host("cp1")
	// That moment lasts a few seconds. Volumes that cannot be mounted make it last until the apply.
	h.Run("systemctl", "stop", "kubelet")
	h.Run("sed", "--in-place", "s/type: Directory.*/type: Socket/", "/etc/kubernetes/manifests/kube-apiserver.yaml")
	h.Run("sync")
	h.Stop()
	h.Start()
	h.AwaitProcess("etcd")
	rig.Equal(r, "the API servers that run", len(h.Processes()["kube-apiserver"]), 0)

	r.Edit(func(f *rig.File) { f.Components.APIServer.Args = map[string]rig.Arg{"event-ttl": {"2h"}} })
	r.Apply("--allow=outage").OK()
	rig.Equal(r, "the API server's flag", h.Process("kube-apiserver").Flag("event-ttl"), []string{"2h"})
}

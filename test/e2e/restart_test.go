//go:build e2e

package e2e

import (
	"errors"
	"strconv"
	"strings"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

func testRestart(r *rig.Rig) {
	const serving = "/var/lib/kubelet/pki/kubelet.crt"
	w1, w2 := r.Host("w1"), r.Host("w2")
	restart := func(args ...string) [][]string {
		r.Helper()
		return rig.Batches(r.Slipway(append([]string{"restart", "--yes", "--output=json"}, args...)...).Exits(rig.Done).Events(), "restart")
	}
	before, cert := pids(w1, w2), w2.Read(serving)
	written := map[string]string{}
	for _, path := range []string{"/etc/kubernetes/kubelet.conf", "/var/lib/kubelet/config.yaml"} {
		written[path] = w2.Read(path)
		w2.Write(path, written[path]+"# by hand\n")
	}
	rig.Equal(r, "restarts", restart("kubelet", "--nodes="+w2.Address, "--reissue"), [][]string{{"w2"}})
	for path, content := range written {
		rig.Equal(r, path+" after the restart", w2.Read(path), content)
	}
	if w2.Process("kubelet").PID == before["w2"]["kubelet"][0] || w2.Read(serving) == cert {
		r.Error("the kubelet on w2 kept its process or its certificate")
	}
	rig.Equal(r, "the pod on w2", w2.Processes()["workload"], before["w2"]["workload"])
	r.Slipway("restart", "kubelet", "--yes", "--nodes=nobody").Exits(rig.Failed, `no node is known as "nobody"`)

	rig.Equal(r, "restarts of a healthy cluster with --unhealthy", restart("balancer", "--unhealthy"), nil)
	hung := w1.Process("slipway-node balancer").PID
	w1.Run("kill", "-STOP", strconv.Itoa(hung))
	rig.Equal(r, "restarts with --unhealthy", restart("balancer", "--unhealthy"), [][]string{{"w1"}})
	const other = "203.0.113.9" // never dialled
	w1.Run("ip", "address", "add", other+"/32", "dev", "eth0")
	w1.Run("hostname", "known-otherwise")
	rig.Equal(r, "restarts by other names", restart("balancer", "--nodes="+other+",known-otherwise"), [][]string{{"w1"}})
	w1.Run("hostname", "w1")
	w1.Run("ip", "address", "delete", other+"/32", "dev", "eth0")

	for _, name := range []string{"kube-scheduler", "kube-controller-manager"} {
		holder := func() string {
			return r.Kube().Run("get", "lease", name, "--namespace=kube-system", "--output=jsonpath={.spec.holderIdentity}")
		}
		was := holder()
		if batches := restart(name); len(batches) != 3 || !strings.HasPrefix(was, batches[2][0]+"_") {
			r.Errorf("%s restarted as %v, want one at a time and %s last", name, batches, was)
		}
		// A standby need not wait for the lease to run out.
		if holder() == was {
			r.Errorf("the lease of %s is still that of the process which was stopped", name)
		}
		r.Eventually("a "+name+" to lead", func() error {
			if holder() == "" {
				return errors.New("none does")
			}
			return nil
		})
	}
	r.Slipway("status").Exits(rig.Done)
}

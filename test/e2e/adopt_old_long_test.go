//go:build e2e && long

package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

// v1beta3Config is what a kubeadm before 1.31 would have stored for the cluster of BuildWithKubeadm.
const v1beta3Config = `apiVersion: kubeadm.k8s.io/v1beta3
kind: ClusterConfiguration
clusterName: older
kubernetesVersion: ` + rig.Previous + `
controlPlaneEndpoint: ENDPOINT
networking: {dnsDomain: cluster.local, podSubnet: 10.200.0.0/16, serviceSubnet: 10.96.0.0/12}
etcd:
  local: {dataDir: /var/lib/etcd}
apiServer:
  timeoutForControlPlane: 4m0s
  certSANs: [k8s.slipway.test]
  extraArgs:
    encryption-provider-config: /etc/kubernetes/enc/keys.yaml
    event-ttl: 2h
`

// TestLongOtherKubeadmSetups reads what kubeadm stores for other releases, proxy modes and layouts.
func TestLongOtherKubeadmSetups(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 1, Spares: 1})
	var theirs rig.Kube
	r.Stage("kubeadm builds a cluster", func(r *rig.Rig) { theirs = r.BuildWithKubeadm(rig.Previous, r.Host("spare1")) })
	older := strings.Replace(v1beta3Config, "ENDPOINT", r.Host("spare1").Address+":6443", 1)
	store := func(r *rig.Rig, config string) {
		r.Helper()
		expectKubeadmAccepts(r, config)
		setKubeadmConfig(r, theirs.In(r), config)
	}
	r.Case("external etcd is refused", func(r *rig.Rig) {
		cp1 := r.Host("cp1")
		store(r, strings.Replace(older, "local: {dataDir: /var/lib/etcd}", "external: {endpoints: ['http://"+cp1.Address+":2379']}", 1))
		r.Adopt(cp1, "--file=-").Exits(rig.Refused, "etcd", "external")
	})
	r.Stage("v1beta3 is read", func(r *rig.Rig) {
		store(r, older)
		r.NoError(os.Remove(r.Path(rig.ClusterFile)))
		r.Adopt(r.Host("cp1")).Exits(rig.Done, "kubeadm-config gives kube-apiserver another --event-ttl")
		f := r.File()
		rig.Equal(r, "the name and endpoint", []string{f.Name, f.API.Endpoint}, []string{"older", r.Host("spare1").Address + ":6443"})
	})
	r.Stage("another proxy mode is written out", func(r *rig.Rig) {
		kube := theirs.In(r)
		config := configMapKey(kube, "kube-proxy", "config.conf")
		for mode, want := range map[string]string{`""`: "iptables", "ipvs": "ipvs"} {
			setConfigMapKey(r, kube, "kube-proxy", "config.conf", strings.Replace(config, "mode: nftables", "mode: "+mode, 1))
			r.Contains("the file", r.Adopt(r.Host("cp1"), "--file=-").OK(), "kubeProxy: "+want)
		}
		setConfigMapKey(r, kube, "kube-proxy", "config.conf", config)
	})
	r.Stage("the adoption leaves a v1beta4 that kubeadm accepts", func(r *rig.Rig) {
		r.Apply("--adopt", "--allow=outage").OK()
		config := configMapKey(theirs.In(r), "kubeadm-config", "ClusterConfiguration")
		r.Contains("kubeadm-config", config, "kubeadm.k8s.io/v1beta4", "name: encryption-provider-config")
		expectKubeadmAccepts(r, config)
		r.Contains("kube-proxy's kubeconfig", configMapKey(theirs.In(r), "kube-proxy", "kubeconfig.conf"), "https://"+r.Host("spare1").Address+":6443")
		r.Slipway("status").Exits(rig.Done)
	})
}

func expectKubeadmAccepts(r *rig.Rig, config string) {
	r.Helper()
	const path = rig.Scratch + "/kubeadm-config.yaml"
	r.Host("cp1").Write(path, config)
	r.Host("cp1").Run("kubeadm", "config", "migrate", "--old-config="+path) // it reads either version strictly
}

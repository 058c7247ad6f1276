package clusterfile

import (
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/owned"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/upstream"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/validate"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// checkComponent checks one key of a components mapping.
func (c *Cluster) checkComponent(e *yamltree.Element) {
	owned.CheckFlags(e, c.Network.CNI != networking.None)
	validate.EnvNames(e.Get("env"))
	validate.Image(e.Get("image"))
	for _, item := range e.Get("waitFor").Items() {
		validate.HostPath(item, item.Text())
	}
	if e.Name() == keyKubelet {
		validate.ContainerMounts(e.Get("mounts"))
	} else {
		validate.Mounts(e.Get("mounts"), e.Name() == keyEtcd)
		checkPodEnv(e.Get("env"))
		validate.NoPrivateKey(e.Get("args"))
	}
	validate.Files(e.Get("files"))

	switch config := e.Get("config"); {
	case !config.Given():
	case e.Name() == keyKubelet:
		c.ownedKubeletFields().Check(config)
	case e.Name() == keyScheduler:
		owned.Scheduler().Check(config)
	case e.Name() == keyKubeProxy:
		c.ownedKubeProxyFields().Check(config)
	}
}

// checkKubelets checks the settings that each kubelet gets from all layers. Nodes with the same
// settings cost one check.
func (c *Cluster) checkKubelets(root *yamltree.Element, sources []yamltree.Layers, given coverage) {
	passed := map[string]bool{}
	for i := range c.Nodes {
		kubelet := &c.Nodes[i].Components.Kubelet
		key := string(yamltree.ToJSON(kubelet.Args)) + string(kubelet.Config)
		if passed[key] {
			continue
		}
		before := len(root.Problems())
		upstream.CheckKubelet(kubelet.Config, kubelet.Args, sources[i], given == wholeFile)
		passed[key] = len(root.Problems()) == before
	}
}

// checkEnv reports the variables of one components mapping that would hide the bundle.
func (t Trust) checkEnv(components *yamltree.Element) {
	for _, key := range []string{keyAPIServer, keyControllerManager} {
		if variable := components.Get(key, "env", "SSL_CERT_FILE"); t.CABundle != "" && variable.Present() {
			variable.FailKeyAs(yamltree.Reserved,
				"Slipway sets this for trust.caBundle; remove it, and add its certificates to that bundle")
		}
	}
}

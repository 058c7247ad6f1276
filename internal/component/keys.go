package component

import (
	"cmp"
	"path"
	"strconv"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

const reloadsAnnotation = "slipway/keys"

// Keys is what rendering needs to know of the key set. The zero value is that of a
// new cluster with CAs of its own.
type Keys struct {
	// Reloads is the key set's.
	Reloads map[string]int
	// Rotating says that two cluster CAs are trusted, and InVault that no host has the signer's key.
	Rotating, InVault bool
}

// KeysOf describes a key set.
func KeysOf(set state.KeySet) Keys {
	return Keys{set.Reloads, set.Signer(state.ClusterCA) != set.Digests[state.ClusterCA.CertPath()], set.Vault[state.ClusterCA] != ""}
}

// signingFlags let the controller manager renew the kubelets' certificates.
func (h Host) signingFlags() flags {
	if h.Keys.InVault {
		return nil
	}
	f := flags{"cluster-signing-cert-file": state.ClusterCA.CertPath(), "cluster-signing-key-file": state.ClusterCA.KeyPath()}
	if h.Keys.Rotating {
		f["cluster-signing-cert-file"] = state.ClusterCA.SignerPath()
	}
	if lifetime := h.Cluster.PKI.Leaf(); lifetime != (clusterfile.PKI{}).Leaf() {
		f["cluster-signing-duration"] = lifetime.String()
	}
	return f
}

func (k Keys) unitSettings(name string) []string {
	if k.Reloads[name] == 0 {
		return nil
	}
	return []string{"Environment=SLIPWAY_KEYS=" + strconv.Itoa(k.Reloads[name])}
}

// inputs adds to what a workload's pods read at their start.
func (k Keys) inputs(name string, others ...string) []string {
	if k.Reloads[name] == 0 {
		return others
	}
	return append(others, strconv.Itoa(k.Reloads[name]))
}

// reloadsCertificates says that the process reads each of its certificates again by itself.
func (c *Component) reloadsCertificates() {
	c.Reloaded = lists.Map(c.Certificates, func(cert state.Certificate) string { return cert.Path })
}

// EtcdPrefix is where a node's API server keeps its objects in etcd.
func EtcdPrefix(n clusterfile.Node) string {
	return path.Join("/", cmp.Or(n.Components.APIServer.Args.Last("etcd-prefix"), "/registry"))
}

// SecretsPrefix is where it keeps Secrets.
func SecretsPrefix(n clusterfile.Node) string { return path.Join(EtcdPrefix(n), "secrets") + "/" }

package component

import (
	"maps"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// ControllerManager names the controller manager.
const ControllerManager = release.ControllerManager

var controllerManagerDefinition = Definition{
	Name:             ControllerManager,
	ShortName:        "controller-manager",
	ControlPlaneOnly: true,
	HoldsLease:       true,
	Trusts:           []state.CA{state.ClusterCA, state.FrontProxyCA},
	ports:            []uint16{layout.ControllerManagerPort},
	stage:            state.ControlPlaneStage,
	settings: func(all clusterfile.Settings) clusterfile.Settings {
		return clusterfile.Settings{Components: clusterfile.Components{ControllerManager: all.Components.ControllerManager}}
	},
	image:       func(all clusterfile.Components) string { return all.ControllerManager.Image },
	installStop: &stop{flags: flags{"kubeconfig": "none"}, error: "stat none"},
	render:      controllerManager,
}

func controllerManager(h Host) Component {
	c, f, mounts := h.delegating(ControllerManager, "controller-manager")
	maps.Copy(f, flags{
		"kubeconfig":                       f["authentication-kubeconfig"],
		"leader-elect":                     "true",
		"cluster-name":                     h.Cluster.Name,
		"controllers":                      "*,bootstrapsigner,tokencleaner",
		"use-service-account-credentials":  "true",
		"service-cluster-ip-range":         networking.Commas(h.Cluster.Network.ServiceCIDRs),
		"root-ca-file":                     layout.CACert,
		"service-account-private-key-file": pkiPath("sa.key"),
		// A new leader fetches a token for each of its forty controllers, which
		// takes it six seconds at upstream's rate of 20.
		"kube-api-qps":   "100",
		"kube-api-burst": "200",
	})
	if pods := h.Cluster.Network.PodCIDRs; len(pods) > 0 {
		f["allocate-node-cidrs"], f["cluster-cidr"] = "true", networking.Commas(pods)
	}
	maps.Copy(f, h.Cluster.Network.NodeMaskFlags())
	maps.Copy(f, h.signingFlags())
	args := h.emulating(f).with(h.Node.Components.ControllerManager.Args)
	address := probeHost(args.Last("bind-address"))
	c.Served = map[string]string{f["tls-cert-file"]: hostPort(address, layout.ControllerManagerPort)}
	c.runPod(h, staticPod{
		user: h.trusting(h.Node.Components.ControllerManager), args: args,
		mounts: append(append(mounts, h.trustMounts()...), dirMount("k8s-certs", layout.PKI, true)),
		cpu:    "200m",
		server: https(address, layout.ControllerManagerPort), onlyHealthz: true,
	})
	return c
}

// delegating is what the controller manager and the scheduler share: a
// kubeconfig, and a CA-signed server that leaves authentication and
// authorisation to the API. short names their files, as kubeadm does.
func (h Host) delegating(name, short string) (Component, flags, []mount) {
	kubeconfig := layout.Kubernetes + "/" + short + ".conf"
	// Started before their API server, they would back off and be seconds late.
	c := Component{Name: name, Needs: []string{APIServer}, Certificates: []state.Certificate{
		pair(short, serving(state.ClusterCA, name, h.localNames()...)),
		h.kubeconfig(kubeconfig, client(state.ClusterCA, "system:"+name)),
	}}
	return c, flags{
		"bind-address":                 loopback.String(),
		"tls-cert-file":                pkiPath(short + ".crt"),
		"tls-private-key-file":         pkiPath(short + ".key"),
		"authentication-kubeconfig":    kubeconfig,
		"authorization-kubeconfig":     kubeconfig,
		"client-ca-file":               layout.CACert,
		"requestheader-client-ca-file": pkiPath("front-proxy-ca.crt"),
		"requestheader-allowed-names":  "front-proxy-client",
		"profiling":                    "false",
	}, []mount{fileMount("kubeconfig", kubeconfig)}
}

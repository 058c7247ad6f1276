package component

import (
	"cmp"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/pki"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// APIServer names the API server.
const APIServer = release.APIServer

var apiServerDefinition = Definition{
	Name:             APIServer,
	ShortName:        "apiserver",
	ControlPlaneOnly: true,
	Trusts:           []state.CA{state.ClusterCA, state.EtcdCA, state.FrontProxyCA},
	ports:            []uint16{layout.APIServerPort},
	stage:            state.ControlPlaneStage,
	settings: func(all clusterfile.Settings) clusterfile.Settings {
		return clusterfile.Settings{Components: clusterfile.Components{APIServer: all.Components.APIServer}}
	},
	image: func(all clusterfile.Components) string { return all.APIServer.Image },
	installStop: &stop{
		flags: flags{"service-account-signing-key-file": ""},
		// The quotes tell this error alone from a list that has others too.
		error: `"--service-account-signing-key-file, --service-account-issuer, and --api-audiences should be specified together"`,
	},
	render: apiServer,
}

// auditPolicy records who did what, and no bodies, so no Secret reaches the log.
const auditPolicy = `# ` + managedNotice + `
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: None
    nonResourceURLs: ["/healthz*", "/livez*", "/readyz*", "/version"]
  - level: None
    resources:
      - {group: "", resources: [events]}
      - {group: events.k8s.io}
      - {group: coordination.k8s.io, resources: [leases]}
  - level: Metadata
    resources:
      - {group: "", resources: [secrets]}
  - level: None
    verbs: [get, list, watch]
    userGroups: ["system:nodes", "system:serviceaccounts:kube-system"]
  - level: None
    verbs: [get, list, watch]
    users: ["system:apiserver", "system:kube-controller-manager", "system:kube-scheduler"]
  - level: Metadata
`

func apiServer(h Host) Component {
	names := append(append(apiNames(h.Cluster), h.FormerEndpoint), h.localNames()...)
	c := Component{
		Name: APIServer,
		Dirs: []agentapi.Dir{{Path: layout.AuditLogs, Mode: 0o700, Data: true}},
		Certificates: []state.Certificate{
			pair("apiserver", h.withGeneration(serving(state.ClusterCA, "kube-apiserver", names...))),
			pair("apiserver-kubelet-client", client(state.ClusterCA, pki.KubeletClient)),
			pair("apiserver-etcd-client", client(state.EtcdCA, "kube-apiserver-etcd-client")),
			pair("front-proxy-client", client(state.FrontProxyCA, "front-proxy-client")),
		},
	}
	c.reloadsCertificates()
	endpoint := hostPort(h.Node.IP(), layout.APIServerPort)
	c.Served = map[string]string{pkiPath("apiserver.crt"): endpoint}
	f := apiServerFlags(h)
	maps.Copy(f, apiServerAdditions())
	mounts := append(h.trustMounts(), dirMount("k8s-certs", layout.PKI, true))
	mounts = append(mounts, c.secure(h, f)...)
	args := h.withOneAllocator(h.emulating(f)).with(h.Node.Components.APIServer.Args)
	c.runPod(h, staticPod{
		user: h.trusting(h.Node.Components.APIServer), args: args,
		annotations: map[string]string{"kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint": endpoint},
		mounts:      withAuditFolder(mounts, h.Node.Components.APIServer),
		cpu:         "250m",
		server:      https(h.Node.IP(), layout.APIServerPort),
	})
	return c
}

// lastDualWriteMinor is the last that records each Service address twice by default.
const lastDualWriteMinor = 33

// withOneAllocator has the API server record Service addresses only as IPAddress objects. It would otherwise also
// mark them in a bitmap, for the sake of servers older than Slipway runs. Nothing repairs that bitmap, so a create
// that is cut short would keep its address for ever, and the DNS Service can have no other.
func (h Host) withOneAllocator(f flags) flags {
	if cmp.Or(h.Emulate, release.MinorOf(h.artifact(APIServer).Version)) != lastDualWriteMinor {
		return f
	}
	f["feature-gates"] = "DisableAllocatorDualWrite=true"
	// The API server refuses a mix of gates with and without this prefix.
	const prefix = "kube:"
	gates := entriesOf(h.Node.Components.APIServer.Args["feature-gates"]...)
	if slices.ContainsFunc(gates, func(gate string) bool { return strings.HasPrefix(strings.TrimSpace(gate), prefix) }) {
		f["feature-gates"] = prefix + f["feature-gates"]
	}
	return f
}

// apiNames are those that every API server answers to.
func apiNames(c *clusterfile.Cluster) []string {
	names := append([]string{
		"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc." + c.Network.DNSDomain,
		c.Network.APIAddress().String(),
	}, c.API.ExtraNames...)
	if virtual := c.API.Virtual(); virtual.IsValid() {
		names = append(names, virtual.String())
	}
	if host, _, err := net.SplitHostPort(c.API.Endpoint); err == nil {
		names = append(names, host)
	}
	if u, err := url.Parse(c.API.ExternalURL); err == nil {
		names = append(names, u.Hostname())
	}
	return names
}

// AnswersTo says whether the certificate that a host's API server has now is good for a name.
func AnswersTo(h *state.Host, name string) bool {
	cert := h.Credentials[pkiPath("apiserver.crt")]
	ip, _ := netip.ParseAddr(name) // no certificate has the zero value
	return slices.Contains(cert.DNSNames, name) || slices.Contains(cert.IPs, ip)
}

// apiServerFlags are the ones that kubeadm sets too.
func apiServerFlags(h Host) flags {
	return flags{
		"advertise-address":                  h.Node.IP().String(),
		"secure-port":                        strconv.Itoa(layout.APIServerPort),
		"allow-privileged":                   "true",
		"authorization-mode":                 "Node,RBAC",
		"enable-admission-plugins":           "NodeRestriction",
		"enable-bootstrap-token-auth":        "true",
		"client-ca-file":                     layout.CACert,
		"tls-cert-file":                      pkiPath("apiserver.crt"),
		"tls-private-key-file":               pkiPath("apiserver.key"),
		"etcd-servers":                       https(loopback, layout.EtcdClientPort),
		"etcd-cafile":                        pkiPath("etcd/ca.crt"),
		"etcd-certfile":                      pkiPath("apiserver-etcd-client.crt"),
		"etcd-keyfile":                       pkiPath("apiserver-etcd-client.key"),
		"kubelet-client-certificate":         pkiPath("apiserver-kubelet-client.crt"),
		"kubelet-client-key":                 pkiPath("apiserver-kubelet-client.key"),
		"kubelet-preferred-address-types":    "InternalIP,ExternalIP,Hostname",
		"proxy-client-cert-file":             pkiPath("front-proxy-client.crt"),
		"proxy-client-key-file":              pkiPath("front-proxy-client.key"),
		"requestheader-allowed-names":        "front-proxy-client",
		"requestheader-client-ca-file":       pkiPath("front-proxy-ca.crt"),
		"requestheader-extra-headers-prefix": "X-Remote-Extra-",
		"requestheader-group-headers":        "X-Remote-Group",
		"requestheader-username-headers":     "X-Remote-User",
		"service-account-issuer":             "https://kubernetes.default.svc." + h.Cluster.Network.DNSDomain,
		"service-account-key-file":           pkiPath("sa.pub"),
		"service-account-signing-key-file":   pkiPath("sa.key"),
		"service-cluster-ip-range":           networking.Commas(h.Cluster.Network.ServiceCIDRs),
	}
}

// apiServerAdditions are the flags that kubeadm would not set by itself.
func apiServerAdditions() flags {
	return flags{
		"encryption-provider-config":    layout.EncryptionConfig,
		"kubelet-certificate-authority": layout.CACert,
		"profiling":                     "false",
		"audit-policy-file":             layout.AuditPolicy,
		"audit-log-path":                layout.AuditLogs + "/audit.log",
		"audit-log-maxage":              "30",
		"audit-log-maxbackup":           "10",
		"audit-log-maxsize":             "100",
		// Without these three, open watches hold a stopping server until it is
		// killed, and balancers get no time to move away from it. The delay is also
		// all that kube-proxy gets, unless a run has made a detour (package agent/detour).
		"shutdown-delay-duration":                 "4s",
		"shutdown-send-retry-after":               "true",
		"shutdown-watch-termination-grace-period": "1s",
	}
}

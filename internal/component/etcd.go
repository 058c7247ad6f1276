package component

import (
	"net/netip"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// Etcd names a host's etcd member.
const Etcd = release.Etcd

var etcdDefinition = Definition{
	Name:             Etcd,
	ShortName:        "etcd",
	ControlPlaneOnly: true,
	Trusts:           []state.CA{state.EtcdCA},
	ports:            []uint16{layout.EtcdClientPort, layout.EtcdPeerPort, layout.EtcdMetricsPort},
	stage:            state.EtcdStage,
	settings: func(all clusterfile.Settings) clusterfile.Settings {
		return clusterfile.Settings{Components: clusterfile.Components{Etcd: all.Components.Etcd}}
	},
	image: func(all clusterfile.Components) string { return all.Etcd.Image },
	installStop: &stop{
		flags: flags{"data-dir": "/dev/null", "log-outputs": "stderr", "enable-log-rotation": "false"},
		error: "failed to list data directory",
	},
	render: etcd,
}

// Join is how a host's etcd member first found its peers.
type Join struct {
	Members []state.Member
	Token   string
	// Bootstrap allows a member with no data to start a new cluster.
	Bootstrap bool
}

// PeerURL is the address under which etcd's members know each other.
func PeerURL(addr netip.Addr) string { return https(addr, layout.EtcdPeerPort) }

func etcd(h Host) Component {
	c := etcdJoining(h, h.Join)
	if !h.Join.Bootstrap {
		// The manifest from the bootstrap may stay until there is another
		// reason to restart: a member with data ignores these flags.
		founding := h.Join
		founding.Bootstrap = true
		manifest := len(c.Files) - 1
		c.Files[manifest].Equivalent = etcdJoining(h, founding).Files[manifest].Describe().Digest
	}
	return c
}

func etcdJoining(h Host, join Join) Component {
	names := h.localNames()
	if source, other := h.System.Sources[h.Node.IP()]; other {
		names = append(names, source.String()) // peers check where a connection comes from
	}
	peer := serving(state.EtcdCA, h.Node.Name, names...)
	peer.Client = true // members dial each other, and their own gateway
	data := h.dataDir(layout.EtcdData)
	data.Owner = etcdAccount
	c := Component{
		Name: Etcd, Needs: h.afterPaths(), Dirs: []agentapi.Dir{data},
		Certificates: []state.Certificate{
			pair("etcd/server", peer), pair("etcd/peer", peer),
			pair("etcd/healthcheck-client", client(state.EtcdCA, "kube-etcd-healthcheck-client")),
		},
	}
	c.reloadsCertificates()
	c.Served = map[string]string{
		pkiPath("etcd/server.crt"): hostPort(loopback, layout.EtcdClientPort),
		pkiPath("etcd/peer.crt"):   hostPort(h.Node.IP(), layout.EtcdPeerPort),
	}
	args := etcdFlags(h).with(h.Node.Components.Etcd.Args)
	c.runPod(h, staticPod{
		user: h.Node.Components.Etcd, args: args, undiffed: join.flags(),
		annotations: map[string]string{"kubeadm.kubernetes.io/etcd.advertise-client-urls": args.Last("advertise-client-urls")},
		mounts:      []mount{dirMount("etcd-data", layout.EtcdData, false), dirMount("etcd-certs", pkiPath("etcd"), true)},
		cpu:         "100m", memory: "100Mi",
		server: etcdMetricsServer(args),
	})
	return c
}

func etcdFlags(h Host) flags {
	clientURL := https(h.Node.IP(), layout.EtcdClientPort)
	f := flags{
		"name":                        h.Node.Name,
		"data-dir":                    layout.EtcdData,
		"advertise-client-urls":       clientURL,
		"listen-client-urls":          https(loopback, layout.EtcdClientPort) + "," + clientURL,
		"initial-advertise-peer-urls": PeerURL(h.Node.IP()),
		"listen-peer-urls":            PeerURL(h.Node.IP()),
		"listen-metrics-urls":         localURL(layout.EtcdMetricsPort, ""),
		"cert-file":                   pkiPath("etcd/server.crt"),
		"key-file":                    pkiPath("etcd/server.key"),
		"trusted-ca-file":             pkiPath("etcd/ca.crt"),
		"client-cert-auth":            "true",
		"peer-cert-file":              pkiPath("etcd/peer.crt"),
		"peer-key-file":               pkiPath("etcd/peer.key"),
		"peer-trusted-ca-file":        pkiPath("etcd/ca.crt"),
		"peer-client-cert-auth":       "true",
		"snapshot-count":              "10000",
	}
	if strings.HasPrefix(h.artifact(Etcd).Version, "3.5.") {
		f["experimental-initial-corrupt-check"] = "true"
		f["experimental-watch-progress-notify-interval"] = "5s"
	} else {
		f["feature-gates"] = "InitialCorruptCheck=true"
		f["watch-progress-notify-interval"] = "5s"
	}
	return f
}

func (j Join) flags() flags {
	members := lists.Map(j.Members, func(m state.Member) string { return m.Name + "=" + PeerURL(m.Address) })
	f := flags{"initial-cluster": strings.Join(members, ","), "initial-cluster-token": j.Token, "initial-cluster-state": "new"}
	if !j.Bootstrap {
		f["initial-cluster-state"] = "existing"
		// A member that returns must not campaign before it hears the leader.
		f["initial-election-tick-advance"] = "false"
	}
	return f
}

// etcdMetricsServer finds the plain listener that answers health checks, and
// adds one if the user's flags leave none.
func etcdMetricsServer(args clusterfile.Args) string {
	const flag = "listen-metrics-urls"
	urls := args.Last(flag)
	for u := range strings.SplitSeq(urls, ",") {
		if listen, err := netip.ParseAddrPort(strings.TrimPrefix(u, "http://")); err == nil && listen.Addr().Is4() {
			return "http://" + hostPort(probeHost(listen.Addr().String()), int(listen.Port()))
		}
	}
	own := localURL(layout.EtcdMetricsPort, "")
	args[flag] = []string{strings.Trim(own+","+urls, ",")}
	return own
}

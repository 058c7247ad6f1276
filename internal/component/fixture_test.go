package component

import (
	"net/netip"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// secretMark starts the value of every secret that a test's cluster refers to.
const secretMark = "s3cret-"

// site is a cluster file with the facts that rendering needs beside it.
type site struct {
	cluster   *clusterfile.Cluster
	system    state.System
	artifacts release.Set
	bootstrap bool
}

// defaultSite is a new 3+2 cluster on cgroup v2 with etcd 3.6. Each edit is
// YAML that is merged into its file.
func defaultSite(t *testing.T, edits ...string) site {
	t.Helper()
	c := loadCluster(t, "default.yaml", edits...)
	return site{c, state.System{
		Arch: "amd64", CgroupV2: true, HugeTLB: true, CanLowerOOMScore: true,
		ResolvConf: "/etc/resolv.conf", TrustDirs: []string{"/etc/ssl/certs", "/usr/share/ca-certificates"},
	}, artifacts(c, "3.6.5"), true}
}

// customSite is a running 1+1 cluster on cgroup v1 with etcd 3.5.
func customSite(t *testing.T) site {
	t.Helper()
	c := loadCluster(t, "custom.yaml")
	return site{c, state.System{
		Arch: "amd64", ResolvConf: "/run/systemd/resolve/resolv.conf", TrustDirs: []string{"/etc/ssl/certs", "/etc/pki/ca-trust"},
	}, artifacts(c, "3.5.21"), false}
}

func eachSite(t *testing.T, test func(*testing.T, site)) {
	t.Run("default", func(t *testing.T) { test(t, defaultSite(t)) })
	t.Run("custom", func(t *testing.T) { test(t, customSite(t)) })
}

func loadCluster(t *testing.T, name string, edits ...string) *clusterfile.Cluster {
	t.Helper()
	data := must(os.ReadFile("testdata/" + name))
	for _, edit := range edits {
		data = must(jsonpatch.MergePatch(must(yaml.YAMLToJSON(data)), must(yaml.YAMLToJSON([]byte(edit)))))
	}
	c, err := clusterfile.Parse(data)
	if err != nil {
		t.Fatal(err)
	}
	if err := c.Resolve("/cluster", clusterfile.Sources{
		LookupEnv: func(name string) (string, bool) { return secretMark + name, !strings.HasPrefix(name, "SLIPWAY_") },
		ReadFile: func(name string) ([]byte, error) {
			if path.Ext(name) == ".crt" {
				return []byte("a public certificate\n"), nil
			}
			return []byte(secretMark + path.Base(name) + "\n"), nil
		},
	}); err != nil {
		t.Fatal(err)
	}
	return c
}

func artifacts(c *clusterfile.Cluster, etcd string) release.Set {
	versions := map[string]string{release.Etcd: etcd, release.CoreDNS: "1.12.1", release.Pause: "3.10.1", release.Runc: "1.3.3"}
	for _, name := range []string{release.Containerd, release.ContainerdShim, release.Ctr} {
		versions[name] = "2.1.5"
	}
	for _, name := range release.CNIPlugins() {
		versions[name] = "1.8.0"
	}
	var set release.Set
	for _, name := range append(release.Binaries(), release.Images()...) {
		a := release.Artifact{Kind: release.Image, Name: name, Version: versions[name], Arch: "amd64", Digest: state.Digest([]byte(name))}
		if a.Version == "" {
			a.Version = c.Kubernetes.String()[1:]
		}
		if slices.Contains(release.Binaries(), name) {
			a.Kind, a.Size = release.Binary, 1000
		}
		set = append(set, a)
	}
	return set
}

func (s site) host(name string) Host {
	h := Host{Cluster: s.cluster, System: s.system, Artifacts: s.artifacts, Join: Join{Token: "cluster-id", Bootstrap: s.bootstrap}}
	for _, n := range slices.SortedFunc(slices.Values(s.cluster.Nodes), func(a, b clusterfile.Node) int { return a.IP().Compare(b.IP()) }) {
		if n.Name == name {
			h.Node = n
		}
		if n.Role == clusterfile.ControlPlane {
			h.APIServers = append(h.APIServers, n.IP())
			h.Join.Members = append(h.Join.Members, state.Member{Name: n.Name, Address: n.IP()})
		}
		h.Peers = append(h.Peers, n.Name)
	}
	return h
}

func (s site) api() API {
	return API{Cluster: s.cluster, Release: release.Release{Kubernetes: s.cluster.Kubernetes, Artifacts: s.artifacts}, APIServers: s.host("cp1").APIServers, CA: "the CA\n"}
}

func fileAt(t *testing.T, h Host, name string) File {
	t.Helper()
	for _, c := range ForHost(h) {
		if i := slices.IndexFunc(c.Files, func(f File) bool { return f.Path == name }); i >= 0 {
			return c.Files[i]
		}
	}
	t.Fatalf("%s is not rendered", name)
	return File{}
}

var newMember = state.Member{Name: "cp4", Address: netip.MustParseAddr("192.0.2.14")}

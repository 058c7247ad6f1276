//go:build e2e && long

package e2e

import (
	"fmt"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
	"github.com/slipway-k8s/slipway/test/fakes/resolvetest"
)

const storeDir = "/opt/slipway/store"

// TestLongOfficial follows a cluster without bundles, from sites that are laid out as upstream's.
func TestLongOfficial(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 1, Spares: 1}).WithEmptyCache()
	site, cp, spare := r.StartUpstream(), r.Host("cp1"), r.Host("spare1")
	r.WriteFile("proxy-password", "let me through")
	r.Edit(func(f *rig.File) {
		f.Kubernetes, f.Versions.Etcd, f.Artifacts.LockFile = rig.Previous, rig.OldEtcd, "slipway.lock"
		// Nothing listens there, so whatever took the proxy would fail. Loopback never does.
		f.HTTPProxy = rig.HTTPProxy{URL: "http://127.0.0.1:1", Username: "me", Password: rig.Value{File: "proxy-password"}}
	})
	layer := func(name string) string {
		return resolvetest.Layer("k8s/"+name, r.Builds(rig.Previous).Image(name, runtime.GOARCH))
	}
	etcdLayer, proxyLayer, kubelet := layer("etcd"), layer("kube-proxy"), "/v1.33.4/bin/linux/"+runtime.GOARCH+"/kubelet"
	resumed := func(r *rig.Rig, path string) {
		r.Helper()
		if !slices.ContainsFunc(site.Requests(path), func(q resolvetest.Request) bool { return q.Range != "" }) {
			r.Errorf("%s was not resumed: %v", path, site.Requests(path))
		}
	}

	r.Stage("a wrong checksum changes no host", func(r *rig.Rig) {
		site.Break(kubelet, resolvetest.Corrupt)
		r.Apply().Exits(rig.Failed, "kubelet: its SHA-256 is")
		site.Break(kubelet, resolvetest.TooMany, resolvetest.Cut)
		site.Break(etcdLayer, resolvetest.Corrupt)
		site.Forget()
		r.Apply().Exits(rig.Failed, "k8s/etcd: its SHA-256 is", "429 Too Many Requests")
		rig.Equal(r, "whether the host has anything", cp.Exists(storeDir) || cp.Exists("/var/lib/slipway/host.json"), false)
	})
	r.Stage("an install outlasts faults", func(r *rig.Rig) {
		site.Break(etcdLayer, resolvetest.Unavailable, resolvetest.Cut)
		site.Break("/token", resolvetest.TooMany)
		r.Apply().OK()
		resumed(r, kubelet)
		resumed(r, etcdLayer)
		asked := slices.DeleteFunc(site.Requests(kubelet), func(q resolvetest.Request) bool { return strings.HasSuffix(q.Path, ".sha256") })
		rig.Equal(r, "whether Retry-After was heeded", asked[1].Time.Sub(asked[0].Time) >= time.Second, true)
		r.Slipway("status").OK()
		r.Contains("the cache", r.Slipway("cache", "list").OK(), "kubelet", "kube-apiserver")
	})
	r.Case("only containerd has the proxy", func(r *rig.Rig) {
		environment := func(unit string) string { return cp.Read("/proc/" + cp.MainPID(unit) + "/environ") }
		r.Contains("containerd's environment", environment("containerd"), "HTTPS_PROXY=http://me:let%20me%20through@127.0.0.1:1", "10.244.0.0/16", "10.96.0.0/12", "172.30.0.0/24")
		r.Lacks("the kubelet's environment", environment("kubelet"), "PROXY")
		r.Lacks("the API server's environment", cp.Read(fmt.Sprint("/proc/", cp.Processes()["kube-apiserver"][0], "/environ")), "PROXY")
	})
	r.Case("no change needs no network", func(r *rig.Rig) {
		site.Forget()
		r.WithEmptyCache().WithEnv("HTTPS_PROXY=http://127.0.0.1:1").Apply().Exits(rig.Done, "Nothing to do")
		rig.Equal(r, "the requests", site.Requests(""), nil)
	})
	r.Case("the lock file refuses a mismatch", func(r *rig.Rig) {
		r = r.Elsewhere()
		r.WriteFile("slipway.lock", `{"format": 1, "digests": {"binary runc 1.4.5 for `+runtime.GOARCH+`": "`+resolvetest.Sum(nil)+`"}}`)
		r.Apply().Exits(rig.Refused, "binary runc 1.4.5", "the lock file has")
	})

	entry := r.Spares()[0]
	relay := r.StartRelay(entry.SSH.Port)
	r.Forward(cp, site.Host)
	r.Forward(spare, site.Host)
	onlyTheAgent := func(r *rig.Rig) {
		r.Helper()
		r.Logf("%d bytes went to %s, and the helper has %d", relay.Sent(), spare.Name, r.AgentSize())
		rig.Equal(r, "whether more than the helper and 1 MiB was sent", relay.Sent() > r.AgentSize()+1<<20, false)
		r.Eventually("the helper to remove its downloads as it ends", func() error {
			if left := spare.Run("ls", agentsDir+"/downloads"); left != "" {
				return fmt.Errorf("it has left %s", left)
			}
			return nil
		})
	}
	r.Stage("a host that pulls is sent only the helper", func(r *rig.Rig) {
		r.Edit(func(f *rig.File) {
			known, err := os.ReadFile(f.SSH.KnownHostsFile)
			r.NoError(err)
			r.WriteFile("known_hosts", strings.ReplaceAll(string(known), fmt.Sprint("]:", entry.SSH.Port), fmt.Sprint("]:", relay.Port)))
			entry.SSH.KnownHostsFile, entry.SSH.Port = "known_hosts", relay.Port
			f.Artifacts.Delivery, f.Nodes = "pull", append(f.Nodes, entry)
		})
		site.Break(kubelet, resolvetest.Corrupt)
		r.Apply().Exits(rig.Failed, "spare1", "kubelet: its SHA-256 is")
		site.Forget()
		site.Break(kubelet, resolvetest.TooMany, resolvetest.Cut)
		site.Break(proxyLayer, resolvetest.Cut)
		r.Apply().OK()
		resumed(r, kubelet)
		resumed(r, proxyLayer)
		base := r.Builds(rig.Previous).Image("pause", runtime.GOARCH)
		base.Layers = base.Layers[:1]
		rig.Equal(r, "the requests for the layer that all images share", len(site.Requests(path.Base(resolvetest.Layer("", base)))), 1)
		onlyTheAgent(r)
	})
	r.Stage("hosts pull an upgrade", func(r *rig.Rig) {
		r.Edit(func(f *rig.File) { f.Kubernetes, f.Versions.Etcd = rig.Kubernetes, "" })
		r.Apply("--allow=outage").Exits(rig.Done, "etcd 3.5.24 → 3.5.37", "etcd 3.5.37 → 3.6.18")
		expectKubelets(r, rig.Kubernetes, rig.Kubernetes)
		onlyTheAgent(r)
		r.Apply().Exits(rig.Done, "Nothing to do")
	})
	r.Case("no password is printed or recorded", func(r *rig.Rig) {
		secrets := []string{resolvetest.Password, "let me through", "let%20me"}
		for _, run := range r.Runs() {
			r.Lacks(run.Command, run.Output(), secrets...)
		}
		for _, secret := range secrets {
			cp.Try("grep", "-rlF", secret, "/var/lib/slipway").Exits(1)
		}
	})
}

func expectKubelets(r *rig.Rig, versions ...string) {
	r.Helper()
	r.Slipway("status").OK()
	rig.Equal(r, "the kubelets", strings.Fields(r.Kube().Run("get", "nodes", "--output=jsonpath={.items[*].status.nodeInfo.kubeletVersion}")), versions)
}

const airGapChart = `apiVersion: apps/v1
kind: DaemonSet
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      priorityClassName: system-node-critical
      tolerations: [{operator: Exists}]
      containers: [{name: web, image: "%s"}]
`

// TestLongAirGap follows a cluster whose only source is one bundle file.
func TestLongAirGap(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 1, Spares: 1}).WithEmptyCache()
	site, cp, spare, builds := r.StartUpstream(), r.Host("cp1"), r.Host("spare1"), r.Builds(rig.Kubernetes)
	web, idle := site.Host+"/team/web:1", site.Host+"/team/idle:1"
	agent := site.Host + "/team/agent@" + site.PublishImage("team/agent", "1", builds, resolvetest.Arches...)
	site.PublishImage("team/web", "1", builds, resolvetest.Arches...)
	site.PublishImage("team/idle", "1", builds, resolvetest.Arches...)
	site.PublishChart("web", "1.0.0", resolvetest.Gzip(resolvetest.Tar(map[string][]byte{
		"web/Chart.yaml":         []byte("{apiVersion: v2, name: web, version: 1.0.0}"),
		"web/templates/web.yaml": fmt.Appendf(nil, airGapChart, web),
	})))
	r.Edit(func(f *rig.File) {
		f.Bundles = []string{"all.bundle"}
		f.Addons = []rig.Addon{{Name: "web", Chart: "oci://" + site.Host + "/charts/web:1.0.0", Images: []string{idle}}}
		f.Services = []rig.Service{{Name: "agent", Image: agent}}
	})
	r.Slipway("bundle", "create", "--arch=amd64,arm64", "--upgrade-from="+rig.Previous, "--to=all.bundle").OK()
	site.Close()
	r = r.WithEmptyCache()
	r.Edit(func(f *rig.File) { f.Kubernetes, f.Artifacts, f.Addons[0].Images = rig.Previous, rig.Artifacts{}, nil })
	r.Slipway("bundle", "verify").Exits(rig.Done, "is intact")

	r.Case("a missing or corrupt item changes no host", func(r *rig.Rig) {
		r = r.Elsewhere()
		data, err := os.ReadFile(r.Path("all.bundle"))
		r.NoError(err)
		r.WriteFile("all.bundle", strings.Replace(string(data), `"io.containerd.image.name":"`+web, `"io.containerd.image.nbme":"`+web, 2))
		r.Apply().Exits(rig.Failed, web+" for "+runtime.GOARCH+" is damaged")
		r.Edit(func(f *rig.File) { f.Addons[0].Images = []string{site.Host + "/team/forgotten:1"} })
		r.Apply().Exits(rig.Refused, "team/forgotten:1, and no bundle has it")
		rig.Equal(r, "whether the host has anything", cp.Exists(storeDir), false)
	})
	r.Stage("install", func(r *rig.Rig) {
		r.Apply().OK()
		expectKubelets(r, rig.Previous)
		r.Apply().Exits(rig.Done, "Nothing to do")
	})
	r.Stage("a new node is the only one to get anything", func(r *rig.Rig) {
		r.Edit(func(f *rig.File) { f.Nodes = append(f.Nodes, r.Spares()[0]) })
		r.Lacks("the run", r.Apply().Exits(rig.Done, "spare1  images  upload").Output(), "cp1  images", "cp1  binaries")
		expectKubelets(r, rig.Previous, rig.Previous)
	})
	r.Stage("a layer that a host has does not travel", func(r *rig.Rig) {
		r.Edit(func(f *rig.File) { f.Addons[0].Images = []string{idle} })
		for _, h := range r.Hosts() {
			defer filter(h, "input", "tcp sport 7451 counter")()
		}
		sent := map[string]int64{}
		for _, e := range r.Apply("--output=json").Exits(rig.Done).Events() {
			sent[e.Node] = max(sent[e.Node], e.Bytes)
		}
		for _, h := range r.Hosts() {
			var fromHosts int64
			_, counter, _ := strings.Cut(h.Run("nft", "list table inet wall"), " bytes ")
			_, err := fmt.Sscan(counter, &fromHosts)
			r.NoError(err)
			if got := sent[h.Name] + fromHosts; got == 0 || got > 16<<10 {
				r.Errorf("%s got %d bytes from the workstation and %d from hosts, and needs only the manifest", h.Name, sent[h.Name], fromHosts)
			}
		}
	})
	r.Stage("an upgrade sends only what is new", func(r *rig.Rig) {
		r.Edit(func(f *rig.File) { f.Kubernetes = rig.Kubernetes })
		r.Apply("--allow=outage").Exits(rig.Done, "spare1  binaries  upload kubelet  (", "etcd 3.5.37 → 3.6.18")
		expectKubelets(r, rig.Kubernetes, rig.Kubernetes)
	})
	r.Stage("images outlast a collection and a restart", func(r *rig.Rig) {
		pinned := func(h rig.Host) (images []string) {
			for line := range strings.Lines(h.ImageLabels()) {
				if !strings.HasPrefix(line, "sha256:") && strings.Contains(line, "io.cri-containerd.pinned=pinned") {
					images = append(images, strings.Fields(line)[0])
				}
			}
			return images
		}
		rig.Equal(r, "how many images the control plane has pinned", len(pinned(cp)), 7+3)
		before, usual := pinned(spare), r.File()
		r.Contains("the worker's pinned images", strings.Join(before, " "), "coredns", "kube-proxy", "pause", idle)
		spare.ImportWorkload()
		r.Edit(func(f *rig.File) {
			f.Node(spare).Components.Kubelet.Config = rig.KubeletConfig{EvictionHard: map[string]string{"imagefs.available": "99.9%"}, ImageMinimumGCAge: "1ms"}
		})
		r.Apply().OK()
		r.Eventually("the kubelet to collect an image that is not pinned", func() error {
			if strings.Contains(spare.Images(), rig.WorkloadImage) {
				return fmt.Errorf("%s is still there", rig.WorkloadImage)
			}
			return nil
		})
		rig.Equal(r, "the pinned images", pinned(spare), before)
		r.Save(usual)
		r.Lacks("the run", r.Apply().Exits(rig.Done).Output(), "upload")

		for _, h := range r.Hosts() {
			h.Stop()
			h.Start()
		}
		kube := r.Kube()
		for _, h := range r.Hosts() {
			r.Eventually("kube-proxy and the add-on to run on "+h.Name, func() error {
				if running := h.Processes(); len(running["kube-proxy"]) != 1 || len(running["workload"]) != 2 {
					return fmt.Errorf("it runs %v", running)
				}
				return nil
			})
		}
		r.Eventually("the cluster to be healthy", func() error { return r.Slipway("status").Err() })
		kube.Run("wait", "--for=condition=Ready", "pods", "--all", "--namespace=kube-system", "--timeout=3m")
	})
}

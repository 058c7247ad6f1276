package component

import (
	"bytes"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	clientv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	proxyv1alpha1 "k8s.io/kube-proxy/config/v1alpha1"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"
	kubeletv1beta1 "k8s.io/kubelet/config/v1beta1"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// decode reads data as upstream's programs do, and fails on a field that they
// do not know.
func decode[T runtime.Object](t *testing.T, data []byte) T {
	t.Helper()
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(corev1.AddToScheme, appsv1.AddToScheme, rbacv1.AddToScheme, clientv1.AddToScheme,
		proxyv1alpha1.AddToScheme, schedulerv1.AddToScheme, kubeletv1beta1.AddToScheme)
	if err := builder.AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	object, _, err := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer().Decode(data, nil, nil)
	typed, ok := object.(T)
	if err != nil || !ok {
		t.Fatalf("got %T, %v from:\n%s", object, err, data)
	}
	return typed
}

var staticPods = []string{Etcd, APIServer, ControllerManager, Scheduler}

func TestUpstreamReadsWhatIsRendered(t *testing.T) {
	eachSite(t, func(t *testing.T, s site) {
		h := s.host("cp1")
		for _, name := range staticPods {
			decode[*corev1.Pod](t, fileAt(t, h, layout.Manifest(name)).Content)
		}
		decode[*kubeletv1beta1.KubeletConfiguration](t, fileAt(t, h, layout.KubeletConfig).Content)
		decode[*schedulerv1.KubeSchedulerConfiguration](t, fileAt(t, h, schedulerConfigPath).Content)
		decode[*clientv1.Config](t, fileAt(t, h, layout.KubeletKubeconfig).Content)
		embedded := map[string]string{}
		for _, addon := range ForAPI(s.api()) {
			for _, object := range addon.Objects {
				if configMap, ok := decode[runtime.Object](t, object.JSON).(*corev1.ConfigMap); ok {
					maps.Copy(embedded, configMap.Data)
				}
			}
		}
		decode[*kubeletv1beta1.KubeletConfiguration](t, []byte(embedded["kubelet"]))
		decode[*proxyv1alpha1.KubeProxyConfiguration](t, []byte(embedded["config.conf"]))
		decode[*clientv1.Config](t, []byte(embedded["kubeconfig.conf"]))
		decode[*clientv1.Config](t, []byte(embedded["kubeconfig"]))
	})
}

func TestPodsCanSeeTheFilesThatTheirFlagsName(t *testing.T) {
	eachSite(t, func(t *testing.T, s site) {
		for _, name := range staticPods {
			container := decode[*corev1.Pod](t, fileAt(t, s.host("cp1"), layout.Manifest(name)).Content).Spec.Containers[0]
			for _, arg := range container.Command {
				_, value, _ := strings.Cut(arg, "=")
				if path.IsAbs(value) && !slices.ContainsFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool {
					return strings.HasPrefix(value+"/", m.MountPath+"/")
				}) {
					t.Errorf("%s has no mount for %s", name, arg)
				}
			}
		}
	})
}

func TestValuesReachAPodUnchanged(t *testing.T) {
	for _, value := range []string{"yes", "1e3", "0755", "null", "~", " padded ", "a: b #c", "$(HOME) $$", "one\n  two\n", `\"<&>`, "naïve 🚀", `,"resources":{}`} {
		h := defaultSite(t).host("cp1")
		h.Node.Components.APIServer.Env = map[string]clusterfile.Value{"VALUE": {Text: value}}
		container := decode[*corev1.Pod](t, fileAt(t, h, layout.Manifest(APIServer)).Content).Spec.Containers[0]
		// The kubelet reads $$ as $.
		if want := strings.ReplaceAll(value, "$", "$$"); container.Env[0].Value != want {
			t.Errorf("got %q, want %q", container.Env[0].Value, want)
		}
	}
}

func TestTheClusterFileCannotNameARenderedPath(t *testing.T) {
	h := defaultSite(t, "components: {kubelet: {env: {A: b}}}").host("cp1")
	for _, c := range ForHost(h) {
		var paths []string
		for _, f := range c.Files {
			paths = append(paths, f.Path)
		}
		for _, b := range c.Binaries {
			paths = append(paths, b.Path)
		}
		for _, cert := range c.Certificates {
			paths = append(paths, cert.Path, strings.Replace(cert.Path, ".crt", ".key", 1))
		}
		for _, name := range paths {
			if !clusterfile.OwnsPath(name) {
				t.Errorf("%s writes %s, and so could a files entry: the two would undo each other", c.Name, name)
			}
		}
	}
}

func TestComponentsFollowTheirNeedsAndShareNoFile(t *testing.T) {
	eachSite(t, func(t *testing.T, s site) {
		for _, node := range []string{"cp1", "w1"} {
			earlier, writer := map[string]Component{}, map[string]string{}
			for _, c := range ForHost(s.host(node)) {
				for _, name := range c.Needs {
					if need, ok := earlier[name]; !ok || c.Staging && !need.Staging {
						t.Errorf("%s on %s needs %s, which comes later or never", c.Name, node, name)
					}
				}
				for _, f := range c.Files {
					if other := writer[f.Path]; other != "" {
						t.Errorf("%s and %s both write %s", other, c.Name, f.Path)
					}
					writer[f.Path] = c.Name
				}
				earlier[c.Name] = c
			}
		}
	})
}

func TestSecretsGoOnlyIntoPrivateFilesMarkedSecret(t *testing.T) {
	s, found := customSite(t), 0
	for _, c := range ForHost(s.host("cp1")) {
		for _, f := range c.Files {
			if bytes.Contains(f.Content, []byte(secretMark)) {
				if found++; !f.Secret || f.Mode != 0o600 {
					t.Errorf("%s holds a secret, with Secret=%v and mode %04o", f.Path, f.Secret, f.Mode)
				}
			}
		}
	}
	if found != 3 {
		t.Errorf("%d files hold a secret, want one for each of the 3 in the cluster file", found)
	}
	if strings.Contains(showAPI(s.api()), secretMark) {
		t.Error("an object of the API holds a secret")
	}
}

// fingerprints has one entry for each process of cp1 and each workload.
func fingerprints(s site) map[string]string {
	all := map[string]string{}
	for _, c := range ForHost(s.host("cp1")) {
		all[c.Name] = c.Goal.Fingerprint
	}
	for _, addon := range ForAPI(s.api()) {
		if addon.Workload != nil {
			all[addon.Name] = addon.Workload.Fingerprint
		}
	}
	return all
}

func wantRestarts(t *testing.T, change string, before, after site, want ...string) {
	t.Helper()
	was, now := fingerprints(before), fingerprints(after)
	maps.DeleteFunc(now, func(name, fingerprint string) bool { return was[name] == fingerprint })
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(maps.Keys(now))); diff != "" {
		t.Errorf("%s restarts the wrong components (-want +got):\n%s", change, diff)
	}
}

func TestASettingRestartsOnlyWhatReadsIt(t *testing.T) {
	base := defaultSite(t)
	for edit, want := range map[string][]string{
		"components: {etcd: {args: {quota-backend-bytes: 1}}}":                       {Etcd},
		"components: {etcd: {image: example.com/etcd:1}}":                            {Etcd},
		"components: {apiServer: {args: {profiling: [true]}}}":                       {APIServer},
		"components: {apiServer: {args: {audit-log-maxage: 30}}}":                    nil,
		"components: {apiServer: {env: {A: b}}}":                                     {APIServer},
		"components: {controllerManager: {mounts: [{name: a, hostPath: /a}]}}":       {ControllerManager},
		"components: {scheduler: {config: {percentageOfNodesToScore: 5}}}":           {Scheduler},
		"components: {scheduler: {files: [{name: a, path: /etc/a, content: text}]}}": {Scheduler},
		"components: {kubelet: {config: {maxPods: 5}}}":                              {Kubelet},
		"components: {kubelet: {args: {v: 2}}}":                                      {Kubelet},
		"components: {kubelet: {env: {A: b}}}":                                       {Kubelet},
		"components: {kubelet: {waitFor: [/dev/a]}}":                                 {Kubelet},
		"components: {kubeProxy: {config: {conntrack: {maxPerCore: 0}}}}":            {KubeProxy},
		"components: {kubeProxy: {args: {v: 2}}}":                                    {KubeProxy},
		"api: {extraNames: [k8s.example.com]}":                                       {APIServer},
		"api: {externalURL: 'https://k8s.example.com'}":                              {APIServer},
		"api: {endpoint: 'lb.example.com:6443'}":                                     {APIServer, KubeProxy},
		"network: {dnsDomain: other.local}":                                          {APIServer, Kubelet, CoreDNS},
		"network: {podCIDRs: [10.32.0.0/16]}":                                        {ControllerManager, PodNetwork, KubeProxy},
		"network: {serviceCIDRs: [10.64.0.0/20]}":                                    {APIServer, ControllerManager, Kubelet},
		"{zone: a, labels: {a: b}, annotations: {a: b}, ssh: {user: ops}}":           nil,
		"taints: [{key: a, effect: NoSchedule}]":                                     nil,
	} {
		wantRestarts(t, edit, base, defaultSite(t, edit), want...)
	}
	withSecret := func(name string) site { return defaultSite(t, "components: {kubelet: {env: {A: {env: "+name+"}}}}") }
	wantRestarts(t, "another secret", withSecret("OLD"), withSecret("NEW"), Kubelet)
	for _, edits := range [][2]string{
		{"files: [{name: a, path: /etc/a, content: one}]", "files: [{name: a, path: /etc/a, content: two}]"},
		{"files: [{name: a, path: /etc/a, content: {env: OLD}}]", "files: [{name: a, path: /etc/a, content: {env: NEW}}]"},
		{"env: {A: old}", "env: {A: new}"},
		{"mounts: [{name: a, hostPath: /a}]", "mounts: [{name: a, hostPath: /a, selinuxLabel: shared}]"},
	} {
		with := func(edit string) site { return defaultSite(t, "components: {apiServer: {"+edit+"}}") }
		wantRestarts(t, edits[1], with(edits[0]), with(edits[1]), APIServer)
	}
}

func TestNewBytesRestartOnlyWhatRunsThem(t *testing.T) {
	base := defaultSite(t)
	runs := []string{Containerd, Kubelet, Etcd, APIServer, ControllerManager, Scheduler, KubeProxy, CoreDNS}
	for i, a := range base.artifacts {
		rebuilt := base
		rebuilt.artifacts = slices.Clone(base.artifacts)
		rebuilt.artifacts[i].Digest = state.Digest([]byte("rebuilt"))
		var want []string
		if slices.Contains(runs, a.Name) {
			want = []string{a.Name}
		} else if a.Name == release.ContainerdShim || a.Name == release.Runc || slices.Contains(release.CNIPlugins(), a.Name) {
			want = []string{Containerd} // so that they pass the gate
		}
		wantRestarts(t, "a rebuilt "+a.Name, base, rebuilt, want...)
	}
}

func TestMembershipRestartsNothing(t *testing.T) {
	base, grown := defaultSite(t), defaultSite(t)
	grown.bootstrap = false
	grown.cluster.Nodes = append(grown.cluster.Nodes, clusterfile.Node{Name: newMember.Name, Address: networking.Addresses{newMember.Address}, Role: clusterfile.ControlPlane})
	wantRestarts(t, "a fourth member", base, grown)
	if manifest := fileAt(t, grown.host("cp1"), layout.Manifest(release.Etcd)).Content; !bytes.Contains(manifest, []byte(PeerURL(newMember.Address))) {
		t.Errorf("the new member is not in etcd's join flags:\n%s", manifest)
	}
}

func TestTheFoundingEtcdManifestMayStay(t *testing.T) {
	manifest := func(bootstrap bool, edits ...string) File {
		s := defaultSite(t, edits...)
		s.bootstrap = bootstrap
		return fileAt(t, s.host("cp1"), layout.Manifest(Etcd))
	}
	founding := manifest(true).Describe()
	if !manifest(false).Matches(founding) {
		t.Error("the end of the bootstrap would rewrite etcd's manifest")
	}
	changed := manifest(false, "components: {etcd: {args: {quota-backend-bytes: 1}}}")
	if changed.Matches(founding) || !bytes.Contains(changed.Content, []byte("--initial-cluster-state=existing")) {
		t.Errorf("a new flag must bring a new manifest that cannot found a cluster:\n%s", changed.Content)
	}
}

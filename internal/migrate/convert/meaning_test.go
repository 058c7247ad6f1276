package convert

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/slipway-k8s/slipway/internal/migrate/convert/input"
)

const (
	kubeOneHead = "apiVersion: kubeone.k8c.io/v1beta2\nkind: KubeOneCluster\nname: a\n"
	kubeOneHost = kubeOneHead + "controlPlane: {hosts: [{privateAddress: 192.0.2.1}]}\n"
	k0sHead     = "apiVersion: k0sctl.k0sproject.io/v1beta1\nkind: Cluster\nspec:\n  hosts:\n  - {role: single, ssh: {address: 192.0.2.1}}\n"
	allVars     = "kube_control_plane: {hosts: {cp1: {ip: 192.0.2.1}}}\nall:\n vars:\n  "
	kubeadmAPI  = sealosHost + "}\n---\nkind: ClusterConfiguration\napiServer:\n  "
	hostKey     = "AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f"
)

// meaning is an input, and what its transcript has. A part that starts with ! must be missing.
type meaning struct {
	text  string
	parts []string
}

func checkMeanings(t *testing.T, cases map[string]meaning) {
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			in := textInput(tc.text)
			in.FolderPath, in.Folder = "old", fstest.MapFS{
				"plain/a.yaml": {Data: []byte("kind: Namespace")}, "templates/a.yaml": {Data: []byte("a: {{ .Config }}")}, "values.yaml": {},
			}
			mustLoad(t, in)
			got := transcript(in)
			for _, part := range tc.parts {
				if text, unwanted := strings.CutPrefix(part, "!"); strings.Contains(got, text) == unwanted {
					t.Errorf("want %q in:\n%s", part, got)
				}
			}
		})
	}
}

func TestNetworksAreCarriedOver(t *testing.T) {
	checkMeanings(t, map[string]meaning{
		"k0s's disabled components": {
			"apiVersion: k0sctl.k0sproject.io/v1beta1\nkind: Cluster\nspec: {hosts: [{role: single, ssh: {address: 192.0.2.1},\n" +
				" installFlags: ['--disable-components=kube-proxy,coredns,kube-scheduler']}]}",
			[]string{"kubeProxy: none", "managed: false", "disables kube-scheduler", "!left:"},
		},
		"no network and no proxy": {
			kubeOneHost + "clusterNetwork: {cni: {external: {}}, kubeProxy: {skipInstallation: true}}",
			[]string{"cni: none\n  kubeProxy: none", "!Canal", "!iptables", "!left:"},
		},
		"a network that replaces the proxy is not replaced": {
			allVars + "{kube_network_plugin: cilium, cilium_kube_proxy_replacement: true, kube_proxy_mode: ipvs}",
			[]string{"cni: none\n  kubeProxy: none", "No pod or Service works until"},
		},
		"the proxy's mode": {allVars + "kube_proxy_mode: iptables", []string{"kubeProxy: iptables", "!ipvs", "It enforces NetworkPolicy"}},
		"KubeOne's dual stack": {
			kubeOneHead + "clusterNetwork: {ipFamily: IPv4+IPv6, podSubnetIPv6: 'fd00:1::/56'}\n" +
				"controlPlane: {hosts: [{privateAddress: 192.0.2.1, ipv6Addresses: ['2001:db8::1']}]}",
			[]string{"podCIDRs: [10.244.0.0/16, 'fd00:1::/56']", "'fd02::/120'", "[192.0.2.1, '2001:db8::1']", "!left:"},
		},
		"kubespray's dual stack": {
			allVars + "{ipv6_stack: true, ip6: '2001:db8::1', kube_network_node_prefix: 25}",
			[]string{"nodeCIDRMaskSizeIPv4: 25", "nodeCIDRMaskSizeIPv6: 120", "[192.0.2.1, '2001:db8::1']", "!left:"},
		},
		"only IPv6": {allVars + "{ipv4_stack: false, ipv6_stack: true, ip6: '2001:db8::1'}", []string{"address: 2001:db8::1", "!10.233"}},
		"dual stack without the addresses": {
			allVars + "enable_dual_stack_networks: true", []string{"!fd85", "The cluster has only IPv4", "IPv6 needs a pod range"},
		},
		"a range that is rounded": {
			allVars + "kube_pods_subnet: 10.41.0.0/12", []string{"podCIDRs: [10.32.0.0/12]", "note: 10.41.0.0/12 does not start at"},
		},
		"kube-vip": {
			allVars + "{kube_vip_enabled: true, kube_vip_controlplane_enabled: true, kube_vip_arp_enabled: true, kube_vip_address: 192.0.2.9}",
			[]string{"virtualIP: 192.0.2.9", "!left:"},
		},
		"kube-vip as the balancer": {
			allVars + "{kube_vip_enabled: true, kube_vip_controlplane_enabled: true, kube_vip_address: '{{ loadbalancer_apiserver.address }}'," +
				" loadbalancer_apiserver: {address: 192.0.2.9, port: 6443}}",
			[]string{"virtualIP: 192.0.2.9", "!endpoint:", "announced with ARP"},
		},
		"kube-vip for Services": {allVars + "{kube_vip_enabled: true, kube_vip_address: 192.0.2.9}", []string{"!virtualIP: ", "an add-on"}},
		"an endpoint that is a node": {
			kubeOneHost + "apiEndpoint: {host: 192.0.2.1, port: 6443}", []string{"externalURL: https://192.0.2.1:6443", "!endpoint: "},
		},
		"an endpoint on loopback": {kubeOneHost + "apiEndpoint: {host: 127.0.0.1}", []string{"!endpoint: ", reasonBalancer}},
		"DNS": {
			allVars + "{upstream_dns_servers: [192.0.2.53], coredns_external_zones: [{zones: [corp.example], nameservers: [192.0.2.54]}]}",
			[]string{"upstreams: [192.0.2.53]", "name: corp.example", "servers: [192.0.2.54]", "!left:"},
		},
		"a cache on each node":           {allVars + "enable_nodelocaldns: true", []string{"nodeCache: true", "!left:"}},
		"no cache on each node":          {allVars + "enable_nodelocaldns: false", []string{"!nodeCache", "!left:"}},
		"no cache before the user's DNS": {allVars + "{enable_nodelocaldns: true, dns_mode: none}", []string{"!nodeCache: true", "enable_nodelocaldns"}},
		"KubeOne's default cache":        {kubeOneHost, []string{"nodeCache: true"}},
		"KubeOne without its cache":      {kubeOneHost + "features: {nodeLocalDNS: {deploy: false}}", []string{"!nodeCache", "!left:"}},
		"RKE's cache": {
			"nodes: [{address: 192.0.2.1, role: [controlplane, etcd]}]\ndns: {nodelocal: {ip_address: 169.254.20.10}}", []string{"nodeCache: true"},
		},
		"the user's own DNS": {allVars + "{dns_mode: manual, manual_dns_server: 192.0.2.53}", []string{"managed: false", "podNameserver: 192.0.2.53"}},
	})
}

func TestHostNamesAreCarriedOver(t *testing.T) {
	const note = "A host name is resolved on this machine"
	checkMeanings(t, map[string]meaning{
		"RKE": {
			"nodes: [{address: CP1.example.test, role: [controlplane, etcd]}, {address: 192.0.2.2, role: [worker]}]",
			[]string{"address: cp1.example.test", "address: 192.0.2.2", "!host:", note},
		},
		"k0sctl": {
			k0sHead + "  - {role: worker, ssh: {address: w1.example.test}}", []string{"address: w1.example.test", "!host:", note},
		},
		"a public name beside a private address": {
			kubeOneHead + "controlPlane: {hosts: [{privateAddress: 192.0.2.1, publicAddress: cp1.example.test}]}",
			[]string{"address: 192.0.2.1", "host: cp1.example.test", "!" + note},
		},
		"the name that Ansible connects to": {
			"kube_control_plane: {hosts: {cp1: {ansible_host: cp1.example.test}}}",
			[]string{"address: cp1.example.test", "!host:", "that of the default route"},
		},
		"an endpoint that is such a node": {
			kubeOneHead + "controlPlane: {hosts: [{privateAddress: cp1.example.test, publicAddress: 192.0.2.1}]}\n" +
				"apiEndpoint: {host: cp1.example.test}",
			[]string{"externalURL: https://cp1.example.test:6443", "!endpoint:"},
		},
	})
}

func TestRKEsSnapshotsAreCarriedOver(t *testing.T) {
	const head = "nodes: [{address: 192.0.2.1, role: [controlplane, etcd]}]\nservices: {etcd: {backup_config: "
	checkMeanings(t, map[string]meaning{
		"a schedule":   {head + "{enabled: true, interval_hours: 6, retention: 8}}}", []string{"every: 6h", "keep: 8", "!left:"}},
		"switched off": {head + "{enabled: false}}}", []string{"although RKE's were switched off", "!enabled: false\n"}},
		"a bucket":     {head + "{s3backupconfig: {bucket_name: a}}}}", []string{"see backup"}},
	})
}

func TestOtherKeysAreCarriedOver(t *testing.T) {
	const (
		provider = allVars + "{kube_oidc_auth: true, kube_oidc_url: 'https://id.example', kube_oidc_client_id: a"
		chart    = kubeOneHost + "helmReleases: [{chart: web, repoURL: 'https://charts.example', "
	)
	checkMeanings(t, map[string]meaning{
		"OIDC keeps the users' names": {
			provider + ", kube_oidc_groups_claim: g}", []string{"usernamePrefix: https://id.example#", `groupsPrefix: ""`, "!left:"},
		},
		"OIDC by email":       {provider + ", kube_oidc_username_claim: email}", []string{`usernamePrefix: ""`}},
		"OIDC without its CA": {provider + ", kube_oidc_ca_file: /ca.pem}", []string{"issuerURL:", "once security.oidc.caCert has it"}},
		"OIDC that is off":    {strings.Replace(provider, "true", "false", 1) + "}", []string{"!issuerURL"}},
		"KubeOne's OIDC": {
			kubeOneHost + "features: {openidConnect: {enable: true, config: {issuerUrl: 'https://id.example', requiredClaim: team=a}}}",
			[]string{"clientID: kubernetes", "groupsClaim: groups", "team: a", "!left:"},
		},
		"data folders and swap": {
			allVars + "{etcd_data_dir: /srv/etcd, containerd_storage_dir: /srv/images, kubelet_fail_swap_on: false}",
			[]string{"etcd: /srv/etcd", "containerd: /srv/images", "failSwapOn: false", "!left:"},
		},
		"a data folder that is refused": {allVars + "etcd_data_dir: relative", []string{"!paths:", "left: in:4: all.vars.etcd_data_dir"}},
		"kubespray's mirrors": {
			allVars + "{kube_image_repo: hub.example/k8s, https_proxy: 'http://proxy.example:3128', no_proxy: 'a.example,.b.example'," +
				" containerd_registries_mirrors: [{prefix: images.example, mirrors: [{host: 'https://hub.example'}]}]}",
			[]string{"imageRepository: hub.example/k8s", "url: http://proxy.example:3128", "[a.example, .b.example]", "name: images.example", "!left:"},
		},
		"a proxy with a login": {kubeOneHost + "proxy: {https: 'http://a:s3cr3t@proxy.example'}", []string{"!s3cr3t", "The proxy was left out"}},
		"KubeOne's mirrors": {
			kubeOneHost + "containerRuntime: {containerd: {registries: {'*': {mirrors: [hub.example]}}}}",
			[]string{"name: _default", "https://hub.example", "!left:"},
		},
		"a host's key": {
			kubeOneHead + "controlPlane: {hosts: [{privateAddress: 192.0.2.1, sshHostPublicKey: " + hostKey + "}]}",
			[]string{"ssh-ed25519 " + hostKey, "!left:"},
		},
		"the first host of the group bastion": {
			iniHead + "\n[bastion]\ndoor ansible_host=192.0.2.9 ansible_user=hop", []string{"{host: 192.0.2.9, user: hop}", "!left:"},
		},
		"v1beta1":                   {strings.Replace(kubeOneHost, "k8c.io/v1beta2", "io/v1beta1", 1), []string{"address: 192.0.2.1", "!left:"}},
		"a folder of manifests":     {kubeOneHost + "addons: {enable: true, path: ./plain}", []string{"{name: plain, manifests: old/plain}", "!left:"}},
		"a folder of templates":     {kubeOneHost + "addons: {enable: true, path: templates}", []string{"!manifests: ", "render them"}},
		"a folder that is gone":     {kubeOneHost + "addons: {enable: true, path: gone}", []string{"!manifests: ", "under addons"}},
		"a chart's values":          {chart + "version: 1.0.0, values: [{inline: {a: 1, b: 1}}, {inline: {b: 2}}]}]", []string{"a: 1", "b: 2", "!left:"}},
		"a chart's file":            {chart + "version: 1.0.0, values: [{valuesFile: values.yaml}]}]", []string{"values: old/values.yaml", "!left:"}},
		"a chart of any version":    {chart + "}]", []string{"!addons:", "needs an exact version", "helmReleases[0] was left out"}},
		"a secret among variables":  {chart + "version: 1.0.0, values: [{inline: {env: [{name: DB_PASSWORD, value: s3cr3t}]}}]}]", []string{"!s3cr3t"}},
		"a secret of a chart's own": {chart + "version: 1.0.0, values: [{inline: {masterKey: s3cr3t}}]}]", []string{"!s3cr3t", "secretValues"}},
		"a host that k0sctl resets": {
			k0sHead + "  - {role: worker, reset: true, ssh: {address: 192.0.2.2}}", []string{"!address: 192.0.2.2", "takes this host out"},
		},
		"a switch in another spelling": {
			ckeHead + "options: {kube-api: {audit_log_enabled: Yes, audit_log_policy: 'rules: [{level: None}]'}}", []string{"{level: None}", "!left:"},
		},
		"k0sctl's variables": {k0sHead + "  - {role: worker, ssh: {address: 192.0.2.2, keyPath: '${KEY}'}}", []string{"!KEY", "placeholder"}},
	})
}

func TestWhatCannotStartIsLeftOut(t *testing.T) {
	const mounted = "\n  extraVolumes: [{name: a, hostPath: /srv/a, mountPath: /a}]"
	checkMeanings(t, map[string]meaning{
		"a file of the other tool's": {
			kubeadmAPI + "extraArgs: {audit-policy-file: /etc/kubernetes/audit-policy.yml}",
			[]string{"!audit-policy-file: /", "would not find on a new host", "Slipway's own policy applies"},
		},
		"a file that no mount shows": {kubeadmAPI + "extraArgs: {oidc-ca-file: /b/ca.pem}" + mounted, []string{"!/b/ca.pem", "was left out"}},
		"a file of the user's":       {kubeadmAPI + "extraArgs: {oidc-ca-file: /a/ca.pem}" + mounted, []string{"/a/ca.pem", "Each host must have it"}},
		"a mode without its file": {
			kubeadmAPI + "extraArgs: {authorization-mode: 'Node,Webhook,RBAC', authorization-webhook-config-file: /etc/kubernetes/hook}",
			[]string{"authorization-mode: Node,RBAC", "Webhook was taken out"},
		},
		"removed plugins and APIs": {
			kubeadmAPI + "extraArgs: {enable-admission-plugins: 'Initializers,AlwaysPullImages', runtime-config: 'batch/v2alpha1=true,api/beta=true'}",
			[]string{"enable-admission-plugins: AlwaysPullImages", "runtime-config: api/beta=true", "left out: Initializers, batch/v2alpha1"},
		},
		"a removed flag of etcd": {ckeHead + "options: {etcd: {extra_args: [--enable-v2=true]}}", []string{"!enable-v2: ", "left out: --enable-v2"}},
		"a removed gate in a flag": {
			ckeHead + "options: {kube-api: {extra_args: ['--feature-gates=TTLAfterFinished=true,WatchList=true', --v=2]}}",
			[]string{"feature-gates: WatchList=true", "were left out: TTLAfterFinished.", "than v1.34.3: --v, WatchList."},
		},
		"a removed gate in a configuration": {
			allVars + "kube_feature_gates: [EphemeralContainers=true]", []string{"!Containers=", "!Containers: ", "no longer has EphemeralContainers"},
		},
		"a built-in cloud provider": {allVars + "kubelet_custom_flags: [--cloud-provider=aws]", []string{"!args:", "built-in cloud providers"}},
		"a relative path":           {kubeadmAPI + "extraArgs: {oidc-ca-file: ca.pem, runtime-config: a=true}", []string{"!ca.pem", "runtime-config: a=true"}},
		"a removed flag":            {allVars + "kubelet_custom_flags: [--network-plugin=cni]", []string{"!args:", "no longer has --network-plugin"}},
		"flags of the same version": {allVars + "{kube_version: 1.34.1, kubelet_custom_flags: [--v=2]}", []string{`v: "2"`, "!another Kubernetes"}},
	})
}

func TestAnInventorysFolder(t *testing.T) {
	files := fstest.MapFS{
		"a.ini":              {Data: []byte("[kube_node]\nw1 ip=192.0.2.2")},
		"b.yml":              {Data: []byte("kube_control_plane: {hosts: {cp1: {ip: 192.0.2.1}}}")},
		"notes.md":           {Data: []byte("[kube_node]\nw2")},
		"extra.yml":          {Data: []byte("ansible_user: other")},
		"group_vars/all.yml": {Data: []byte("ansible_user: ops")},
	}
	in := textInput("")
	in.File, in.Folder = input.WholeFolder, files
	if c := mustLoad(t, in); len(c.Nodes) != 2 || c.Nodes[0].SSH.User != "ops" {
		t.Error(transcript(in))
	}
	if got := transcript(in); !strings.Contains(got, "left: extra.yml: it is no inventory") || !strings.Contains(got, "a.ini and b.yml together") {
		t.Error(got)
	}
	delete(files, "b.yml")
	if got := transcript(in); !strings.Contains(got, "no file in this folder is an inventory") {
		t.Error(got)
	}
}

func TestTheReportLeadsWithWhatMatters(t *testing.T) {
	text := allVars + "bin_dir: /opt/bin\n  novelty: 1\n  metallb_enabled: false\n  metallb_port: 7472\n  argocd_enabled: true\n" +
		"  dashboard_enabled: true\n"
	for i := range 3 {
		text += fmt.Sprintf("  calico_%d: a\n", i)
	}
	r := mustConvert(t, textInput(text))
	r.Notes = r.Notes[:1]
	want := "Check these first (1):\n  " + r.Notes[0] + `

Not carried over (2):
  in:8: all.vars.argocd_enabled, dashboard_enabled: list its chart or manifests under addons

Not carried over, and unknown to import (1):
  in: all.vars.novelty

Empty, switched off, or only about kubespray itself (6):
  --verbose lists them.

`
	if got := r.Report(false); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	for _, f := range r.NotCarried {
		if !strings.Contains(r.Report(true), f.String()+"\n") {
			t.Errorf("the whole report lacks %s", f)
		}
	}
}

func TestANodeCacheIsLeftOutWhereKubernetesIsTooOld(t *testing.T) {
	in := textInput(kubeOneHost + "features: {nodeLocalDNS: {deploy: true}}")
	in.Kubernetes.Minor = 33
	mustLoad(t, in)
	if got := transcript(in); strings.Contains(got, "nodeCache: true") || !strings.Contains(got, "needs Kubernetes 1.34 or later") {
		t.Errorf("got:\n%s", got)
	}
}

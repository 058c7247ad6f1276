package local

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/test/clitest"
)

func saveInventory(t *testing.T) (dir string) {
	dir = t.TempDir()
	t.Chdir(dir)
	t.Setenv(clusterfile.EnvSSHIdentity, "")
	clitest.SaveFile(t, "old/hosts", "[kube_control_plane]\ncp1 ip=192.0.2.11 ansible_password=hunter2 ansible_private_key_file=key\n")
	clitest.SaveFile(t, "old/group_vars/all.yml", "kube_pods_subnet: 172.20.0.0/16\nhelm_enabled: true\n")
	return dir
}

func TestImportWritesAFileThatLoads(t *testing.T) {
	dir := saveInventory(t)
	clitest.SaveFile(t, "new/keep", "")
	code, stdout, stderr := runMain(t, "import old/hosts --name prod --kubernetes 1.34.3 -f new/cluster.yaml")
	for _, want := range []string{
		"  old/hosts:2: kube_control_plane.hosts.cp1.ansible_password: it may be a secret",
		"  old/group_vars/all.yml:2: helm_enabled: Slipway installs the charts",
		"then run: slipway plan -f new/cluster.yaml\n",
	} {
		if code != 0 || !strings.Contains(stdout, want) || strings.Contains(stdout+stderr, "hunter2") {
			t.Errorf("want exit 0 and %q, got %d\nstdout: %s\nstderr: %s", want, code, stdout, stderr)
		}
	}
	c, err := command.LoadCluster(t.Context(), "new/cluster.yaml", clusterfile.ForAll)
	if err != nil {
		t.Fatal(err)
	}
	if c.Name != "prod" || c.Network.PodCIDRs[0].String() != "172.20.0.0/16" || c.Nodes[0].SSH.IdentityFile != filepath.Join(dir, "key") {
		t.Errorf("got %+v", c)
	}
}

func TestImportReadsAFolderAndListsEveryFieldOnRequest(t *testing.T) {
	saveInventory(t)
	clitest.SaveFile(t, "old/host_vars/cp1.yml", "bin_dir: /opt/bin\n")
	for flag, listed := range map[string]bool{"": false, "--verbose": true} {
		code, stdout, stderr := runMain(t, "import old --kubernetes 1.34.3 -f - "+flag)
		if code != 0 || !strings.Contains(stdout, "172.20.0.0/16") || strings.Contains(stderr, "old/host_vars/cp1.yml:1: bin_dir") != listed {
			t.Errorf("%q: exit %d\nstdout: %s\nstderr: %s", flag, code, stdout, stderr)
		}
	}
}

func TestImportNamesAddonsFromTheNewFile(t *testing.T) {
	dir := saveInventory(t)
	clitest.SaveFile(t, "old/cluster.yml", "nodes: [{address: 192.0.2.11, role: [controlplane, etcd]}]\naddons_include: [quota.yaml]\n")
	clitest.SaveFile(t, "old/quota.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: a}}\n")
	clitest.SaveFile(t, "new/keep", "")
	_, stdout, stderr := runMain(t, "import old/cluster.yml --kubernetes 1.34.3 -f new/cluster.yaml")
	c, err := command.LoadCluster(t.Context(), "new/cluster.yaml", clusterfile.ForAll)
	if err != nil || len(c.Addons) != 1 || c.Addons[0].Local() != filepath.Join(dir, "old/quota.yaml") {
		t.Errorf("got %+v, %v\nstdout: %s\nstderr: %s", c, err, stdout, stderr)
	}
}

func TestImportLeavesTerraformsHostsWhereTheyAre(t *testing.T) {
	saveInventory(t)
	clitest.SaveFile(t, "old/kubeone.yaml", "apiVersion: kubeone.k8c.io/v1beta2\nkind: KubeOneCluster\nversions: {kubernetes: 1.34.3}\n"+
		"kubeletConfig: {maxPods: 70}\ncontrolPlaneComponents: {scheduler: {flags: {v: 3}}}\n")
	clitest.SaveFile(t, "infra/out.json", `{"kubeone_api": {"value": {"endpoint": "192.0.2.9"}}, "login": {"value": "hunter2"},
		"kubeone_hosts": {"value": {"control_plane": {"cluster_name": "quay", "private_address": ["192.0.2.1", "192.0.2.2"], "ssh_user": "ops"}}},
		"kubeone_static_workers": {"value": {"a": {"public_address": ["192.0.2.3"]}}}, "kubeone_workers": {"value": {"b": {"replicas": 1}}}}`)
	clitest.SaveFile(t, "new/keep", "")
	_, stdout, stderr := runMain(t, "import old/kubeone.yaml --tfjson infra/out.json -f new/cluster.yaml")
	c, err := command.LoadCluster(t.Context(), "new/cluster.yaml", clusterfile.ForAll)
	if err != nil {
		t.Fatalf("%v\nstdout: %s\nstderr: %s", err, stdout, stderr)
	}
	var nodes []string
	for _, n := range c.Nodes {
		nodes = append(nodes, fmt.Sprint(n.IP(), " ", n.SSH.User, " ", strings.Contains(string(n.Components.Kubelet.Config), `"maxPods":70`)))
	}
	want := []string{"192.0.2.1 ops true", "192.0.2.2 ops true", "192.0.2.3 root true"}
	if !c.HasSource() || c.Name != "quay" || c.API.Endpoint != "192.0.2.9:6443" || !slices.Equal(nodes, want) {
		t.Errorf("got %s at %s with %q", c.Name, c.API.Endpoint, nodes)
	}
	if !strings.Contains(stdout, "infra/out.json:3: kubeone_workers.value.b.replicas: Slipway creates no") || strings.Contains(stdout, "hunter2") {
		t.Error(stdout)
	}
}

func TestImportReportsAsJSON(t *testing.T) {
	saveInventory(t)
	code, stdout, _ := runMain(t, "import old/hosts --kubernetes 1.34.3 --pod-cidr 10.42.0.0/16 -f other.yaml -o json")
	var got struct {
		File, Format string
		NotCarried   []struct{ Path string }
	}
	if err := json.Unmarshal([]byte(stdout), &got); err != nil || code != 0 || got.File != "other.yaml" ||
		got.Format != "kubespray" || len(got.NotCarried) != 3 {
		t.Errorf("exit %d, %v: %s", code, err, stdout)
	}
}

func TestImportNeverOverwrites(t *testing.T) {
	saveInventory(t)
	clitest.SaveFile(t, "cluster.yaml", "mine")
	_, err := runAlone(NewImportCommand(), "old/hosts", "--kubernetes", "1.34.3")
	clitest.WantUsageError(t, err, "cluster.yaml exists")

	code, stdout, stderr := runMain(t, "import old/hosts --kubernetes v1.34.3 -f -")
	if _, err := clusterfile.Parse([]byte(stdout)); code != 0 || err != nil || !strings.Contains(stderr, "Not carried over (2):") {
		t.Errorf("exit %d, %v\nstdout: %s\nstderr: %s", code, err, stdout, stderr)
	}
	if data, err := os.ReadFile("cluster.yaml"); string(data) != "mine" {
		t.Errorf("cluster.yaml holds %q, %v", data, err)
	}
}

func TestImportWritesNothingFromBadInput(t *testing.T) {
	saveInventory(t)
	clitest.SaveFile(t, "old/host_vars/cp1.yml", "a: b\n\tc: d\n")
	clitest.SaveFile(t, "bare", "[kube_control_plane]\n192.0.2.11\n")
	for line, want := range map[string]string{
		"import bare": "give one with --kubernetes",
		"import bare --kubernetes 1.34.3 --name A_":                "--name: ",
		"import bare --kubernetes 1.34.3 --pod-cidr 10":            "each take one range",
		"import bare --kubernetes 1.34.3 --pod-cidr 10.233.0.0/16": "overlaps",
		"import":                           "accepts 1 arg",
		"import bare --tfjson bare":        "--tfjson is only for KubeOne",
		"import bare --tfjson gone":        "--tfjson: ",
		"import gone":                      "no such file",
		"import old/group_vars":            "no file in this folder is an inventory",
		"import old/hosts --kubernetes 34": "--kubernetes",
		"import old/group_vars/all.yml":    "old/group_vars/all.yml: this is no KubeOne",
		"import old/hosts":                 "old/host_vars/cp1.yml:2: not valid YAML",
	} {
		if code, stdout, stderr := runMain(t, line); code != 3 || stdout != "" || !strings.Contains(stderr, want) {
			t.Errorf("slipway %s: want exit 3 and %q, got %d\nstdout: %s\nstderr: %s", line, want, code, stdout, stderr)
		}
	}
	if _, err := os.Stat("cluster.yaml"); err == nil {
		t.Error("cluster.yaml was written")
	}
}

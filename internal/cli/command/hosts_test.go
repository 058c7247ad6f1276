package command_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/test/clitest"
)

const header = "apiVersion: slipway/v1\nkind: Cluster\nname: prod\nkubernetes: v1.34.3\n"

// loadFile saves the header and text as prod/cluster.yaml, and loads that.
func loadFile(t *testing.T, text string) (*clusterfile.Cluster, error) {
	clitest.SaveFile(t, "prod/cluster.yaml", header+text)
	return command.LoadCluster(t.Context(), "prod/cluster.yaml", clusterfile.ForAll)
}

func mustLoad(t *testing.T, text string) *clusterfile.Cluster {
	t.Helper()
	c, err := loadFile(t, text)
	if err != nil {
		t.Fatalf("%s\n%v", text, err)
	}
	return c
}

func TestPathsStartAtTheRealFolderOfALinkedOne(t *testing.T) {
	t.Chdir(t.TempDir())
	clitest.SaveFile(t, "real/prod/cluster.yaml", header+"extends: ../base.yaml")
	clitest.SaveFile(t, "real/base.yaml", "nodes: [{address: 192.0.2.1, role: control-plane}]")
	clitest.SaveFile(t, "base.yaml", "nodes: [{address: 192.0.2.99, role: control-plane}]")
	if err := os.Symlink("real/prod", "link"); err != nil {
		t.Fatal(err)
	}
	t.Chdir("link")
	for _, path := range []string{"cluster.yaml", "../prod/cluster.yaml", "../../link/cluster.yaml"} {
		c, err := command.LoadFile(t.Context(), path, clusterfile.ForAll)
		if err != nil || c.Nodes[0].IP().String() != "192.0.2.1" {
			t.Errorf("%s: got %v and %v", path, c, err)
		}
	}
}

// wantNodes checks that a file gives the applied spec and the logins of one that lists its nodes.
func wantNodes(t *testing.T, text, listed string) {
	t.Helper()
	describe := func(c *clusterfile.Cluster) string {
		record, err := c.Record()
		if err != nil {
			t.Fatal(err)
		}
		lines := []string{string(record)}
		for _, n := range c.Nodes {
			lines = append(lines, fmt.Sprint(n.Address, n.SSH))
		}
		slices.Sort(lines)
		return strings.Join(lines, "\n")
	}
	if got, want := describe(mustLoad(t, text)), describe(mustLoad(t, listed)); got != want {
		t.Errorf("%s\ngot  %s\nwant %s", text, got, want)
	}
}

const (
	cp1 = `{"name": "cp1", "address": "192.0.2.1", "role": "control-plane", "zone": "a", "labels": {"disk": "ssd"}}`
	w1  = `{"name": "w1", "address": "192.0.2.2", "role": "worker", "ssh": {"host": "198.51.100.2"}}`
	// bothNodes is what most sources of these tests stand for.
	bothNodes = "[" + cp1 + ", " + w1 + "]"
)

func TestHostsFromACommand(t *testing.T) {
	t.Chdir(t.TempDir())
	clitest.SaveFile(t, "base.yaml", "nodesFrom: {command: [./hosts]}")
	clitest.SaveFile(t, "hosts", "#!/bin/sh\necho working >&2\ncat \"$SLIPWAY_CLUSTER.out\"")
	if err := os.Chmod("hosts", 0o700); err != nil {
		t.Fatal(err)
	}
	for _, printed := range []string{
		bothNodes,
		"\ufeffnodes:\r\n- " + w1 + "\r\n- " + cp1,
		`{"slipway_nodes": {"value": ` + bothNodes + `}}`,
		"nodes: {cp1: " + strings.Replace(cp1, `"name": "cp1",`, "", 1) + ", other: " + w1 + "}",
	} {
		clitest.SaveFile(t, "prod/prod.out", printed)
		wantNodes(t, "extends: ../base.yaml\nnodes: []", "nodes: "+bothNodes)
	}
}

func TestTheFileAddsToASourcesHosts(t *testing.T) {
	t.Chdir(t.TempDir())
	clitest.SaveFile(t, "prod/hosts", bothNodes)
	const own = "{address: 192.0.2.3, role: worker}"
	wantNodes(t, "nodesFrom: {command: cat hosts}\nnodes: [{name: w1, maintenance: true}, "+own+"]",
		"nodes: ["+cp1+", "+strings.Replace(w1, "{", "{maintenance: true, ", 1)+", "+own+"]")
}

// kubeOneNodes are the hosts that the outputs in KubeOne's shape stand for, if they are in the folder infra.
const kubeOneNodes = `ssh: {user: ops}
nodes:
- name: cp1
  address: 192.0.2.1
  role: control-plane
  taints: [node-role.kubernetes.io/control-plane-]
  ssh: {host: 198.51.100.1, user: ubuntu, port: 2222, identityFile: ../infra/id}
- {address: 192.0.2.2, role: worker, labels: {pool: a}, ssh: {jump: {host: 198.51.100.9, user: hop}}}
- {address: 192.0.2.3, role: worker, labels: {pool: a}, ssh: {jump: {host: 198.51.100.9, user: hop}}}
`

func TestHostsInKubeOnesShape(t *testing.T) {
	t.Chdir(t.TempDir())
	clitest.SaveFile(t, "infra/out.json", `{
"kubeone_hosts": {"value": {"control_plane": {
  "cluster_name": "other", "hostnames": ["CP1"], "private_address": ["192.0.2.1"], "public_address": ["198.51.100.1"],
  "ssh_user": "ubuntu", "ssh_port": 2222, "ssh_private_key_file": "id", "bastion": "", "untaint": true}}},
"kubeone_static_workers": {"value": {"a": {
  "private_address": ["192.0.2.2", "192.0.2.3"], "public_address": ["", null], "ssh_user": "", "ssh_port": 0,
  "bastion": "198.51.100.9", "bastion_user": "hop", "labels": {"pool": "a"}}}}}`)
	wantNodes(t, "ssh: {user: ops}\nnodesFrom: {terraform: ../infra/out.json}", kubeOneNodes)
}

func TestHostsFromAnInventory(t *testing.T) {
	t.Chdir(t.TempDir())
	clitest.SaveFile(t, "inv/group_vars/k8s_cluster.yml", "ansible_user: '{{ admin }}'\nadmin: ops\nansible_password: !vault x\nslipway_zone: a")
	clitest.SaveFile(t, "inv/group_vars/all/vault.yml", "$ANSIBLE_VAULT;1.1;AES256\n00")
	clitest.SaveFile(t, "inv/group_vars/all/none.yml", "# nothing yet")
	clitest.SaveFile(t, "inv/host_vars/CP1.yml", "slipway_zone: b\nansible_ssh_private_key_file: id")
	for _, inventory := range []string{`
db ansible_host=192.0.2.9
spare ip=192.0.2.4 slipway_role=worker slipway_groups="['gpu']"
[kube_control_plane]
CP1:2222 ansible_host=198.51.100.1 ip=192.0.2.1
[kube_node]
CP1
192.0.2.[2:3] node_labels="{'disk': 'ssd'}" ansible_port=23
`, `
ungrouped: {hosts: {db: , spare: {ip: 192.0.2.4, slipway_role: worker, slipway_groups: [gpu]}}}
kube-master: {hosts: {CP1: {ansible_host: 198.51.100.1, ansible_port: 2222, ip: 192.0.2.1}}}
kube-node: {hosts: {CP1: , 192.0.2.2: &w {node_labels: {disk: ssd}, ansible_port: 23}, 192.0.2.3: {<<: *w}}}
`} {
		clitest.SaveFile(t, "inv/hosts", inventory)
		wantNodes(t, "groups: {gpu: {zone: g}}\nnodesFrom: {ansible: ../inv/hosts}", `groups: {gpu: {zone: g}}
nodes:
- name: cp1
  address: 192.0.2.1
  role: control-plane
  zone: b
  taints: [node-role.kubernetes.io/control-plane-]
  ssh: {host: 198.51.100.1, port: 2222, user: ops, identityFile: ../inv/id}
- {address: 192.0.2.2, role: worker, zone: a, labels: {disk: ssd}, ssh: {user: ops, port: 23}}
- {address: 192.0.2.3, role: worker, zone: a, labels: {disk: ssd}, ssh: {user: ops, port: 23}}
- {name: spare, address: 192.0.2.4, role: worker, groups: [gpu], ssh: {host: spare}}
`)
	}
}

func TestAnInventoryWithoutSections(t *testing.T) {
	t.Chdir(t.TempDir())
	clitest.SaveFile(t, "prod/hosts", "192.0.2.1 slipway_role=control-plane\n192.0.2.2 slipway_role=worker\n")
	wantNodes(t, "nodesFrom: {ansible: hosts}", "nodes: [{address: 192.0.2.1, role: control-plane}, {address: 192.0.2.2, role: worker}]")
}

func TestASourceThatFailsOrIsEmptyStopsTheCommand(t *testing.T) {
	t.Chdir(t.TempDir())
	clitest.SaveFile(t, "prod/host_vars/odd", "\nslipway_zone: 'a b'")
	const printed, outputs, inventory = "{command: cat in}", "{tofu: in}", "{ansible: in}"
	for _, c := range []struct{ source, content, want string }{
		{"{command: [sh, -c, 'cat in; echo denied >&2; exit 7']}", bothNodes, "5:13: nodesFrom.command: sh failed: exit status 7\n  denied"},
		{"{command: ./lacking}", "", "./lacking failed"},
		{"{command: [yes]}", "", "yes printed more than 8 MiB"},
		{"{}", "", "exactly one of"},
		{"{command: ' '}", "", "exactly one of"},
		{"{tofu: in, ansible: in}", "", "exactly one of"},
		{"{terrafrom: in}", "", `did you mean "terraform"?`},
		{"{tofu: lacking}", "", "lacking: no such file"},
		{printed, "", "the output of cat:1:1: it is empty"},
		{printed, "[]", "nodesFrom.command: the source lists no host"},
		{printed, "nodes:", "the source lists no host"},
		{printed, "sesame", "must be a list of nodes"},
		{printed, "[sesame]", "must be a node"},
		{printed, "- {address: 192.0.2.1}", "the output of cat:1:3: nodes[0].role: is required"},
		{printed, "[" + cp1 + "]", "cluster.yaml:6:52: nodes[2]: nodesFrom has no such host"},
		{printed, "[{components: {}}]", "a source of hosts may give only name"},
		{printed, "[{ssh: {password: {file: in}}}]", "a source of hosts may give only host"},
		{printed, "[{ssh: {jump: [{host: a, password: {file: in}}]}}]", "a source of hosts may give only host"},
		{outputs, `{}`, "prod/in:1:1: there is no output slipway_nodes"},
		{outputs, `{"password": {"value": "sesame"}}`, "there is no output slipway_nodes"},
		{outputs, `{"slipway_nodes": {"value": []}}`, "the source lists no host"},
		{outputs, `{"kubeone_hosts": {"value": {"control_plane": {"hostnames": ["a", "b"], "public_address": ["::1"]}}}}`, "has 1 items"},
		{outputs, `{"kubeone_hosts": {"value": {"control_plane": {"public_address": [""]}}}}`, "host 1 has neither"},
		{inventory, "[kube_node]\ra\r", "prod/in:1:1: lines end in a lone CR"},
		{inventory, "[web]\na", "no host is in the group"},
		{inventory, "$ANSIBLE_VAULT;1.1;AES256\n00", "encrypted"},
		{inventory, "[kube_node]\na sesame", "prod/in:2:1: a host's name is followed only by"},
		{inventory, "[kube_node]\nw1 ip=192.0.2", "prod/in:2:1: nodes[0].address: "},
		{inventory, "[kube_node]\na ip='{{ b }}' b='{{ ip }}'", "prod/in:2:1: ip is a template"},
		{inventory, "[kube_node]\nodd ip=192.0.2.2", "prod/host_vars/odd:2:15: nodes[0].zone: "},
		{inventory, "kube_node: {hosts: {a: {ip: !vault sesame}}}", "YAML tags are not supported"},
	} {
		clitest.SaveFile(t, "prod/in", c.content)
		// The file's own node would make a valid cluster by itself.
		_, err := loadFile(t, "nodesFrom: "+c.source+"\nnodes: [{address: 192.0.2.8, role: control-plane}, {name: w1, zone: z}]")
		clitest.WantUsageError(t, err, c.want)
		if strings.Contains(fmt.Sprint(err), "sesame") {
			t.Errorf("the error quotes the source: %v", err)
		}
	}
}

func TestASourceIsReadEachTimeAndASavedPlanPinsIt(t *testing.T) {
	t.Chdir(t.TempDir())
	const file = "nodesFrom: {command: cat hosts}"
	clitest.SaveFile(t, "prod/hosts", bothNodes)
	saved := plan.Save(plan.Goal{Cluster: mustLoad(t, file)}, "", plan.SavedFlags{}, nil)
	for hosts, same := range map[string]bool{
		"[" + w1 + ", " + cp1 + "]": true,
		"[" + cp1 + "]":             false,
		strings.Replace(bothNodes, "198.51.100.2", "198.51.100.3", 1): false,
	} {
		clitest.SaveFile(t, "prod/hosts", hosts)
		err := saved.Check(plan.Goal{Cluster: mustLoad(t, file)}, "", nil)
		refused := errors.Is(err, plan.ErrRefused) && strings.Contains(err.Error(), "hosts from nodesFrom have changed")
		if same && err != nil || !same && !refused {
			t.Errorf("%s: got %v", hosts, err)
		}
		// The planner cannot tell a host that has left the source from one that was deleted from the file.
		wantNodes(t, file, "nodes: "+hosts)
	}
}

package convert

import (
	"bytes"
	"fmt"

	"github.com/slipway-k8s/slipway/internal/migrate/convert/input"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// Terraform is a file with what "terraform output -json" has printed for KubeOne.
type Terraform struct {
	// File leads to it from Input.Folder, and Path from the new file.
	File, Path string
	Data       []byte
}

// sourceKeys are those of a group of hosts that nodesFrom reads.
var sourceKeys = []string{
	"private_address", "public_address", "hostnames", "labels", "untaint", "ssh_user", "ssh_port", "ssh_private_key_file",
	"bastion", "bastion_user", "bastion_port", "bastion_private_key_file",
}

// readTerraform returns Terraform's outputs, or nil if the input has none.
func (c *conversion) readTerraform() (*input.Value, error) {
	if c.in.Terraform == nil {
		return nil, nil
	}
	documents, err := input.ReadDocuments(c.in.Terraform.File, c.in.Terraform.Data)
	if err != nil {
		return nil, err
	}
	outputs := input.First(documents...)
	if outputs.Get("kubeone_hosts", "value") == nil {
		const reason = `there is no output kubeone_hosts; take all of "terraform output -json"`
		return nil, input.Errors{{File: c.in.Terraform.File, Reason: reason}}
	}
	c.roots = append(c.roots, outputs)
	outputs.Dismiss("it says nothing about the cluster")
	for name, reason := range map[string]string{
		"kubeone_api":            "the manifest's apiEndpoint counts",
		"kubeone_hosts":          "nodesFrom does not read it",
		"kubeone_static_workers": "nodesFrom does not read it",
		"kubeone_workers":        reasonMachines,
		"proxy":                  "see httpProxy",
	} {
		outputs.Get(name, "value").Explain(reason)
	}
	return outputs, nil
}

// terraformHosts adds the hosts that nodesFrom will find, so that the cluster is checked with them. They get no
// setting of their own, and so all that the manifest gives them goes to the top level of the new file.
func (c *conversion) terraformHosts(outputs, manifest *input.Value) {
	c.terraformGroup(clusterfile.ControlPlane, outputs.Get("kubeone_hosts", "value", "control_plane"))
	for _, group := range outputs.Get("kubeone_static_workers", "value").Keys() {
		c.terraformGroup(clusterfile.Worker, group)
	}
	manifest.Get("controlPlane", "hosts").Explain("Terraform's hosts replace it")
	manifest.Get("staticWorkers").Explain("the hosts are Terraform's; add this one under nodes")
	c.notef("nodesFrom reads the hosts from the saved output on each run. To follow Terraform's changes, name its folder there.")
	if !c.has(clusterfile.Worker) {
		c.warnf("Terraform lists no static worker, so the control plane runs workloads until the cluster has one.")
	}
}

func (c *conversion) terraformGroup(role clusterfile.Role, group *input.Value) {
	addresses, public := group.Get("private_address"), group.Get("public_address").Items()
	if input.First(addresses.Items()...) == nil {
		addresses = group.Get("public_address")
	}
	c.addNodes(addresses, func(address *input.Value) {
		n := c.addNode(role, address, address, address.Text(), "private_address")
		if n.SSH.User = "root"; address.Index < len(public) {
			c.login(n, login{host: public[address.Index]})
		}
	})
	for _, key := range sourceKeys {
		input.Consume(group.Get(key))
	}
}

// withSource replaces the nodes of a file, which are its last key, with nodesFrom.
func withSource(text []byte, path string) []byte {
	start, _, _ := bytes.Cut(text, []byte("\nnodes:\n"))
	return fmt.Appendf(start, "\nnodesFrom:\n  terraform: %s\n", yamltree.ToJSON(path))
}

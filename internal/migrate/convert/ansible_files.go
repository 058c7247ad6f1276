package convert

import (
	"go.yaml.in/yaml/v3"

	"github.com/slipway-k8s/slipway/internal/migrate/ansible"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// readVariableFiles gives each group and host what group_vars and host_vars have for it.
func (c *conversion) readVariableFiles(inv *inventory) error {
	parse := func(name string, data []byte) (mappings []*yaml.Node, err error) {
		documents, err := c.readVariableFile(name, data)
		for _, document := range documents {
			mappings = append(mappings, inv.values.mirror(document))
		}
		return mappings, err
	}
	return ansible.Folder{FS: c.in.Folder, Parse: parse, Skip: c.skipFile}.ReadVariables(inv.Inventory)
}

// skipFile lists a file as a whole.
func (c *conversion) skipFile(name, reason string) {
	c.roots = append(c.roots, &value{source: &source{file: name}, hint: reason})
}

func (c *conversion) readVariableFile(name string, data []byte) ([]*value, error) {
	text, err := yamltree.ReadText(data)
	if err != nil {
		return nil, unreadable(name, err)
	}
	if ansible.IsVault(text) {
		c.skipFile(name, "it is encrypted with Ansible Vault, so its variables were not read")
		return nil, nil
	}
	documents, err := readYAML(name, text)
	if err != nil {
		return nil, err
	}
	for _, document := range documents {
		if !document.is(yaml.MappingNode) {
			return nil, document.errorf("must be a mapping of variables")
		}
		document.ansible = true
		document.consumeEmpty()
	}
	c.roots = append(c.roots, documents...)
	return documents, nil
}

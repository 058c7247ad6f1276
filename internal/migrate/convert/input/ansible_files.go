package input

import (
	"io/fs"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/migrate/ansible"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// ReadVariableFiles gives each group and host what group_vars and host_vars have for it. It returns the documents
// that it read, and a value for each file that it skipped.
func (inv *Inventory) ReadVariableFiles(folder fs.FS) (read []*Value, err error) {
	skip := func(name, reason string) { read = append(read, skipped(name, reason)) }
	parse := func(name string, data []byte) ([]*yaml.Node, error) {
		documents, err := readVariableFile(name, data, skip)
		read = append(read, documents...)
		return lists.Map(documents, inv.values.mirror), err
	}
	err = ansible.Folder{FS: folder, Parse: parse, Skip: skip}.ReadVariables(inv.Inventory)
	return read, err
}

func readVariableFile(name string, data []byte, skip func(name, reason string)) ([]*Value, error) {
	text, err := yamltree.ReadText(data)
	if err != nil {
		return nil, unreadable(name, err)
	}
	if ansible.IsVault(text) {
		skip(name, "it is encrypted with Ansible Vault, so its variables were not read")
		return nil, nil
	}
	documents, err := readYAML(name, text)
	if err != nil {
		return nil, err
	}
	for _, document := range documents {
		if !document.Is(yaml.MappingNode) {
			return nil, document.Errorf("must be a mapping of variables")
		}
		document.ansible = true
		document.ConsumeEmpty()
	}
	return documents, nil
}

package input

import (
	"cmp"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/migrate/ansible"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// WholeFolder is the name of an inventory that is all the files in a folder.
const WholeFolder = "."

var inventoryEndings = []string{"", ".ini", ".yml", ".yaml", ".json"}

// ReadInventoryFolder returns each inventory at the top of a folder, and a value for each other file, which lists it.
// The first is an inventory. Subfolders, such as kubespray's credentials, are not opened.
func ReadInventoryFolder(folder fs.FS, hasControlPlane func(inventories []*Value) bool) ([]*Value, error) {
	entries, err := fs.ReadDir(folder, WholeFolder)
	if err != nil {
		return nil, err
	}
	var inventories, others []*Value
	for _, entry := range entries {
		name := entry.Name()
		info, err := fs.Stat(folder, name)
		if strings.HasPrefix(name, ".") || strings.HasSuffix(name, "~") || err == nil && !info.Mode().IsRegular() {
			continue
		}
		var documents []*Value
		if slices.Contains(inventoryEndings, path.Ext(name)) {
			if documents, err = readFolderFile(folder, name); err != nil {
				return nil, err
			}
		}
		if len(documents) > 0 && documents[0].isInventory() {
			inventories = append(inventories, documents...)
		} else {
			others = append(others, skipped(name, "it is no inventory"))
		}
	}
	if !hasControlPlane(inventories) {
		return nil, Errors{{File: WholeFolder, Reason: "no file in this folder is an inventory with a kube_control_plane group"}}
	}
	return append(inventories, others...), nil
}

// readFolderFile returns no documents for a file that is empty or a script.
func readFolderFile(folder fs.FS, name string) ([]*Value, error) {
	data, err := ReadBounded(folder, name)
	if err != nil || strings.HasPrefix(string(data), "#!") {
		return nil, err
	}
	return ReadDocuments(name, data)
}

// ReadBounded stops one byte after the largest file that is parsed.
func ReadBounded(folder fs.FS, name string) ([]byte, error) {
	file, err := folder.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, yamltree.MaxFileSize+1))
}

// isInventory says whether each key of a document is a group.
func (v *Value) isInventory() bool {
	return v.Is(yaml.MappingNode) && !slices.ContainsFunc(v.Keys(), func(group *Value) bool {
		return group.Given() && cmp.Or(group.Get("hosts"), group.Get("children"), group.Get("vars")) == nil
	})
}

// JoinInventories returns one inventory with the groups of all that the input has, as Ansible reads a folder.
// It also returns the files that have any.
func JoinInventories(documents []*Value) (whole *Value, files []string) {
	whole = &Value{source: &source{file: WholeFolder}, kind: yaml.MappingNode}
	for _, document := range documents {
		if document.ansible = true; len(document.children) > 0 {
			whole.children, files = append(whole.children, document.Keys()...), lists.AppendNew(files, document.file)
		}
	}
	return whole, files
}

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

package convert

import (
	"cmp"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// WholeFolder is the Input.File of an inventory that is all the files in Input.Folder.
const WholeFolder = "."

var inventoryEndings = []string{"", ".ini", ".yml", ".yaml", ".json"}

// readInventoryFolder returns each inventory at the top of a folder, and a value for each other file, which lists it.
// The first is an inventory. Subfolders, such as kubespray's credentials, are not opened.
func readInventoryFolder(folder fs.FS) ([]*value, error) {
	entries, err := fs.ReadDir(folder, WholeFolder)
	if err != nil {
		return nil, err
	}
	var inventories, others []*value
	for _, entry := range entries {
		name := entry.Name()
		info, err := fs.Stat(folder, name)
		if strings.HasPrefix(name, ".") || strings.HasSuffix(name, "~") || err == nil && !info.Mode().IsRegular() {
			continue
		}
		var documents []*value
		if slices.Contains(inventoryEndings, path.Ext(name)) {
			if documents, err = readFolderFile(folder, name); err != nil {
				return nil, err
			}
		}
		if len(documents) > 0 && documents[0].isInventory() {
			inventories = append(inventories, documents...)
		} else {
			others = append(others, &value{source: &source{file: name}, hint: "it is no inventory"})
		}
	}
	if !isKubespray(inventories) {
		return nil, Errors{{File: WholeFolder, Reason: "no file in this folder is an inventory with a kube_control_plane group"}}
	}
	return append(inventories, others...), nil
}

// readFolderFile returns no documents for a file that is empty or a script.
func readFolderFile(folder fs.FS, name string) ([]*value, error) {
	data, err := readBounded(folder, name)
	if err != nil || strings.HasPrefix(string(data), "#!") {
		return nil, err
	}
	return readDocuments(name, data)
}

// readBounded stops one byte after the largest file that is parsed.
func readBounded(folder fs.FS, name string) ([]byte, error) {
	file, err := folder.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, yamltree.MaxFileSize+1))
}

// isInventory says whether each key of a document is a group.
func (v *value) isInventory() bool {
	return v.is(yaml.MappingNode) && !slices.ContainsFunc(v.keys(), func(group *value) bool {
		return group.given() && cmp.Or(group.get("hosts"), group.get("children"), group.get("vars")) == nil
	})
}

// joinInventories returns one inventory with the groups of all that the input has, as Ansible reads a folder.
func (c *conversion) joinInventories(documents []*value) *value {
	if c.in.File != WholeFolder {
		return documents[0]
	}
	whole := &value{source: &source{file: WholeFolder}, kind: yaml.MappingNode}
	var files []string
	for _, document := range documents {
		if document.ansible = true; len(document.children) > 0 {
			whole.children, files = append(whole.children, document.keys()...), appendNew(files, document.file)
		}
	}
	if len(files) > 1 {
		c.notef("The hosts are those of %s together. Import one file to have only its hosts.", strings.Join(files, " and "))
	}
	return whole
}

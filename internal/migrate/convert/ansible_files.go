package convert

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// variableEndings are in the order in which Ansible looks for a group's or a host's file.
var variableEndings = []string{"", ".yml", ".yaml", ".json"}

// readVariableFiles gives each group and host what group_vars and host_vars have for it.
func (c *conversion) readVariableFiles(inv *inventory) error {
	groups, hosts := map[string]*layers{}, map[string]*layers{}
	for _, h := range inv.hosts {
		hosts[h.name] = &h.layers
		for g := range h.groups {
			groups[g.name] = &g.layers
		}
	}
	if err := c.readVariableFolder("group_vars", groups); err != nil {
		return err
	}
	return c.readVariableFolder("host_vars", hosts)
}

func (c *conversion) readVariableFolder(folder string, owners map[string]*layers) error {
	names, err := c.visibleEntries(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	ownerOf := map[string]*layers{}
	for _, owner := range slices.Sorted(maps.Keys(owners)) {
		for _, ending := range variableEndings {
			if _, ok := slices.BinarySearch(names, owner+ending); ok {
				ownerOf[owner+ending] = owners[owner]
				break
			}
		}
	}
	for _, name := range names {
		if owner := ownerOf[name]; owner == nil {
			c.skipFile(path.Join(folder, name), "Ansible reads it for no host of the inventory")
		} else if err := c.readVariables(path.Join(folder, name), owner); err != nil {
			return err
		}
	}
	return nil
}

// visibleEntries lists a folder in order, without hidden files and editors' backups.
func (c *conversion) visibleEntries(folder string) ([]string, error) {
	entries, err := fs.ReadDir(c.in.Folder, folder)
	var names []string
	for _, entry := range entries {
		if name := entry.Name(); !strings.HasPrefix(name, ".") && !strings.HasSuffix(name, "~") {
			names = append(names, name)
		}
	}
	return names, err
}

// skipFile lists a file as a whole.
func (c *conversion) skipFile(name, reason string) {
	c.roots = append(c.roots, &value{source: &source{file: name}, hint: reason})
}

// readVariables reads a file, or all those below a folder.
func (c *conversion) readVariables(name string, owner *layers) error {
	info, err := fs.Stat(c.in.Folder, name)
	switch {
	case err != nil:
		return err
	case info.Mode().IsRegular():
		return c.readVariableFile(name, owner)
	case !info.IsDir():
		c.skipFile(name, "it is not a regular file")
		return nil
	}
	names, err := c.visibleEntries(name)
	if err != nil {
		return err
	}
	for _, entry := range names {
		if !slices.Contains(variableEndings, path.Ext(entry)) {
			c.skipFile(path.Join(name, entry), "Ansible reads no file with this ending")
		} else if err := c.readVariables(path.Join(name, entry), owner); err != nil {
			return err
		}
	}
	return nil
}

func isVault(text []byte) bool { return bytes.HasPrefix(text, []byte("$ANSIBLE_VAULT")) }

func (c *conversion) readVariableFile(name string, owner *layers) error {
	file, err := c.in.Folder.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, yamltree.MaxFileSize+1))
	if err != nil {
		return err
	}
	text, err := yamltree.ReadText(data)
	if err != nil {
		return unreadable(name, err)
	}
	if isVault(text) {
		c.skipFile(name, "it is encrypted with Ansible Vault, so its variables were not read")
		return nil
	}
	documents, err := readYAML(name, text)
	if err != nil {
		return err
	}
	for _, document := range documents {
		if !document.is(yaml.MappingNode) {
			return document.errorf("must be a mapping of variables")
		}
		document.ansible = true
		document.consumeEmpty()
	}
	c.roots, owner.files = append(c.roots, documents...), append(owner.files, documents...)
	return nil
}

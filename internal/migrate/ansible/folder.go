package ansible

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

// Folder is where an inventory's group_vars and host_vars are.
type Folder struct {
	fs.FS
	// Parse returns the mappings in a file of variables.
	Parse func(name string, data []byte) ([]*yaml.Node, error)
	// Skip is told of each file that is not read.
	Skip func(name, reason string)
}

// ReadVariables gives each group and host what group_vars and host_vars have for it.
func (f Folder) ReadVariables(inv *Inventory) error {
	groups, hosts := map[string]*Layers{}, map[string]*Layers{}
	for _, h := range inv.Hosts {
		hosts[h.Name] = &h.Layers
		for g := range h.groups {
			groups[g.Name] = &g.Layers
		}
	}
	if err := f.readVariableFolder("group_vars", groups); err != nil {
		return err
	}
	return f.readVariableFolder("host_vars", hosts)
}

func (f Folder) readVariableFolder(folder string, owners map[string]*Layers) error {
	names, err := f.visibleEntries(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	ownerOf := map[string]*Layers{}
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
			f.Skip(path.Join(folder, name), "Ansible reads it for no host of the inventory")
		} else if err := f.readVariables(path.Join(folder, name), owner); err != nil {
			return err
		}
	}
	return nil
}

// visibleEntries lists a folder in order, without hidden files and editors' backups.
func (f Folder) visibleEntries(folder string) ([]string, error) {
	entries, err := fs.ReadDir(f.FS, folder)
	var names []string
	for _, entry := range entries {
		if name := entry.Name(); !strings.HasPrefix(name, ".") && !strings.HasSuffix(name, "~") {
			names = append(names, name)
		}
	}
	return names, err
}

// readVariables reads a file, or all those below a folder.
func (f Folder) readVariables(name string, owner *Layers) error {
	info, err := fs.Stat(f.FS, name)
	switch {
	case err != nil:
		return err
	case info.Mode().IsRegular():
		return f.readVariableFile(name, owner)
	case !info.IsDir():
		f.Skip(name, "it is not a regular file")
		return nil
	}
	names, err := f.visibleEntries(name)
	if err != nil {
		return err
	}
	for _, entry := range names {
		if !slices.Contains(variableEndings, path.Ext(entry)) {
			f.Skip(path.Join(name, entry), "Ansible reads no file with this ending")
		} else if err := f.readVariables(path.Join(name, entry), owner); err != nil {
			return err
		}
	}
	return nil
}

// IsVault reports whether a file is encrypted with Ansible Vault.
func IsVault(text []byte) bool { return bytes.HasPrefix(text, []byte("$ANSIBLE_VAULT")) }

func (f Folder) readVariableFile(name string, owner *Layers) error {
	file, err := f.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, yamltree.MaxFileSize+1))
	if err != nil {
		return err
	}
	mappings, err := f.Parse(name, data)
	owner.Files = append(owner.Files, mappings...)
	return err
}

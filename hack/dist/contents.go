package main

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
)

// architectures are those of hosts, and so of the agents.
var architectures = []string{"amd64", "arm64"}

// hostPrograms are those that slipway puts on hosts.
var hostPrograms = []string{"slipway-node", "slipway-upkeep"}

// file has a path in an archive, and another once Debian's package is installed.
type file struct {
	packed, installed string
	mode              fs.FileMode
	content           []byte
}

// contents returns all that the platforms share.
func (r release) contents() ([]file, error) {
	source := os.DirFS(r.source)
	var files []file
	for _, arch := range architectures {
		for _, program := range hostPrograms {
			name := program + "-linux-" + arch
			content, err := fs.ReadFile(source, "bin/"+name)
			if err != nil {
				return nil, err
			}
			files = append(files, file{name, "usr/lib/slipway/" + name, 0o755, content})
		}
	}
	manual, err := documents(source)
	if err != nil {
		return nil, err
	}
	scripts, err := completions()
	if err != nil {
		return nil, err
	}
	pages, err := r.manPages()
	return slices.Concat(files, manual, scripts, pages), err
}

// documents returns the manual, and the files that go with it.
func documents(source fs.FS) ([]file, error) {
	var files []file
	for _, root := range []string{"LICENSE", "README.md", "CHANGELOG.md", "docs", "schema", "examples", "deploy"} {
		if _, err := fs.Stat(source, root); root == "deploy" && errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err := fs.WalkDir(source, root, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			content, err := fs.ReadFile(source, name)
			files = append(files, file{name, installedAs(name), 0o644, content})
			return err
		}); err != nil {
			return nil, err
		}
	}
	return files, nil
}

func installedAs(name string) string {
	switch {
	case name == "LICENSE":
		name = "copyright"
	case path.Dir(name) == "deploy" && path.Ext(name) == ".service":
		return "usr/lib/systemd/system/" + path.Base(name)
	}
	return "usr/share/doc/slipway/" + name
}

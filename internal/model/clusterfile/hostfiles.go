package clusterfile

import (
	"path"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// placedFile is a file with the place at which its path is given.
type placedFile struct {
	File
	at *yamltree.Element
}

// filesOf lists all that the cluster file writes on one host, and reports a file that a mount hides.
func (c *Cluster) filesOf(n *Node, sources yamltree.Layers) []placedFile {
	var all []placedFile
	add := func(part hostPart, items []*yamltree.Element) {
		for i, item := range items {
			f := placedFile{*part.files[i], item.Get("path")}
			if f.at.Failed {
				continue
			}
			for _, m := range part.mounts {
				if m.MountPath == f.Path {
					f.at.Fail("the mount %s has the same path in the pod, so remove it: files are mounted by themselves",
						yamltree.Quote(m.Name))
				}
			}
			all = append(all, f)
		}
	}
	for _, part := range n.Components.hostParts() {
		if len(part.files) > 0 {
			add(part, sources.Last("components", part.key, "files").Items())
		}
	}
	for i, e := range sources[0].Get("services").Items() {
		if s := c.Services[i]; s.Takes(*n) {
			add(hostPart{files: pointers(s.Files), mounts: s.Mounts}, e.Get("files").Items())
		}
	}
	for i, e := range sources[0].Get("files").Items() {
		if f := c.Files[i]; f.Takes(*n) {
			add(hostPart{files: []*File{&f.File}}, []*yamltree.Element{e})
		}
	}
	return all
}

// checkHostFiles finds the files of one host that get in each other's way, or in Slipway's.
func (c *Cluster) checkHostFiles(n *Node, sources yamltree.Layers) {
	all, byPath := c.filesOf(n, sources), map[string]placedFile{}
	for _, f := range all {
		if first, ok := byPath[f.Path]; ok && !sameContent(f.File, first.File) {
			f.at.Fail("%s writes another content or mode to the same path of the same host", first.at.Where())
		}
		byPath[f.Path] = f
	}
	for _, f := range all {
		for folder := path.Dir(f.Path); len(folder) > 1; folder = path.Dir(folder) {
			if other, ok := byPath[folder]; ok {
				f.at.Fail("%s is a file, on %s, and cannot be a folder too", yamltree.Quote(folder), other.at.Where())
			}
		}
		taken := append([]string{n.Paths.Etcd, n.Paths.Containerd, n.Paths.Kubelet}, lists.Map(n.Runtime.Registries, Registry.Folder)...)
		for _, folder := range taken {
			if folder != "" && (within(f.Path, folder) || within(folder, f.Path)) {
				f.at.FailAs(yamltree.Reserved, "Slipway manages %s; choose another path", yamltree.Quote(folder))
			}
		}
	}
}

func sameContent(a, b File) bool {
	if a.Content.Secret != nil && b.Content.Secret != nil {
		return a.Mode == b.Mode && *a.Content.Secret == *b.Content.Secret
	}
	return a.Mode == b.Mode && a.Content == b.Content && a.Source == b.Source
}

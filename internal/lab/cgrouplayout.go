package lab

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
)

const cgroupRoot = "/sys/fs/cgroup"

// cgroupLayout says where a lab's cgroup is. That cgroup holds no process
// itself, only a child for each running host, as cgroup v2 requires of one
// that hands controllers down.
type cgroupLayout struct {
	// Path is the cgroup as runc names it.
	Path string `json:"path"`
	// Dirs are its folders, one in each hierarchy.
	Dirs []string `json:"dirs"`
}

// child is the layout of a cgroup inside this one.
func (c cgroupLayout) child(name string) cgroupLayout {
	child := cgroupLayout{Path: path.Join(c.Path, name)}
	for _, dir := range c.Dirs {
		child.Dirs = append(child.Dirs, filepath.Join(dir, name))
	}
	return child
}

// unifiedLayout puts a cgroup at the top of a v2 hierarchy. It cannot nest
// under the caller's, which has processes and so cannot hand controllers down.
func unifiedLayout(name string) cgroupLayout {
	return cgroupLayout{Path: "/" + name, Dirs: []string{filepath.Join(cgroupRoot, name)}}
}

// nestedLayout puts a cgroup under the caller's own in every hierarchy of a
// v1 or hybrid machine. membership is the text of /proc/self/cgroup.
func nestedLayout(name, membership string, mounts []*mountinfo.Info) cgroupLayout {
	layout := cgroupLayout{Path: name}
	for line := range strings.Lines(membership) {
		_, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ":")
		controllers, own, _ := strings.Cut(rest, ":")
		controller, _, _ := strings.Cut(controllers, ",")
		for _, m := range mounts {
			matches := m.FSType == "cgroup2" && controller == "" ||
				m.FSType == "cgroup" && slices.Contains(strings.Split(m.VFSOptions, ","), controller)
			if inside, err := filepath.Rel(m.Root, own); matches && err == nil && filepath.IsLocal(inside) {
				layout.Dirs = append(layout.Dirs, filepath.Join(m.Mountpoint, inside, name))
				break
			}
		}
	}
	return layout
}

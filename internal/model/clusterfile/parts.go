package clusterfile

import (
	"cmp"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/validate"
)

// hostPart is the variables, files and mounts of a component or a service. It shares them with the
// cluster that it came from, so a change to them changes the cluster.
type hostPart struct {
	// key is the component's key in the file. It is empty for the user's services and files.
	key    string
	env    map[string]Value
	files  []*File
	mounts []Mount
}

func pointers[T any](items []T) []*T {
	all := make([]*T, len(items))
	for i := range items {
		all[i] = &items[i]
	}
	return all
}

func (c *Components) hostParts() []hostPart {
	return []hostPart{
		{keyEtcd, c.Etcd.Env, pointers(c.Etcd.Files), c.Etcd.Mounts},
		{keyAPIServer, c.APIServer.Env, pointers(c.APIServer.Files), c.APIServer.Mounts},
		{keyControllerManager, c.ControllerManager.Env, pointers(c.ControllerManager.Files), c.ControllerManager.Mounts},
		{keyScheduler, c.Scheduler.Env, pointers(c.Scheduler.Files), c.Scheduler.Mounts},
		{keyKubelet, c.Kubelet.Env, pointers(c.Kubelet.Files), c.Kubelet.Mounts},
	}
}

// eachSettings visits the settings of the cluster, its groups and its nodes.
func (c *Cluster) eachSettings(visit func(*Settings)) {
	visit(&c.Settings)
	for i := range c.Nodes {
		visit(&c.Nodes[i].Settings)
	}
	for _, group := range c.Groups {
		visit(&group)
	}
}

// editSettings is eachSettings for a visitor that changes them.
func (c *Cluster) editSettings(edit func(*Settings)) {
	edit(&c.Settings)
	for i := range c.Nodes {
		edit(&c.Nodes[i].Settings)
	}
	for name, group := range c.Groups {
		edit(&group)
		c.Groups[name] = group
	}
}

// eachPart visits every part of the cluster, its groups and its nodes.
func (c *Cluster) eachPart(visit func(hostPart)) {
	c.eachSettings(func(s *Settings) {
		for _, part := range s.Components.hostParts() {
			visit(part)
		}
	})
	for _, s := range c.Services {
		visit(hostPart{env: s.Env, files: pointers(s.Files), mounts: s.Mounts})
	}
	for i := range c.Files {
		visit(hostPart{files: []*File{&c.Files[i].File}})
	}
}

func (p hostPart) setDefaults() {
	for i := range p.mounts {
		m := &p.mounts[i]
		m.HostPath = validate.TrimSlash(m.HostPath)
		m.MountPath = cmp.Or(validate.TrimSlash(m.MountPath), m.HostPath)
	}
	for _, f := range p.files {
		f.Mode = cmp.Or(f.Mode, f.DefaultMode())
	}
}

// DefaultMode is the mode of a file that gives none.
func (f File) DefaultMode() Mode {
	if f.Content.IsSecret() {
		return 0o600
	}
	return 0o644
}

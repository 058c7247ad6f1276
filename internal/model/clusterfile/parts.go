package clusterfile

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

// Last returns the value of a flag that counts, or "".
func (a Args) Last(name string) string {
	if values := a[name]; len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

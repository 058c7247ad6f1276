package clusterfile

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/validate"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// Placement says which hosts get something of the user's own.
type Placement struct {
	// The roles, groups, node names or addresses that it is for. Default: all nodes.
	Nodes []string `json:"nodes,omitzero"`
}

// Service is a process that systemd runs.
type Service struct {
	// A name that is unique in the list. The unit is slipway-service-NAME.
	Name string `json:"name" required:"true"`
	Placement
	// Folders to make before each start. They stay when the service is removed.
	Folders []string `json:"folders,omitempty"`
	// Files to write on the host. In an image they are mounted read-only at the same path. A change restarts the
	// service.
	Files []File `json:"files,omitempty"`
	// Files or sockets that must exist before it starts.
	WaitFor []string `json:"waitFor,omitempty"`
	// The program and its arguments. No shell runs it. With an image, it replaces the entry point and arguments.
	// Default: the image's own.
	Command []string `json:"command,omitempty" command:"true"`
	// Environment variables: text or secrets.
	Env map[string]Value `json:"env,omitempty"`
	// Whether it is kept running, or runs until it has succeeded once after each boot and each change. Default: forever.
	Run string `json:"run,omitempty" enum:"forever,once"`
	// How its health is checked. apply and status check it, and wait up to 4 minutes. Default: it has run for 3
	// seconds or, with run: once, has succeeded.
	Health Health `json:"health,omitzero"`
	// A command to run on the host each time that it has stopped.
	AfterStop []string `json:"afterStop,omitempty" command:"true"`
	Container
}

// Once is the Service.Run of a service that is done when it has succeeded.
const Once = "once"

// Container runs a service from an image, under containerd.
type Container struct {
	// The image to run it from. A host that lacks it gets it before anything stops: from a bundle, or else through its
	// registries, and then keeps it for good.
	Image string `json:"image,omitempty"`
	// Paths of the host to show in the container.
	Mounts []Mount `json:"mounts,omitempty"`
	// Paths in the container that get an empty file system in memory.
	Tmpfs []string `json:"tmpfs,omitempty"`
	// Whether it uses the host's network. Without it, it has none.
	HostNetwork bool `json:"hostNetwork,omitempty"`
	// Whether it sees the host's processes.
	HostPID bool `json:"hostPID,omitempty"`
	// Whether it has all of root's capabilities and the host's devices.
	Privileged bool `json:"privileged,omitempty"`
}

// Health is a check that runs on the host. Give one of its keys.
type Health struct {
	// An http or https URL that must answer 200 within three seconds. Its certificate is not verified.
	URL string `json:"url,omitempty"`
	// A command that must succeed within three seconds.
	Command []string `json:"command,omitempty" command:"true"`
}

// OwnPod is a static pod of the user's.
type OwnPod struct {
	// A name that is unique in the list, and the pod's unless its manifest has another.
	Name string `json:"name" required:"true"`
	Placement
	// The Pod: in place, or the path of a local file. It is checked against upstream's type, and becomes
	// /etc/kubernetes/manifests/pod-NAME.yaml. slipway logs shows its first container.
	Manifest Manifest `json:"manifest" required:"true" local:"true"`
	// How its health is checked. Default: all its containers have run for 3 seconds.
	Health Health `json:"health,omitzero"`
}

// Manifest is a Pod.
type Manifest struct {
	validate.LocalFile
	// Pod fits upstream's type.
	Pod json.RawMessage `json:"pod"`
}

// OwnFile is a file that belongs to no component.
type OwnFile struct {
	File
	Placement
}

// Takes reports whether the placement selects a node.
func (p Placement) Takes(n Node) bool {
	return p.Nodes == nil || slices.ContainsFunc(p.Nodes, n.matches)
}

// matches reports whether a word is the node's role, its name, or one of its groups or addresses.
func (n Node) matches(word string) bool {
	if word == string(n.Role) || word == n.Name || slices.Contains(n.Groups, word) || word != "" && word == n.addressName {
		return true
	}
	addr, err := netip.ParseAddr(word)
	return err == nil && slices.Contains(n.Address, addr)
}

// WithoutGroups returns a shallow copy that has no groups, and whose services, static pods and files name their nodes instead.
func (c Cluster) WithoutGroups() Cluster {
	c.Groups = nil
	c.cloneUserWorkloads()
	for _, p := range c.placements() {
		p.withoutGroups(c.Nodes)
	}
	return c
}

// withoutGroups replaces each group with the names of its nodes.
func (p *Placement) withoutGroups(nodes []Node) {
	if p.Nodes == nil {
		return
	}
	words := []string{}
	for _, word := range p.Nodes {
		if word == string(ControlPlane) || word == string(Worker) {
			words = append(words, word)
		}
		for _, n := range nodes {
			if name := cmp.Or(n.Name, n.IP().String()); word != string(n.Role) && n.matches(word) && !slices.Contains(words, name) {
				words = append(words, name)
			}
		}
	}
	p.Nodes = words
}

func (c *Cluster) placements() []*Placement {
	var all []*Placement
	for i := range c.Services {
		all = append(all, &c.Services[i].Placement)
	}
	for i := range c.StaticPods {
		all = append(all, &c.StaticPods[i].Placement)
	}
	for i := range c.Files {
		all = append(all, &c.Files[i].Placement)
	}
	return all
}

// cloneUserWorkloads copies the services, static pods and files, so that a shallow copy of a cluster
// can change their placements and files.
func (c *Cluster) cloneUserWorkloads() {
	c.Services, c.StaticPods, c.Files = slices.Clone(c.Services), slices.Clone(c.StaticPods), slices.Clone(c.Files)
	for i, s := range c.Services {
		c.Services[i].Files = slices.Clone(s.Files)
	}
}

func (c *Cluster) checkUserWorkloads(root *yamltree.Element) {
	services, pods, files := root.Get("services"), root.Get("staticPods"), root.Get("files")
	validate.ItemNames(services)
	validate.ItemNames(pods)
	validate.ItemNames(files)
	for i, e := range services.Items() {
		c.Services[i].check(e)
	}
	for _, e := range pods.Items() {
		validate.Health(e.Get("health"))
		validate.PodName(e.Get("name"))
	}
	for _, e := range files.Items() {
		validate.File(e)
	}
	for _, e := range slices.Concat(services.Items(), pods.Items(), files.Items()) {
		c.checkPlacement(e.Get("nodes"))
	}
}

func (c *Cluster) checkPlacement(words *yamltree.Element) {
	for _, item := range words.Items() {
		word, known := item.Text(), append(slices.Sorted(maps.Keys(c.Groups)), string(ControlPlane), string(Worker))
		isNamed := func(n Node) bool { return n.matches(word) }
		if slices.Contains(known, word) || item.TooManyProblems() || slices.ContainsFunc(c.Nodes, isNamed) {
			continue
		}
		for _, n := range c.Nodes[:min(len(c.Nodes), 100)] {
			known = append(known, cmp.Or(n.Name, n.addressName, n.IP().String()))
		}
		best, _ := yamltree.Nearest(word, known)
		item.Fail("%s is no role or group, and no node's name or address in this file; did you mean %s?",
			yamltree.Quote(word), yamltree.Quote(best))
	}
}

func (s Service) check(e *yamltree.Element) {
	for _, key := range []string{"folders", "waitFor", "tmpfs"} {
		for _, item := range e.Get(key).Items() {
			validate.HostPath(item, validate.TrimSlash(item.Text()))
		}
	}
	validate.Files(e.Get("files"))
	validate.EnvNames(e.Get("env"))
	validate.Health(e.Get("health"))
	validate.Image(e.Get("image"))
	validate.ContainerMounts(e.Get("mounts"))
	validate.Program(e.Get("afterStop"), s.AfterStop)
	for _, item := range e.Get("tmpfs").Items() {
		validate.BindPath(item)
	}
	if s.Image != "" {
		for _, file := range e.Get("files").Items() {
			validate.BindPath(file.Get("path"))
		}
		return
	}
	validate.Program(e.Get("command"), s.Command)
	if len(s.Command) == 0 && e.Is(yaml.MappingNode) && !e.Get("image").Failed {
		e.Get("command").Fail("a service needs a command or an image")
	}
	for _, key := range []string{"mounts", "tmpfs", "hostNetwork", "hostPID", "privileged"} {
		if e.Get(key).Given() && !e.Get("image").Failed {
			e.Get(key).FailKey("has no effect without an image, so remove it")
		}
	}
}

// Identity is the pod's namespace and name, once Cluster.Resolve has read any file.
func (p OwnPod) Identity() (namespace, name string) {
	pod := p.Manifest.Decode()
	return cmp.Or(pod.Namespace, corev1.NamespaceDefault), cmp.Or(pod.Name, p.Name)
}

// manifests reads the static pods that are given as files. It also reports two pods of one name on the
// same node, since a kubelet would run only one.
func (r *resolver) manifests(c *Cluster) {
	named := map[[2]string][]OwnPod{}
	for i, pod := range pointers(c.StaticPods) {
		field := fmt.Sprintf("staticPods[%d].manifest", i)
		readLocalFile(r, field, &pod.Manifest, nil)
		namespace, name := pod.Identity()
		for _, other := range named[[2]string{namespace, name}] {
			if slices.ContainsFunc(c.Nodes, func(n Node) bool { return pod.Takes(n) && other.Takes(n) }) {
				err := fmt.Errorf("%s is the pod %s/%s too, on the same node", yamltree.Quote(other.Name), namespace, name)
				r.report(reference{field: field}, err)
			}
		}
		named[[2]string{namespace, name}] = append(named[[2]string{namespace, name}], *pod)
	}
}

// Decode returns the Pod, once Cluster.Resolve has read any file.
func (m Manifest) Decode() (pod corev1.Pod) {
	_ = json.Unmarshal(m.Pod, &pod) // it was checked against this type
	return pod
}

package clusterfile

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/validate"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// Takes reports whether the placement selects a node.
func (p Placement) Takes(n Node) bool {
	return p.Nodes == nil || slices.ContainsFunc(p.Nodes, n.matches)
}

// matches reports whether a word is the node's role, its name, or one of its groups or addresses.
func (n Node) matches(word string) bool {
	if word == string(n.Role) || word == n.Name || slices.Contains(n.Groups, word) {
		return true
	}
	addr, err := netip.ParseAddr(word)
	return err == nil && slices.Contains(n.Address, addr)
}

// withoutGroups replaces each group with the names of its nodes, for a file that is written without
// those groups.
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
			known = append(known, cmp.Or(n.Name, n.IP().String()))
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

package spec

import (
	"cmp"
	"maps"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Takes says whether a node is among those meant.
func (p Placement) Takes(n Node) bool {
	return p.Nodes == nil || slices.ContainsFunc(p.Nodes, n.goesBy)
}

func (n Node) goesBy(word string) bool {
	addr, _ := netip.ParseAddr(word) // the zero value is no node's
	return word == string(n.Role) || word == n.Name || slices.Contains(n.Groups, word) || addr.IsValid() && slices.Contains(n.Address, addr)
}

// withoutGroups names the nodes of each group, for a file that lacks the groups.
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
			if name := cmp.Or(n.Name, n.IP().String()); word != string(n.Role) && n.goesBy(word) && !slices.Contains(words, name) {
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

// cloneOwn gives a copy of a cluster its own services, pods and files.
func (c *Cluster) cloneOwn() {
	c.Services, c.StaticPods, c.Files = slices.Clone(c.Services), slices.Clone(c.StaticPods), slices.Clone(c.Files)
	for i, s := range c.Services {
		c.Services[i].Env, c.Services[i].Files = maps.Clone(s.Env), slices.Clone(s.Files)
	}
}

func (c *Cluster) checkOwn(root *element) {
	services, pods, files := root.get("services"), root.get("staticPods"), root.get("files")
	checkItemNames(services)
	checkItemNames(pods)
	checkItemNames(files)
	for i, e := range services.items() {
		c.Services[i].check(e)
	}
	for _, e := range pods.items() {
		checkHealth(e.get("health"))
		checkPodName(e.get("name"))
	}
	for _, e := range files.items() {
		checkFile(e)
	}
	for _, e := range slices.Concat(services.items(), pods.items(), files.items()) {
		c.checkPlacement(e.get("nodes"))
	}
}

func (c *Cluster) checkPlacement(words *element) {
	for _, item := range words.items() {
		word, known := item.text(), append(slices.Sorted(maps.Keys(c.Groups)), string(ControlPlane), string(Worker))
		if slices.Contains(known, word) || item.saturated() || slices.ContainsFunc(c.Nodes, func(n Node) bool { return n.goesBy(word) }) {
			continue
		}
		for _, n := range c.Nodes[:min(len(c.Nodes), 100)] {
			known = append(known, cmp.Or(n.Name, n.IP().String()))
		}
		best, _ := nearest(word, known)
		item.fail("%s is no role or group, and no node's name or address in this file; did you mean %s?", quote(word), quote(best))
	}
}

func (s Service) check(e *element) {
	for _, key := range []string{"folders", "waitFor", "tmpfs"} {
		for _, item := range e.get(key).items() {
			checkHostPath(item, trimSlash(item.text()))
		}
	}
	checkFiles(e.get("files"))
	checkEnvNames(e.get("env"))
	checkHealth(e.get("health"))
	checkImage(e.get("image"))
	checkContainerMounts(e.get("mounts"))
	checkProgram(e.get("afterStop"), s.AfterStop)
	for _, item := range e.get("tmpfs").items() {
		checkBindPath(item)
	}
	if s.Image != "" {
		for _, file := range e.get("files").items() {
			checkBindPath(file.get("path"))
		}
		return
	}
	if checkProgram(e.get("command"), s.Command); len(s.Command) == 0 && e.is(yaml.MappingNode) && !e.get("image").failed {
		e.get("command").fail("a service needs a command or an image")
	}
	for _, key := range []string{"mounts", "tmpfs", "hostNetwork", "hostPID", "privileged"} {
		if e.get(key).given() && !e.get("image").failed {
			e.get(key).failKey("has no effect without an image, so remove it")
		}
	}
}

// unitProgram is what systemd takes as a command's first word, and reads no meaning into.
var unitProgram = regexp.MustCompile(`^(/[\w./@+ -]+|\w[\w.+-]*)$`)

func checkProgram(e *element, command []string) {
	if len(command) > 0 && !unitProgram.MatchString(command[0]) {
		e.fail("%s must be a program's plain name or its absolute path, without quotes, $ or %%", quote(command[0]))
	}
}

// checkContainerMounts is for a container that no kubelet runs.
func checkContainerMounts(mounts *element) {
	checkMounts(mounts, false)
	for _, mount := range mounts.items() {
		checkBindPath(mount.get("hostPath"))
		checkBindPath(mount.get("mountPath"))
	}
}

func checkBindPath(e *element) {
	if strings.ContainsAny(e.text(), `,"`) {
		e.fail("containerd cannot mount a path that has a comma or a double quote")
	}
}

func checkHealth(e *element) {
	target := e.get("url")
	if u, err := url.Parse(target.text()); target.text() != "" && (err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil) {
		target.fail("must be an http or https URL with no user, such as http://127.0.0.1:8080/healthz")
	}
	if target.given() && e.get("command").given() {
		e.get("command").failKey("a health check has a url or a command, not both")
	}
}

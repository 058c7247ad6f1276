package spec

import (
	"cmp"
	"encoding/base64"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/layout"
)

func (r Runtime) overlay(over Runtime) Runtime {
	return Runtime{
		Endpoint: cmp.Or(over.Endpoint, r.Endpoint), WaitFor: replaceList(r.WaitFor, over.WaitFor),
		Registries: replaceList(r.Registries, over.Registries), Patches: replaceList(r.Patches, over.Patches),
	}
}

func (p Paths) overlay(over Paths) Paths {
	return Paths{cmp.Or(over.Etcd, p.Etcd), cmp.Or(over.Containerd, p.Containerd), cmp.Or(over.Kubelet, p.Kubelet)}
}

// Moved maps the usual folder of each kind of data that is elsewhere to where it is.
func (p Paths) Moved() map[string]string {
	var moved map[string]string
	for _, pair := range [][2]string{{layout.EtcdData, p.Etcd}, {layout.ContainerdData, p.Containerd}, {layout.KubeletData, p.Kubelet}} {
		if pair[1] != "" && pair[1] != pair[0] {
			moved = mergeMaps(moved, map[string]string{pair[0]: pair[1]})
		}
	}
	return moved
}

// Of returns where the data of one of the usual folders is.
func (p Paths) Of(usual string) string { return cmp.Or(p.Moved()[usual], usual) }

func readPaths(e *element) (p Paths) {
	e.DecodeStruct(&p)
	checkDataFolders(e)
	return Paths{trimSlash(p.Etcd), trimSlash(p.Containerd), trimSlash(p.Kubelet)}
}

var (
	plainPath   = regexp.MustCompile(`^[\w./-]+$`)
	noDataBelow = regexp.MustCompile(`^/(boot|dev|etc|proc|run|sys|tmp|usr|var/run|var/lib/(cni|kubelet))(/|$)`)
)

func within(name, folder string) bool { return strings.HasPrefix(name+"/", folder+"/") }

// checkPaths keeps a node's data folders apart, since each is emptied as a whole.
func checkPaths(n *Node, sources layers) {
	keys, dirs := []string{"etcd", "containerd", "kubelet"}, []string{n.Paths.Etcd, n.Paths.Containerd, n.Paths.Kubelet}
	for i, dir := range dirs {
		for j, other := range dirs[:i] {
			if dir != "" && other != "" && (within(dir, other) || within(other, dir)) {
				sources.last("paths", keys[i]).fail("%s overlaps the folder of %s, %s; give each its own", quote(dir), keys[j], quote(other))
			}
		}
	}
}

// checkRuntime finds what only a node's settings as a whole can show.
func (c *Cluster) checkRuntime(n *Node, sources layers) {
	endpoint := slices.IndexFunc(sources, func(layer *element) bool { return layer.get("runtime", "endpoint").text() != "" })
	for i, layer := range sources {
		for _, e := range []*element{layer.get("runtime", "registries"), layer.get("runtime", "patches"), layer.get("paths", "containerd")} {
			if endpoint >= 0 && i >= endpoint && (e.text() != "" || len(e.items()) > 0) {
				e.fail("is for Slipway's containerd, and Slipway leaves the runtime at runtime.endpoint alone")
			}
		}
	}
	image, version := n.Components.Kubelet.Image, strings.TrimPrefix(c.Kubernetes.String(), "v")
	if image != "" && c.Kubernetes.Minor != 0 && !strings.Contains(image, version) {
		sources.last("components", keyKubelet, "image").fail("its tag must have the version %s, by which the kubelet's upgrades are judged", version)
	}
	if mounts := sources.last("components", keyKubelet, "mounts"); len(mounts.items()) > 0 && image == "" {
		mounts.fail("has no effect without components.kubelet.image, so remove it")
	}
}

func readRuntime(e *element) (r Runtime) {
	e.DecodeStruct(&r)
	if r.Endpoint != "" {
		socket := strings.TrimPrefix(r.Endpoint, "unix://")
		if r.Endpoint = "unix://" + socket; !path.IsAbs(socket) || !isPlainPath(socket) {
			e.get("endpoint").fail("must be a socket on the host, such as unix:///var/run/crio/crio.sock")
		}
	}
	for _, item := range e.get("waitFor").items() {
		checkHostPath(item, item.text())
	}
	seen := firstSeen[string]{}
	for i, item := range e.get("registries").items() {
		r.Registries[i].check(item)
		if first := seen.again(r.Registries[i].Name, item.get("name")); first != nil {
			item.get("name").fail("duplicate registry; it is also on line %d", first.line())
		}
	}
	patches := revealPatches(r.Patches)
	for i, item := range e.get("patches").items() {
		CheckPatch(item, patches[i], patches)
	}
	return r
}

// Folder is where containerd looks for the registry's settings.
func (r Registry) Folder() string { return layout.Registries + "/" + r.Name }

// BasicLogin is the user and the password as HTTP's basic authentication encodes them. Call it only if there is a password.
func (r Registry) BasicLogin() string {
	return base64.StdEncoding.EncodeToString([]byte(r.Username + ":" + r.Password.Reveal()))
}

func (r *Registry) check(e *element) {
	if host, _, ok := splitHostPort(r.Name, 0); r.Name != AnyRegistry && (!ok || !validHost(host)) {
		e.get("name").fail("must be a registry's HOST or HOST:PORT, such as registry.example.com:5000, or " + AnyRegistry)
	}
	for _, item := range e.get("mirrors").items() {
		u, err := url.Parse(item.text())
		if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Host == "" || u.User != nil || strings.ContainsAny(item.text(), "?# \"'\\") {
			item.fail("must be an https or http URL with no user or query, such as https://mirror.example.com")
		}
	}
	switch {
	case (r.Username == "") != (r.Password == nil):
		e.fail("a username and a password go together")
	case r.Username != "" && r.Name == AnyRegistry:
		e.get("username").failKey("credentials are sent to one host; give them in an entry with its name")
	}
	checkCertificates(e.get("caCert"), &r.CACert)
}

func checkDataFolders(e *element) {
	usual := map[string]string{"etcd": layout.EtcdData, "containerd": layout.ContainerdData, "kubelet": layout.KubeletData}
	for _, key := range e.keys() {
		dir := trimSlash(key.text())
		switch checkHostPath(key, dir); {
		case dir == "" || dir == usual[key.name()] || key.failed:
		case !plainPath.MatchString(dir):
			key.fail("a data folder's path has only letters, digits, and . _ - /")
		case systemFolder.MatchString(dir) || noDataBelow.MatchString(dir) || ownsPath(dir):
			key.fail("%s is no place for data; give a folder of its own, such as /data/%s", quote(dir), key.name())
		}
	}
}

func isPlainPath(p string) bool { return plainPath.MatchString(p) }

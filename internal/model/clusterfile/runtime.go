package clusterfile

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/upstream"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/validate"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// Paths are the folders of a host's data. The usual ones become links to them.
type Paths struct {
	// The folder of etcd's data, on control-plane nodes. Default: /var/lib/etcd.
	Etcd string `json:"etcd,omitempty"`
	// The folder of containerd's images and containers. Default: /var/lib/containerd.
	Containerd string `json:"containerd,omitempty"`
	// The folder of the kubelet's state and of the pods' volumes. Default: /var/lib/kubelet.
	Kubelet string `json:"kubelet,omitempty"`
}

// Runtime adjusts Slipway's containerd, or names a runtime to use in its place.
type Runtime struct {
	// The socket of a CRI runtime that the host already has, such as unix:///var/run/crio/crio.sock. Slipway leaves that runtime alone.
	Endpoint string `json:"endpoint,omitempty"`
	// Files or sockets of the runtime that must exist before the kubelet starts.
	WaitFor []string `json:"waitFor,omitzero"`
	// How Slipway's containerd reaches image registries. They become /etc/containerd/certs.d/NAME. A login goes into
	// hosts.toml, which only root can then read, or into config.toml on containerd 2.0, which cannot get a token
	// otherwise.
	Registries []Registry `json:"registries,omitzero"`
	// TOML documents that are merged, in order, over the configuration of Slipway's containerd: text or secrets.
	// Tables merge, and everything else replaces. version, root, state, grpc.address, the registries' config_path and
	// configs, and runc's SystemdCgroup are refused. With a secret patch, only root can read config.toml, and plans
	// show its keys without the patches' values.
	Patches []Patch `json:"patches,omitzero"`
}

// Registry says how one image registry is reached.
type Registry struct {
	// The registry's HOST or HOST:PORT, as image names have it, or _default for all that have no entry.
	Name string `json:"name" required:"true"`
	// URLs to try, in order, before the registry itself. A mirror's own credentials go in an entry with its name. A
	// path with v2 in it is the root of the API. Any other /PATH is tried as /v2/PATH, and then as /PATH/v2.
	Mirrors []string `json:"mirrors,omitempty"`
	// The user to log in as.
	Username string `json:"username,omitempty"`
	// That user's password or token.
	Password *Secret `json:"password,omitempty"`
	// The CAs of the registry and its mirrors: a local PEM file, or the PEM text.
	CACert string `json:"caCert,omitempty" local:"true"`
}

// AnyRegistry is the Registry.Name that stands for all others.
const AnyRegistry = "_default"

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

func readPaths(e *yamltree.Element) (p Paths) {
	e.DecodeStruct(&p)
	validate.DataFolders(e)
	return Paths{validate.TrimSlash(p.Etcd), validate.TrimSlash(p.Containerd), validate.TrimSlash(p.Kubelet)}
}

func within(name, folder string) bool { return strings.HasPrefix(name+"/", folder+"/") }

// checkPaths keeps a node's data folders apart, since each is emptied as a whole.
func checkPaths(n *Node, sources yamltree.Layers) {
	keys, dirs := []string{"etcd", "containerd", "kubelet"}, []string{n.Paths.Etcd, n.Paths.Containerd, n.Paths.Kubelet}
	for i, dir := range dirs {
		for j, other := range dirs[:i] {
			if dir != "" && other != "" && (within(dir, other) || within(other, dir)) {
				sources.Last("paths", keys[i]).Fail("%s overlaps the folder of %s, %s; give each its own",
					yamltree.Quote(dir), keys[j], yamltree.Quote(other))
			}
		}
	}
}

// checkRuntime finds what only a node's settings as a whole can show.
func (c *Cluster) checkRuntime(n *Node, sources yamltree.Layers) {
	endpoint := slices.IndexFunc(sources, func(layer *yamltree.Element) bool { return layer.Get("runtime", "endpoint").Text() != "" })
	for i, layer := range sources {
		runtime := layer.Get("runtime")
		for _, e := range []*yamltree.Element{runtime.Get("registries"), runtime.Get("patches"), layer.Get("paths", "containerd")} {
			if endpoint >= 0 && i >= endpoint && (e.Text() != "" || len(e.Items()) > 0) {
				e.Fail("is for Slipway's containerd, and Slipway leaves the runtime at runtime.endpoint alone")
			}
		}
	}
	image, version := n.Components.Kubelet.Image, strings.TrimPrefix(c.Kubernetes.String(), "v")
	if image != "" && c.Kubernetes.Minor != 0 && !release.NamesVersion(image, version) {
		sources.Last("components", keyKubelet, "image").Fail(
			"its tag must have the version %s, by which the kubelet's upgrades are judged", version)
	}
	if mounts := sources.Last("components", keyKubelet, "mounts"); len(mounts.Items()) > 0 && image == "" {
		mounts.Fail("has no effect without components.kubelet.image, so remove it")
	}
}

func readRuntime(e *yamltree.Element) (r Runtime) {
	e.DecodeStruct(&r)
	if r.Endpoint != "" {
		socket := strings.TrimPrefix(r.Endpoint, "unix://")
		if r.Endpoint = "unix://" + socket; !path.IsAbs(socket) || !validate.IsPlainPath(socket) {
			e.Get("endpoint").Fail("must be a socket on the host, such as unix:///var/run/crio/crio.sock")
		}
	}
	for _, item := range e.Get("waitFor").Items() {
		validate.HostPath(item, item.Text())
	}
	seen := yamltree.FirstSeen[string]{}
	for i, item := range e.Get("registries").Items() {
		r.Registries[i].check(item)
		seen.Unique(r.Registries[i].Name, item.Get("name"), "registry")
	}
	patches := lists.Map(r.Patches, Patch.Reveal)
	for i, item := range e.Get("patches").Items() {
		upstream.CheckPatch(item, patches[i], patches)
	}
	return r
}

// Folder is where containerd looks for the registry's settings.
func (r Registry) Folder() string { return layout.Registries + "/" + r.Name }

// BasicLogin is the user and the password as HTTP's basic authentication encodes them. Call it only if there is a password.
func (r Registry) BasicLogin() string {
	return base64.StdEncoding.EncodeToString([]byte(r.Username + ":" + r.Password.Reveal()))
}

func (r *Registry) check(e *yamltree.Element) {
	if host, _, ok := validate.SplitHostPort(r.Name, 0); r.Name != AnyRegistry && (!ok || !validate.IsHost(host)) {
		e.Get("name").Fail("must be a registry's HOST or HOST:PORT, such as registry.example.com:5000, or " + AnyRegistry)
	}
	for _, item := range e.Get("mirrors").Items() {
		if !validate.IsHTTPURL(item.Text()) || strings.ContainsAny(item.Text(), "?# \"'\\") {
			item.Fail("must be an https or http URL with no user or query, such as https://mirror.example.com")
		}
	}
	switch {
	case (r.Username == "") != (r.Password == nil):
		e.Fail("a username and a password go together")
	case r.Username != "" && r.Name == AnyRegistry:
		e.Get("username").FailKey("credentials are sent to one host; give them in an entry with its name")
	}
	validate.Certificates(e.Get("caCert"), &r.CACert)
}

// Patch is a TOML document for containerd's configuration: text given in place, or a secret.
type Patch Value

// Reveal returns the document.
func (p Patch) Reveal() string { return Value(p).Reveal() }

// MarshalJSON writes text as a bare string, which is how older applied specs have it.
func (p Patch) MarshalJSON() ([]byte, error) {
	if p.Secret == nil {
		return json.Marshal(p.Text)
	}
	return json.Marshal(Value(p))
}

// UnmarshalJSON reads what MarshalJSON writes.
func (p *Patch) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &p.Text) == nil {
		return nil
	}
	return json.Unmarshal(data, (*Value)(p))
}

// readPatch reads a secret patch, and checks it like one that is given in place.
func (r *resolver) readPatch(ref reference, all []Patch) (string, error) {
	text, err := r.readText(ref)
	if err != nil {
		return "", err
	}
	if err := upstream.CheckSecretPatch(text, lists.Map(all, Patch.Reveal)); err != nil {
		return "", err
	}
	return text, nil
}

package component

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"

	"github.com/slipway-k8s/slipway/internal/component/encode"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// Host is all that one host's components depend on.
type Host struct {
	Cluster *clusterfile.Cluster
	// Node has its name filled in.
	Node      clusterfile.Node
	System    state.System
	Artifacts release.Set
	// Staged are artifacts that the host keeps ready for an upgrade.
	Staged release.Set
	// ExtraImages is nil for a command that uploads nothing.
	ExtraImages *ExtraImages
	// Emulate is the minor that the control plane behaves as, or zero for its own.
	Emulate int
	// APIServers are the addresses of the control-plane hosts, sorted.
	APIServers []netip.Addr
	// Ahead says that the host's kubelet is newer than the other hosts' API servers may be.
	Ahead bool
	// FormerEndpoint, unless empty, is one more name of the API servers.
	FormerEndpoint string
	// Peers are the nodes that the pod network must reach.
	Peers []string
	Join  Join
	// Pinned, unless nil, replaces the kubelet's settings that need a drain.
	Pinned map[string]string
	Keys   Keys
	// GenerationGroup is that of the host's identity.
	GenerationGroup string
	// Yielding says that the file has no pod network, and the built-in one still has pods.
	Yielding bool
	// Released says that the host is to do without its balancer and Slipway's records.
	Released bool
}

// apiURL is how the host reaches whichever API server is ready.
func (h Host) apiURL() string {
	if h.Released {
		return "https://" + h.Cluster.API.Endpoint
	}
	return balancerURL
}

// apiUnits are those that must run for that.
func (h Host) apiUnits() []string {
	if h.Released {
		return nil
	}
	return []string{Balancer}
}

// artifact returns the zero value for one that is missing, which the plan
// refuses before it looks at any component.
func (h Host) artifact(name string) release.Artifact {
	a, _ := h.Artifacts.Find(name, h.System.Arch)
	return a
}

// Component is one thing that a host should have.
type Component struct {
	Name string
	// Needs names components of the same host that must be up to date first.
	Needs []string
	// Staging marks those that prepare a host without tying it to a cluster.
	Staging bool

	Binaries []agentapi.BinaryRequest
	// Agent is where the host keeps a copy of slipway-node for its units.
	Agent string
	// Upkeep is where it keeps slipway-upkeep.
	Upkeep string
	Images []release.Artifact
	// Pulls is an image that the host must have fetched before the process starts.
	Pulls        string
	Kernel       *agentapi.Kernel
	Dirs         []agentapi.Dir
	Labels       []agentapi.Label
	Certificates []state.Certificate
	// Served has the address at which a certificate is presented, by its path.
	Served map[string]string
	// Reloaded are the certificates that the process reads again by itself.
	Reloaded []string
	// Files are written in order, so a manifest comes after what it mounts.
	Files []File

	// Pending names settings of the file that wait for the node to be drained.
	Pending []string

	// Runner is nil for a component without a process.
	Runner *state.Runner
	Goal   state.Goal
	// Args are the flags of its process, and mounts what its pod sees of the host.
	Args   clusterfile.Args
	mounts []mount
	// FlagFiles are the paths in the flags that the user gives its process.
	FlagFiles []FlagFile
	// Trial asks the program about the user's settings. It is nil without any.
	Trial *agentapi.Trial
}

// File is a file or link of a component.
type File struct {
	agentapi.File
	// Live says that changing it needs no restart.
	Live bool
	// Equivalent is the digest of other content that is as good.
	Equivalent string
	// Yields says that whatever someone else puts in its place is as good.
	Yields bool
}

// Mounts are what the component's pod sees of the host.
func (c *Component) Mounts() []clusterfile.Mount {
	return lists.Map(c.mounts, func(m mount) clusterfile.Mount { return m.Mount })
}

// Matches says whether what was found needs no change.
func (f File) Matches(found state.File) bool {
	want := f.Describe()
	if f.Equivalent != "" && found.Digest == f.Equivalent {
		want.Digest = f.Equivalent
	}
	return found == want
}

// Describe returns the file as it would be observed.
func (f File) Describe() state.File {
	if f.Link != "" {
		return state.File{Link: f.Link}
	}
	return state.File{Digest: state.Digest(f.Content), Mode: f.Mode}
}

func file(path string, mode uint32, content []byte) File {
	return File{File: agentapi.File{Path: path, Mode: mode, Content: content}}
}

func link(path, target string) File { return File{File: agentapi.File{Path: path, Link: target}} }

func (f File) live() File {
	f.Live = true
	return f
}

func userFiles(files []clusterfile.File) []File {
	return lists.Map(files, func(f clusterfile.File) File {
		rendered := file(f.Path, uint32(f.Mode), []byte(f.Content.Reveal()))
		rendered.Secret = f.Content.IsSecret()
		return rendered
	})
}

// fingerprint sums up all that a process reads when it starts: its definition,
// and the component's files and certificates so far.
func (c *Component) fingerprint(definition ...[]byte) string {
	files := map[string]state.File{}
	for _, f := range c.Files {
		if !f.Live {
			files[f.Path] = f.Describe()
		}
	}
	return encode.ShortDigest(append(definition, encode.JSON(files), encode.JSON(c.Certificates), encode.JSON(c.Labels)))
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(fmt.Sprintf("component: %v", err))
	}
	return v
}

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

func hostPort(addr netip.Addr, port int) string {
	return net.JoinHostPort(addr.String(), strconv.Itoa(port))
}

func https(addr netip.Addr, port int) string { return "https://" + hostPort(addr, port) }

func localURL(port int, path string) string { return "http://" + hostPort(loopback, port) + path }

// balancerURL is how a host reaches whichever API server is ready.
var balancerURL = https(loopback, layout.BalancerPort)

// serving is a server's subject, with names and addresses sorted apart.
func serving(ca state.CA, commonName string, names ...string) state.Subject {
	subject := state.Subject{CA: ca, CommonName: commonName, Server: true}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if ip, err := netip.ParseAddr(name); err == nil {
			subject.IPs = append(subject.IPs, ip)
		} else if name != "" {
			subject.DNSNames = append(subject.DNSNames, name)
		}
	}
	return subject
}

// withGeneration lets a server prove its generation to a control plane that was replaced.
func (h Host) withGeneration(server state.Subject) state.Subject {
	if h.GenerationGroup != "" {
		server.Groups = []string{h.GenerationGroup}
	}
	return server
}

func client(ca state.CA, commonName string, groups ...string) state.Subject {
	return state.Subject{CA: ca, CommonName: commonName, Groups: groups, Client: true}
}

// localNames are the ways in which a host is addressed by itself and by others.
func (h Host) localNames() []string {
	return append(h.ownNames(), "localhost", loopback.String())
}

func (h Host) ownNames() []string {
	return append([]string{h.Node.Name}, lists.Map(h.Node.Address, netip.Addr.String)...)
}

func pkiPath(name string) string { return layout.PKI + "/" + name }

// pair is a certificate under the PKI folder, named without its extension.
func pair(name string, subject state.Subject) state.Certificate {
	return state.Certificate{Path: pkiPath(name + ".crt"), Form: state.Pair, Subject: subject}
}

// kubeconfig points at the host's own API server, so that a component is never
// newer than the server that it talks to.
func (h Host) kubeconfig(path string, subject state.Subject) state.Certificate {
	return state.Certificate{Path: path, Form: state.Kubeconfig, Subject: subject, URL: https(h.Node.IP(), layout.APIServerPort)}
}

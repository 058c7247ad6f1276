package component

import (
	"cmp"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component/apiobject"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// definitions lists every component of a host, each after those that it needs.
var definitions []*Definition

// The list cannot be the variable's initializer, because some render functions read it.
func init() {
	definitions = []*Definition{
		&systemDefinition,
		&binariesDefinition,
		&pathsDefinition,
		&containerdDefinition,
		&imagesDefinition,
		&balancerDefinition,
		&listenerDefinition,
		&ownFilesDefinition,
		&ownServicesDefinition,
		&kubeletDefinition,
		&etcdDefinition,
		&apiServerDefinition,
		&controllerManagerDefinition,
		&schedulerDefinition,
		&adminDefinition,
		&virtualIPDefinition,
		&upkeepDefinition,
		&podNetworkDefinition,
		&ownPodsDefinition,
	}
}

// Definition says what is true of a component on every host. The planner asks it, and so needs no table of its own.
// Each definition is in its component's file, and must not be changed.
type Definition struct {
	// Name is empty for the user's services and static pods, whose names come from the cluster file.
	Name string
	// ShortName is what slipway restart and slipway logs call its process. It is empty for a component without one.
	ShortName string
	// ControlPlaneOnly says that workers never have it.
	ControlPlaneOnly bool
	// Optional says that its process is stopped and removed once the cluster file no longer asks for it.
	Optional bool
	// RunsPods says that static pods start, or can be observed again, as soon as its process is up.
	RunsPods bool
	// HoldsLease says that its processes elect a leader, through a lease that has the component's name.
	HoldsLease bool
	// Trusts are the CAs whose trust files its process reads only when it starts.
	Trusts []state.CA
	// LenientConfig is the path of a configuration file in which its program ignores the settings that it does not
	// know. No health check would show such a mistake, so the program is asked before the file is written.
	LenientConfig string
	// NeedsObject is set for a process that writes to its own host's API server. The process is not started until
	// that server is up to date, takes writes, and has this object.
	NeedsObject *state.ObjectRef

	// ports are the TCP ports that its process listens on.
	ports []uint16
	// stage is the stage of an upgrade at which it gets its new version. It is empty for that of the nodes.
	stage state.Stage
	// settings picks its own part out of a node's settings, and image the image that those give it.
	settings func(clusterfile.Settings) clusterfile.Settings
	image    func(clusterfile.Components) string
	// installStop is how its program is made to judge its flags on a host that has no runtime yet.
	installStop *stop
	// access returns the objects that the API must have for its sake.
	access func() []apiobject.Object

	// wanted says that the cluster file asks for it. It is nil for a component that is always there.
	wanted func(Host) bool
	// A definition has one of these. renderEach is for those of which a host has any number.
	render     func(Host) Component
	renderEach func(Host) []Component
}

// DefinitionOf returns an empty definition for a name that is no component of a host.
func DefinitionOf(name string) *Definition {
	switch {
	case strings.HasPrefix(name, layout.OwnServicePrefix):
		return &ownServicesDefinition
	case strings.HasPrefix(name, layout.OwnPodPrefix):
		return &ownPodsDefinition
	}
	for _, d := range definitions {
		if d.Name == name && name != "" {
			return d
		}
	}
	return &Definition{}
}

// FitsRole says that a node of the given role can have the component.
func (d *Definition) FitsRole(role clusterfile.Role) bool {
	return !d.ControlPlaneOnly || role == clusterfile.ControlPlane
}

// UpgradeStage is the stage of an upgrade step at which the component gets its new version.
func (d *Definition) UpgradeStage() state.Stage { return cmp.Or(d.stage, state.NodeStage) }

// Settings returns only what a node's settings say about the component.
func (d *Definition) Settings(all clusterfile.Settings) clusterfile.Settings {
	if d.settings == nil {
		return clusterfile.Settings{}
	}
	return d.settings(all)
}

// OwnImage returns the image that the cluster file gives the component in place of the release's, or "".
func (d *Definition) OwnImage(all clusterfile.Components) string {
	if d.image == nil {
		return ""
	}
	return d.image(all)
}

func (d *Definition) isWanted(h Host) bool { return d.wanted == nil || d.wanted(h) }

// ForHost lists what a host should have, each component after those that it needs.
func ForHost(h Host) []Component {
	var all []Component
	for _, d := range definitions {
		switch {
		case !d.FitsRole(h.Node.Role) || !d.isWanted(h):
		case d.render != nil:
			all = append(all, d.render(h))
		default:
			all = append(all, d.renderEach(h)...)
		}
	}
	h.awaitExtraImages(all)
	return all
}

// Names lists the components whose definitions match, in the order in which they start.
func Names(matches func(*Definition) bool) []string {
	var names []string
	for _, d := range definitions {
		if d.Name != "" && matches(d) {
			names = append(names, d.Name)
		}
	}
	return names
}

// LeaseHolders lists the components that elect a leader.
func LeaseHolders() []string { return Names(func(d *Definition) bool { return d.HoldsLease }) }

// Trusting lists the components that must restart to trust another CA in the place of this one.
func Trusting(ca state.CA) []string {
	return Names(func(d *Definition) bool { return slices.Contains(d.Trusts, ca) })
}

// ShortNames maps the short name of each process to its full name.
func ShortNames() map[string]string {
	names := map[string]string{}
	for _, d := range definitions {
		if d.ShortName != "" {
			names[d.ShortName] = d.Name
		}
	}
	return names
}

// OwnImages has, by component, each image that the cluster file gives a node in place of the release's.
func OwnImages(all clusterfile.Components) map[string]string {
	images := map[string]string{}
	for _, d := range definitions {
		if image := d.OwnImage(all); image != "" {
			images[d.Name] = image
		}
	}
	return images
}

// NodePorts lists the TCP ports that every node of a cluster listens on.
func NodePorts(c *clusterfile.Cluster) []uint16 {
	all := ports(c, false)
	if c.Network.KubeProxy != networking.None {
		all = append(all, layout.KubeProxyHealthPort)
	}
	return all
}

// ControlPlanePorts lists the TCP ports that a control-plane node listens on besides those.
func ControlPlanePorts(c *clusterfile.Cluster) []uint16 { return ports(c, true) }

func ports(c *clusterfile.Cluster, ofControlPlane bool) []uint16 {
	var all []uint16
	for _, d := range definitions {
		if d.ControlPlaneOnly == ofControlPlane && d.isWanted(Host{Cluster: c}) {
			all = append(all, d.ports...)
		}
	}
	return all
}

// accessObjects returns what the API must have for the sake of a cluster's components, in the order of their names.
func accessObjects(c *clusterfile.Cluster) []apiobject.Object {
	var all []apiobject.Object
	names := Names(func(d *Definition) bool { return d.access != nil && d.isWanted(Host{Cluster: c}) })
	for _, name := range slices.Sorted(slices.Values(names)) {
		all = append(all, DefinitionOf(name).access()...)
	}
	return all
}

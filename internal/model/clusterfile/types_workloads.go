package clusterfile

import (
	"encoding/json"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/validate"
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
	Manifest Manifest `json:"manifest" required:"true"`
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

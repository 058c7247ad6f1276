//go:build e2e

package rig

import "encoding/json"

// Paths is the key paths.
type Paths struct {
	Etcd       string `json:"etcd,omitzero"`
	Containerd string `json:"containerd,omitzero"`
	Kubelet    string `json:"kubelet,omitzero"`
}

// Runtime is the key runtime.
type Runtime struct {
	Endpoint   string     `json:"endpoint,omitzero"`
	WaitFor    []string   `json:"waitFor,omitzero"`
	Registries []Registry `json:"registries,omitzero"`
	Patches    []string   `json:"patches,omitzero"`
}

// Registry is an entry of registries.
type Registry struct {
	Name     string   `json:"name"`
	Mirrors  []string `json:"mirrors,omitzero"`
	Username string   `json:"username,omitzero"`
	Password Value    `json:"password,omitzero"`
	CACert   string   `json:"caCert,omitzero"`
}

// Service is an entry of services.
type Service struct {
	Name        string           `json:"name"`
	Nodes       []string         `json:"nodes,omitzero"`
	Folders     []string         `json:"folders,omitzero"`
	Files       []HostFile       `json:"files,omitzero"`
	WaitFor     []string         `json:"waitFor,omitzero"`
	Command     []string         `json:"command,omitzero"`
	Env         map[string]Value `json:"env,omitzero"`
	Run         string           `json:"run,omitzero"`
	Health      Health           `json:"health,omitzero"`
	AfterStop   []string         `json:"afterStop,omitzero"`
	Image       string           `json:"image,omitzero"`
	Mounts      []Mount          `json:"mounts,omitzero"`
	Tmpfs       []string         `json:"tmpfs,omitzero"`
	HostNetwork bool             `json:"hostNetwork,omitzero"`
	HostPID     bool             `json:"hostPID,omitzero"`
	Privileged  bool             `json:"privileged,omitzero"`
}

// Health is the key health.
type Health struct {
	URL     string   `json:"url,omitzero"`
	Command []string `json:"command,omitzero"`
}

// StaticPod is an entry of staticPods.
type StaticPod struct {
	Name     string          `json:"name"`
	Nodes    []string        `json:"nodes,omitzero"`
	Manifest json.RawMessage `json:"manifest"`
}

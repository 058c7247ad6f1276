package state

import (
	"encoding/json"
	"strings"

	"github.com/slipway-k8s/slipway/internal/model/layout"
)

// Kubeadm is the installation on a host that kubeadm set up, or that Slipway released.
type Kubeadm struct {
	// Claimed is the host as it would be observed after a claim, but for its identity.
	Claimed *Host `json:"claimed"`
	// Node is the name that its kubelet goes by.
	Node string `json:"node"`
	// Pods has the manifests of the control plane as JSON, by component.
	Pods map[string]json.RawMessage `json:"pods,omitempty"`
	// OtherPods are the paths of all other manifests.
	OtherPods []string `json:"otherPods,omitempty"`

	KubeletFlags map[string][]string `json:"kubeletFlags,omitempty"`
	KubeletEnv   map[string]string   `json:"kubeletEnv,omitempty"`
	// UnitEdits has the directives that someone added to the kubelet's unit, or to a drop-in
	// that an adoption hides, by path.
	UnitEdits map[string][]string `json:"unitEdits,omitempty"`
	// KubeletConfig, SchedulerConfig and AuditPolicy are the files that flags name, as JSON.
	KubeletConfig   json.RawMessage `json:"kubeletConfig,omitempty"`
	SchedulerConfig json.RawMessage `json:"schedulerConfig,omitempty"`
	AuditPolicy     json.RawMessage `json:"auditPolicy,omitempty"`

	// Encrypts says that the API server writes Secrets encrypted.
	Encrypts bool `json:"encrypts,omitempty"`
	// Networks are the paths of the CNI configurations that are not Slipway's.
	Networks []string `json:"networks,omitempty"`
	// Obstacles say why the host cannot be claimed.
	Obstacles []string `json:"obstacles,omitempty"`
}

// ControlPlane says that the host runs a part of the control plane.
func (k *Kubeadm) ControlPlane() bool { return len(k.Pods) > 0 }

// Runtime is a container runtime that a host had before Slipway, and keeps.
type Runtime struct {
	Endpoint string `json:"endpoint"`
	// Name is its own word for itself, such as containerd or cri-o.
	Name string `json:"name"`
	// Cgroupfs says that it manages cgroups itself, and not through systemd.
	Cgroupfs bool `json:"cgroupfs,omitempty"`
	// OtherCNI says that it looks for CNI plugins or their configuration elsewhere than usual.
	OtherCNI bool `json:"otherCNI,omitempty"`
	// Problem says why one that was asked for cannot be used.
	Problem string `json:"problem,omitempty"`
}

// Foreign is false for the zero value, which stands for Slipway's containerd.
func (r Runtime) Foreign() bool { return r.Endpoint != "" }

// TakesImages says that Slipway can put images into it. Any other pulls them.
func (r Runtime) TakesImages() bool { return !r.Foreign() || r.Name == "containerd" }

// Socket is the path at which it listens.
func (r Runtime) Socket() string {
	if !r.Foreign() {
		return layout.CRISocket
	}
	return strings.TrimPrefix(r.Endpoint, "unix://")
}

// Claim returns a copy of the host as it is once it belongs to a cluster.
func (k *Kubeadm) Claim(identity Identity) *Host {
	h := k.Claimed.Clone()
	h.Identity = &identity
	return h
}

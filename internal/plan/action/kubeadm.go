package action

import (
	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// Claim makes what kubeadm put on a host Slipway's, and stops nothing.
type Claim agentapi.ClaimRequest

func (a Claim) Predict(_ *state.Cluster, h *state.Host) {
	*h = *h.Kubeadm.Claim(a.Identity)
	kubelet := h.Processes[component.Kubelet]
	kubelet.Artifact.Version, kubelet.Pinned = a.KubeletVersion, a.Pinned
	h.Processes[component.Kubelet] = kubelet
}

// LetGo takes the balancer and the records from a host, which makes it kubeadm's.
type LetGo agentapi.ReleaseRequest

func (LetGo) Predict(_ *state.Cluster, h *state.Host) {
	node := h.Identity.Node
	*h = *state.NewHost(h.Now, h.System)
	h.Kubeadm = &state.Kubeadm{Node: node, Claimed: state.NewHost(h.Now, h.System)}
}

package action

import (
	"maps"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// RepairRecords writes a host's inventory anew from its intact file, and sets other damaged records aside.
type RepairRecords struct{}

func (RepairRecords) Predict(_ *state.Cluster, h *state.Host) { h.Damaged = nil }

// StoreQueue records the queue on a control-plane host.
type StoreQueue struct{ Queue state.Queue }

func (a StoreQueue) Predict(_ *state.Cluster, h *state.Host) { h.Queue = &a.Queue }

// RebuildInventory makes a new inventory on a host, and changes nothing else there.
type RebuildInventory struct {
	Request agentapi.RebuildRequest
	// The rest is only for the prediction.
	Reports  map[string][]string
	Sysctls  map[string]string
	Lifetime time.Duration
}

// Predict expects what the host could not report without an inventory to be as the file has it.
func (a RebuildInventory) Predict(c *state.Cluster, h *state.Host) {
	req := a.Request
	h.Identity, h.Remains = &req.Identity, nil
	h.Damaged = lists.Without(h.Damaged, func(path string) bool { return strings.HasSuffix(path, "/host.json") })
	MakeDirs{Dirs: req.Dirs}.Predict(c, h)
	maps.Copy(h.Sysctls, a.Sysctls)
	for _, f := range req.Files {
		if _, seen := h.Files[f.Path]; !seen {
			h.Files[f.Path] = f.File
		}
	}
	for _, cert := range req.Certificates {
		if _, seen := h.Credentials[cert.Path]; !seen {
			Issue{Certificates: []state.Certificate{cert}, Lifetime: a.Lifetime}.Predict(c, h)
		}
	}
	for path, credential := range h.Credentials {
		credential.Serial = req.CertificateSerial
		h.Credentials[path] = credential
	}
	for _, ref := range req.Images {
		h.Imported[ref] = true
	}
	for _, r := range req.Runners {
		p := h.Processes[r.Name]
		p.Artifact, p.Pinned, p.Inherited, p.Report = r.Artifact, r.Pinned, r.Inherited, a.Reports[r.Name]
		h.Processes[r.Name] = p
	}
}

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

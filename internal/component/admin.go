package component

import (
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// Admin names root's kubectl and kubeconfig.
const Admin = "admin-access"

var adminDefinition = Definition{Name: Admin, ControlPlaneOnly: true, render: admin}

// AdminKubeconfig is root's.
const AdminKubeconfig = layout.Kubernetes + "/admin.conf"

// The user and group of an administrator, as kubeadm names them. The group's
// rights come from a binding, so unlike system:masters they can be taken away.
const (
	AdminUser  = "kubernetes-admin"
	AdminGroup = "kubeadm:cluster-admins"
)

// admin lets root on a control-plane host use the cluster.
func admin(h Host) Component {
	kubeconfig := h.kubeconfig(AdminKubeconfig, client(state.ClusterCA, AdminUser, AdminGroup))
	if h.Released {
		kubeconfig.URL = h.apiURL()
	}
	return Component{
		Name: Admin, Needs: []string{Binaries},
		Certificates: []state.Certificate{kubeconfig}, Files: []File{h.binLink(release.Kubectl)},
	}
}

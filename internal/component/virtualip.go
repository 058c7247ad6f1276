package component

import (
	flowv1 "k8s.io/api/flowcontrol/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/component/apiobject"
	"github.com/slipway-k8s/slipway/internal/model/daemon"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// VirtualIP names the daemon that holds the API's virtual address.
const VirtualIP = layout.VirtualIPUnit

var virtualIPDefinition = Definition{
	Name:             VirtualIP,
	ShortName:        "virtual-ip",
	ControlPlaneOnly: true,
	Optional:         true,
	NeedsObject:      &state.ObjectRef{Kind: "RoleBinding", Namespace: metav1.NamespaceSystem, Name: virtualIPUser},
	ports:            []uint16{layout.VirtualIPHealthPort},
	access:           virtualIPAccess,
	wanted:           func(h Host) bool { return h.Cluster.API.VirtualIP != "" },
	render:           virtualIP,
}

const virtualIPUser = "slipway:virtual-ip"

func virtualIP(h Host) Component {
	virtual := h.Cluster.API.Virtual()
	configFile := daemonConfig("virtual-ip", daemon.VirtualIPConfig{
		Format: daemon.Format, Node: h.Node.Name, Virtual: virtual, Address: h.Node.Address.Like(virtual),
		Server: https(h.Node.IP(), layout.APIServerPort), CAFile: layout.CACert,
		CertFile: layout.VirtualIPCert, KeyFile: layout.VirtualIPKey, Health: hostPort(loopback, layout.VirtualIPHealthPort),
	})
	c := Component{
		Name: VirtualIP, Needs: []string{Binaries, APIServer}, Files: []File{configFile},
		Certificates: []state.Certificate{pair("virtual-ip", client(state.ClusterCA, virtualIPUser))},
	}
	c.reloadsCertificates()
	c.runService(service{
		description: "Slipway's virtual address for the Kubernetes API",
		follows:     []string{recovery},
		command:     []string{agentPath, "virtual-ip", configFile.Path},
		settings:    []string{"OOMScoreAdjust=-999"},
		health:      state.Probe{URL: localURL(layout.VirtualIPHealthPort, "/healthz")},
	})
	return c
}

func virtualIPAccess() []apiobject.Object {
	meta, leases := apiobject.InSystem(virtualIPUser), []string{"leases"}
	group := []string{"coordination.k8s.io"}
	// The lease must not wait in line behind other users' requests.
	priority := apiobject.New("flowcontrol.apiserver.k8s.io/v1", "FlowSchema", &flowv1.FlowSchema{
		ObjectMeta: metav1.ObjectMeta{Name: VirtualIP},
		Spec: flowv1.FlowSchemaSpec{
			PriorityLevelConfiguration: flowv1.PriorityLevelConfigurationReference{Name: "leader-election"}, MatchingPrecedence: 200,
			Rules: []flowv1.PolicyRulesWithSubjects{{
				Subjects: []flowv1.Subject{{Kind: flowv1.SubjectKindUser, User: &flowv1.UserSubject{Name: virtualIPUser}}},
				ResourceRules: []flowv1.ResourcePolicyRule{{
					Verbs: []string{"*"}, APIGroups: group, Resources: leases, Namespaces: []string{meta.Namespace},
				}},
			}},
		},
	})
	// It is made by a PUT, whose right to create can be held to a name.
	hold := rbacv1.PolicyRule{
		APIGroups: group, Resources: leases, ResourceNames: []string{daemon.VirtualIPLease}, Verbs: []string{"get", "create", "update"},
	}
	return append([]apiobject.Object{priority}, apiobject.BoundRole(meta, hold, apiobject.User(virtualIPUser))...)
}

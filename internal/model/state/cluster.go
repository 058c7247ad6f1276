package state

import (
	"encoding/json"
	"errors"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"
)

// Fact is an observation that may have failed. The zero value is unknown.
type Fact[T any] struct {
	value *T
	cause error
}

// Observed makes a fact from the result of an observation.
func Observed[T any](value *T, err error) Fact[T] {
	if err != nil {
		return Fact[T]{cause: err}
	}
	return Fact[T]{value: value}
}

// Get returns the value, or nil if it is unknown.
func (f Fact[T]) Get() *T { return f.value }

// Cause says why the value is unknown, and is nil if it is known.
func (f Fact[T]) Cause() error {
	if f.value == nil && f.cause == nil {
		return errNotObserved
	}
	return f.cause
}

var errNotObserved = errors.New("not observed")

// Cluster is one view of everything that the cluster file describes.
type Cluster struct {
	// Hosts is keyed by the node's address in the file.
	Hosts map[netip.Addr]Fact[Host]
	Etcd  Fact[Etcd]
	API   Fact[API]
	// Addons has the user's by name, also those that have left the file. It is nil unless they were looked at.
	Addons map[string]Addon
}

// Clone returns a copy whose maps can be changed. Records are shared, so they
// must be replaced and never edited.
func (c Cluster) Clone() Cluster {
	c.Hosts, c.Addons = maps.Clone(c.Hosts), maps.Clone(c.Addons)
	for addr, fact := range c.Hosts {
		if h := fact.Get(); h != nil {
			c.Hosts[addr] = Observed(h.Clone(), nil)
		}
	}
	if api := c.API.Get(); api != nil {
		copied := *api
		copied.Nodes, copied.Objects, copied.Leaders = maps.Clone(api.Nodes), maps.Clone(api.Objects), maps.Clone(api.Leaders)
		copied.Pods, copied.Endpoints = slices.Clone(api.Pods), slices.Clone(api.Endpoints)
		c.API = Observed(&copied, nil)
	}
	if etcd := c.Etcd.Get(); etcd != nil {
		c.Etcd = Observed(&Etcd{slices.Clone(etcd.Members), etcd.Alarms}, nil)
	}
	return c
}

// API is what the Kubernetes API holds.
type API struct {
	Nodes map[string]Node
	// Objects are the ones that Slipway manages, as JSON.
	Objects map[ObjectRef]json.RawMessage
	// Pods are those of kube-proxy, CoreDNS and its caches.
	Pods []Pod
	// Leaders has the lease's holder for the scheduler and the controller manager.
	Leaders map[string]string
	// NewLeader says that the controller manager's has yet to show that it can go on leading.
	NewLeader bool
	// Endpoints are the API servers behind the kubernetes Service.
	Endpoints []netip.Addr
	// DataID is the UID of the namespace kube-system, which only an empty etcd makes anew.
	// It is empty until then.
	DataID string
	// SomePolicy names one of the cluster's NetworkPolicies, and is empty if it has none.
	SomePolicy string
}

// ObjectRef names an object of the API.
type ObjectRef struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

func (r ObjectRef) String() string { return r.Kind + "/" + r.Name }

// Workload says that the object runs pods.
func (r ObjectRef) Workload() bool { return r.Kind == "DaemonSet" || r.Kind == "Deployment" }

// Node is a Node object.
type Node struct {
	Address netip.Addr
	Ready   bool
	// Problem says why it is not Ready.
	Problem string
	Version string
	// Since is when it last became Ready, or ceased to be.
	Since time.Time
	// BootID is the one that its kubelet last reported.
	BootID string
	// Drained says that it is cordoned, and has no pod that must go before its kubelet restarts.
	Drained bool
	// Lingering says that an evicted CoreDNS pod is still answering its last queries there.
	Lingering bool
	// CordonedBySlipway is false for a cordon of anyone else's.
	CordonedBySlipway bool
	// Cordoned says that it takes no new pods, and CordonedByOther that Slipway will not lift that.
	Cordoned, CordonedByOther bool
	// Alerts is replaced, and never edited.
	Alerts map[AlertKind]Alert
	Metadata
}

// Vacant says that the Node's host can go down without cutting a pod short.
func (n Node) Vacant() bool { return n.Drained && !n.Lingering }

// Metadata are the labels, annotations and taints of a Node.
type Metadata struct {
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	Taints      []Taint           `json:"taints,omitempty"`
}

// Equal says whether both have the same labels, annotations and taints.
func (m Metadata) Equal(other Metadata) bool {
	return maps.Equal(m.Labels, other.Labels) && maps.Equal(m.Annotations, other.Annotations) && slices.Equal(m.Taints, other.Taints)
}

// Taint is a taint of a Node, with the API's field names.
type Taint struct {
	Key       string `json:"key"`
	Value     string `json:"value,omitempty"`
	Effect    string `json:"effect"`
	TimeAdded string `json:"timeAdded,omitempty"`
}

// Pod is a pod of a workload that Slipway manages.
type Pod struct {
	Name string
	// App is its WorkloadLabel, or else its AppLabel.
	App         string
	Node        string
	Fingerprint string
	Ready       bool
	// Problem says why it is not Ready.
	Problem string
	// Restarts counts the runs of its container that have ended.
	Restarts int
}

// The labels by which Slipway finds its objects and their pods.
const (
	ManagedByLabel = "app.kubernetes.io/managed-by"
	ManagedBy      = "slipway"
	AppLabel       = "k8s-app"
	// WorkloadLabel tells apart the workloads that share an AppLabel.
	WorkloadLabel = "slipway/workload"
)

// Budget is a disruption budget that allows no eviction of pods that a drain would evict.
type Budget struct {
	Namespace, Name string
	// Healthy of its pods are, and it wants Desired to stay so.
	Healthy, Desired int
	// Nodes are where those pods run.
	Nodes []string
}

// DeprecatedAPI is one that an API server has been asked for since it started.
type DeprecatedAPI struct {
	// Name is the resource, its version and its group, as kubectl takes them.
	Name string
	// RemovedIn is the first minor without it.
	RemovedIn int
}

// AwaitsNetwork says that the Node is not Ready for want of a pod network, which the kubelet reports only in its message.
func (n Node) AwaitsNetwork() bool {
	return !n.Ready && strings.Contains(n.Problem, "NetworkPluginNotReady")
}

// OutsideView is what the API tells a user who may only read it.
type OutsideView struct {
	// Name is empty unless kubeadm's ConfigMap has it.
	Name string
	// Version is that of the API server that answered.
	Version string
	// FailedChecks are those of that server's /readyz.
	FailedChecks []string
	// Expires is the first end in that server's chain of certificates. It is zero without TLS.
	Expires time.Time
	// Nodes is nil if the user may not list them, as with the view role.
	Nodes map[string]Node
	// ControlPlane has the control plane's static pods, with the component as their App.
	ControlPlane []Pod
	// Daemons has the pods of kube-system's DaemonSets, with the DaemonSet as their App.
	Daemons []Pod
	// Workloads are kube-system's DaemonSets and Deployments.
	Workloads []WorkloadCount
	// Expected names the workloads that kubeadm's ConfigMap says the cluster has.
	Expected []string
}

// WorkloadCount is how many of a workload's pods are ready.
type WorkloadCount struct {
	Name   string `json:"name"`
	Ready  int    `json:"ready"`
	Wanted int    `json:"wanted"`
}

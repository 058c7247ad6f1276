package state

import "time"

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

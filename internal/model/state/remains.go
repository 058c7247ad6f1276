package state

import "encoding/json"

// Remains is what the files of a host say about it, once it has lost both files of its inventory.
type Remains struct {
	// Node is the name in its kubelet's certificate.
	Node string `json:"node"`
	// ClusterID is empty on a worker of a cluster that was never restored.
	ClusterID  string `json:"clusterID,omitempty"`
	Generation int    `json:"generation,omitempty"`
	// Members are those with which its etcd began.
	Members       []Member            `json:"members,omitempty"`
	KubeletConfig json.RawMessage     `json:"kubeletConfig,omitempty"`
	KubeletFlags  map[string][]string `json:"kubeletFlags,omitempty"`
}

// FixedSettings are those that a cluster can never change, as a control plane's own files have them. Ranges are joined by commas.
type FixedSettings struct {
	PodCIDRs     string `json:"podCIDRs,omitempty"`
	ServiceCIDRs string `json:"serviceCIDRs,omitempty"`
	DNSDomain    string `json:"dnsDomain,omitempty"`
	EtcdPrefix   string `json:"etcdPrefix,omitempty"`
}

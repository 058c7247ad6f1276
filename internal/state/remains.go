package state

import "encoding/json"

// Remains is what the files of a host say about it, once it has lost both files of its ledger.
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

// Package convert turns another installer's description of a cluster into a
// cluster file. It does no I/O; callers hand it the files.
//
// Each format reads the values of package input, and whatever it leaves is listed.
// What Slipway accepts is not repeated here; clusterfile.Parse is asked.
//
// # What is carried over
//
// The format is told from the content. The new file has only what differs from Slipway's defaults. What all
// nodes share is at the top level, and what those of one role share is in a group. The list of what is left
// shows no values. It includes fields that were carried over only in part, that another overrides on every node,
// or that Slipway manages or refuses. Notes tell of differences that no field stands for, such as the pod
// network. A cluster without kube-proxy also gets no pod network, since the built-in one needs it.
//
// A flag, label, annotation or configuration field is left out if its name or text looks like a secret. Of
// environment variables, only Go's runtime settings, TZ, SSL_CERT_*, ETCD_*, KUBE_* and proxies without a login
// are kept.
//
// An input is refused if a host has no address or a name of over 253 characters, or if it has more than
// 5,000 nodes.
//
// # The formats
//
// KubeOne's privateAddress is the address, and its publicAddress the SSH host. The default ranges are Slipway's.
//
// CKE has no default ranges. The pod range is the clusterCIDR or --cluster-cidr of its options, or else
// Slipway's. taint_control_plane stands for Slipway's usual taint.
//
// k0sctl's privateAddress is the address, or else that of ssh or openSSH. Of installFlags, those for labels, taints,
// the worker profile and the kubelet count. The first virtual address of keepalived becomes api.virtualIP.
//
// RKE1's internal_address is the address, and its address the SSH host and the default name. A host with the
// roles controlplane and worker runs workloads. The default ranges are 10.42.0.0/16 and 10.43.0.0/16.
//
// A sealos file is read with its kubeadm (v1beta3, v1beta4), kubelet and kube-proxy documents. The version is
// the tag of the kubernetes image. The default ranges are 100.64.0.0/10 and 10.96.0.0/22.
//
// kubespray's default ranges are 10.233.64.0/18 and 10.233.0.0/18, and its inventory is read like this:
//   - Host ranges such as node[01:10], :children, :vars, group_vars and host_vars have Ansible's precedence.
//   - The nodes are the hosts of kube_control_plane and kube_node, or of kube-master and kube-node. A host in
//     both is a control-plane node that runs workloads. Other groups only lend their variables to their hosts.
//   - The address is ip, or else access_ip, or else the address that Ansible connects to.
//   - The first host of the group bastion, the host of that name, or a ProxyJump among ssh's arguments becomes ssh.jump.
//   - The first control-plane host's variables give the settings of the cluster as a whole.
package convert

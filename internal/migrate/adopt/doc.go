// Package adopt describes a running kubeadm cluster in the terms of a cluster file.
// It does no I/O.
//
// # Where each setting comes from
//
// What runs counts for more than what kubeadm's ConfigMaps say, and a difference between them is listed. Only
// what differs from Slipway's defaults is written.
//
//   - kubeadm-config (v1beta3 or v1beta4) gives name, api.endpoint and api.extraNames. The API server's
//     certificate adds to the names.
//   - The static pod manifests give the version, the ranges, each component's args, env and mounts, and the
//     scheduler's configuration. A variable whose name or value looks secret is left out, unless it is a path.
//     An audit log without limits keeps all its files.
//   - Each kubelet's command line and configuration, kubeadm-flags.env, /etc/default/kubelet and
//     /etc/sysconfig/kubelet give components.kubelet, network.dnsDomain and dns.podNameserver.
//     --pod-infra-container-image is dropped, since 1.35 removes it.
//   - An unreachable node is listed, and described from its mirror pods and from kubelet-config, or else the
//     newest kubelet-config-1.NN that is not ahead of the cluster.
//   - kube-proxy gives components.kubeProxy and network.kubeProxy, which is none if it runs nowhere.
//   - CoreDNS gives dns.corefile and dns.replicas, or dns.managed: false if its Deployment was changed in other
//     ways.
//   - The encryption configuration gives security.encryptSecrets. No key goes into the file.
//   - An audit policy at /etc/kubernetes/audit-policy.yaml becomes security.auditPolicy. One at another path
//     stays a flag and a mount.
//   - Nodes give names, addresses, roles, zones, taints, and labels without a prefix. Other labels stay on the
//     Node.
package adopt

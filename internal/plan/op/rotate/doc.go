// Package rotate replaces certificates, CAs and keys in stages.
//
// A rotation only makes the next key set. The set records the serial at which each process last had to read the keys,
// and that is part of the process's fingerprint. A healthy process with the right fingerprint has therefore loaded the
// stage. Live reloading would save restarts, but would give no such proof.
//
// In a rotation, the stage trust accepts the new key beside the old one. switch has it sign or encrypt, and reissues
// certificates. refresh restarts the kubelets, and waits until every running pod has the new ca.crt or token. pods
// restarts kube-proxy and CoreDNS, and asks the user about other pods. drop stops accepting the old key. An expired CA
// has only the stage replace. Otherwise the order is:
//   - For certs: switch.
//   - For the cluster CA: trust, refresh, pods, switch, drop.
//   - For the service-account key: trust, switch, refresh, pods, drop.
//   - For the etcd CA, the front-proxy CA and the encryption key: trust, switch, drop. Before an encryption key is
//     dropped, every Secret is rewritten and checked in etcd. Turning encryption on or off takes the same stages.
package rotate

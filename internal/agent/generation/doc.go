// Package generation finds out from other hosts whether a cluster has been restored or
// recovered. It needs no port of its own: kubelets and API servers have their generation
// in the certificates that they present, which nobody can forge without the CA's key.
//
// A control-plane host asks before its kubelet starts, for at most a second, and then every five seconds from
// its balancer's unit. One round asks up to 32 nodes. A certificate of another cluster or CA proves nothing.
//
// One server's proof is enough if it goes back to a CA that the host trusts, also through later rotations. So is one
// that goes back to a CA which the host has seen retired, because a restore of an older backup brings that CA back. Its
// key may have leaked, so only the cluster's members are asked: whoever has the key must also hold a member's address.
package generation

// Package generation finds out from other hosts whether a cluster has been restored or
// recovered. It needs no port of its own: kubelets and API servers have their generation
// in the certificates that they present, which nobody can forge without the CA's key.
//
// A control-plane host asks before its kubelet starts, for at most a second, and then every five seconds from
// its balancer's unit. One round asks up to 32 nodes. A certificate of another cluster or CA proves nothing, and
// neither does one of a CA that a rotation has retired, since that key may have leaked.
package generation

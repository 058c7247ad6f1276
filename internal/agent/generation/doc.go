// Package generation finds out from other hosts whether a cluster has been restored or
// recovered. It needs no port of its own: kubelets and API servers have their generation
// in the certificates that they present, which nobody can forge without the CA's key.
//
// A control-plane host asks before its kubelet starts, for at most a second, and then every five seconds from
// its balancer's unit. One round asks up to 32 nodes. A certificate of another cluster or CA proves nothing.
//
// One server's proof is enough if it goes back to a CA that the host trusts, also through later rotations.
//
// A restore of an older backup brings back a CA that the host has seen retired, and whose key may have leaked.
// A proof that goes back to such a CA counts at an address of the control plane, or at those of two workers.
// At one worker's it counts only if no other node answers as part of the host's own generation. So it takes more than
// that key and a worker to stop a control plane that any other node follows.
package generation

// Package balancer is the node-local API balancer: a TCP pass-through that
// sends each connection to an API server that says it is ready.
//
// It prefers its own host's server. When none is ready, it holds a new connection for up to 3 seconds, and then
// goes by what /readyz shows. A server gets the connection if it fails a check other than etcd's, as while it
// starts or shuts down, or if it takes up to 6 seconds to answer. It does not if its etcd is down or has no
// quorum, or if it stays silent. With no server left, the connection is refused. So it is at once if
// the only server is its own host's, and has not been started.
//
// A server that is ready and only late to say so gets no new connection while another is prompt, and keeps those
// that it has. The limits on its answers grow while the balancer's own host is starved.
//
// The reason for refusing is that a kubelet whose requests hang mounts no volumes, and so could not start the etcd member
// that the quorum lacks. For the same reason, a control-plane host closes its connections to a server that has
// been unable to answer for 10 seconds. Workers keep theirs until another server is ready.
package balancer

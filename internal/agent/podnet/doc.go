// Package podnet is the daemon of the built-in pod network. It keeps one host's part in place,
// whatever else changes the host: the CNI configuration, a route to every other node's pods,
// forwarding, masquerading, the way through the firewall, and NetworkPolicy. When asked, it
// tries whether all that carries traffic.
//
// # Routes and the tunnel
//
// The tunnel is the VXLAN device slipway-vx, with VNI 173, and takes packets only from nodes' addresses. Through
// it, a pod sees traffic from a node as coming from the first address of that node's range. A pod's MTU is that
// of the interface with the node's address, less the tunnel's overhead on a node that uses it, and running pods
// follow a change.
//
// Two nodes of one subnet use the tunnel if either has the annotation slipway/tunnel. With network.tunnel auto,
// a node sets it once it has found, twice in a row, that packets with pod addresses do not reach a node that the
// tunnel does reach. It does not if the tunnel would break a path that works.
//
// # Repairs
//
// After a flush of all rules, the daemon writes its own and those of hostPorts again. It also restarts
// kube-proxy, which would notice only within the hour. It opens a firewall that is turned on later. It puts back
// ip_forward, routes, the bridge's address and the tunnel within 5 seconds.
//
// A kube-proxy of 1.33 to 1.35 that starts in nftables mode just after an endpoint has gone and come back leaves
// that endpoint's chain empty, and loses its traffic. The daemon fills such chains after every start of
// kube-proxy. With cni none, they are filled when Slipway replaces kube-proxy's pods.
//
// # The probe
//
// The probe is a network namespace on the bridge. It tries the probes of the next three nodes by name, in each
// family, and a fourth if those take only direct routes or only the tunnel. So each node probes as many as probe
// it, and the cost is linear. It sends them a small UDP packet and one as large as the MTU. The kubernetes
// Service must complete a TLS handshake after a greeting that takes more than a packet. Cluster DNS, unless
// dns.managed is false, must give that Service's address over UDP, and over TCP for a query that takes more than
// a packet. A path is broken if none of eight attempts succeeds. One whose far end is down does not count.
//
// # NetworkPolicy
//
// The daemon watches NetworkPolicies with the kubelet's certificate, and changes each table slipway-policy in
// one transaction. A map leads from a pod's address to its chain, which jumps to a chain for each policy that
// selects the pod, and then drops. A selector is a set of addresses. Only the first packet of a connection goes
// this way.
//
// A policy knows a pod by its address. So while the cluster has any policy, a pod's port of the bridge passes
// only untagged frames from the pod's own addresses. A node with no isolated pod has only the table that does
// this.
package podnet

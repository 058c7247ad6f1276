// Package gate decides when a step may stop something: by order, batch size and quorum, and by the user's own gate.
//
// Control-plane hosts that lead the scheduler or the controller manager restart late, and a stopped leader's lease is
// released, so that a standby need not wait. A standby controller manager starts no controllers, and so is healthy even
// with flags that they reject. If the file gives it any setting, the leader is therefore restarted, and the next one
// must keep the lease for 5 seconds. A file that no component wants any more is removed once its process has restarted
// without it. An API server that stays unready beside a healthy etcd is restarted, 90 seconds after its start and at
// least 15 from now. A process that passes more and more of its health checks is given time to finish.
//
// Every host is read before the first restart, each stage of an upgrade or rotation, an add-on change, and the end of
// the run. Between batches, only etcd, the API, the control plane, the previous and next batch, and hosts that are not
// Ready are read, and the rest are pinged over their open connections. Up to 50 nodes, every host is read before a
// batch of workers. Each batch lists the Nodes.
package gate

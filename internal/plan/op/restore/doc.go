// Package restore brings a cluster back from a backup, a snapshot or a surviving member.
//
// A restore seeds one etcd member, and the others join it as learners. So hosts need not agree on a snapshot or a
// token, new addresses need nothing special, and recover differs only in where the data comes from.
//
// The data is staged in /var/lib/etcd/slipway-restore on one host. The revision jumps ahead by at least a billion, so
// that every watcher lists again, and old alarms are dropped. The run ends only when every Node has reported since and
// has started a new kube-proxy pod, because restored Nodes and pods look as ready as they were when the data was saved.
// A rotation since the backup is learned from any host that has outlived it, a worker too.
package restore

// Package state is what was observed on hosts, in etcd and in the API. It does
// no I/O.
//
// # Records
//
// A record is a file in /var/lib/slipway of the form {"format": 1, "record": ...}. A newer format is refused,
// and never counts as damage. A Slipway refuses to change a cluster that one with a higher revision has applied.
//
// Every host has these:
//   - host.json is the host's inventory, with a copy in /opt/slipway. It has the cluster's ID and generation,
//     and any newer generation that the host has heard of. Of the key set it has the digests, the serial, an
//     open rotation, and the keys that a restore has brought back. It lists every file, folder, image and
//     process that was installed, each process's version, open restart requests, and a runtime of the host's
//     own.
//   - swap.json has the old and the new files during a restart, and swap-result.json says how the last one
//     ended. Nothing needs either once the restart has ended.
//
// Control-plane hosts also have these:
//   - applied.json has the cluster file as last applied, without ssh, bundles, artifacts or the values of
//     secrets. It names the add-ons' manifests and charts, but does not hold them. It also has the versions and
//     digests of the binaries and images, Slipway's version, why it was halted, whether it was applied only in
//     part, the endpoint's former name, and 24 bits of a digest of its secrets.
//   - roster.json is the membership: etcd's voters, the removed nodes, and each node's name, address and SSH
//     host, port and user. A node's aliases are its host's name and addresses as first seen, by which a command
//     finds it when it is dead. dataID is the UID of the namespace kube-system.
//   - course.json is the upgrade state: the versions that the cluster settled on, the step under way and its
//     stage, the oldest rollback version, and the snapshots to keep.
//   - queue.json has the reboots and repairs that have yet to end.
//   - history.json has past runs, and credentials.json says who was given a kubeconfig and until when. It has
//     no key or certificate.
//   - new-keys.json, briefly and on one host, has the whole key set of a new cluster or of a rotation's next
//     stage. If it is lost, the keys are made again, since no other host has them yet.
//
// The copy of host.json is on the same host, because no other host knows what was there before Slipway, and a
// cluster may have only one. If both copies are lost, the inventory is rebuilt. A later destroy or remove then puts
// back the replaced files that saved/ has in folders named *-original. It spares whatever the data folders held at
// the rebuild, except under the names that etcd, the kubelet, containerd and the other components use.
//
// applied.json, roster.json, course.json and queue.json are numbered. The highest number among the hosts of the
// newest generation wins.
//
// # Snapshots
//
// A folder in /var/lib/slipway/snapshots has etcd.db, which is the database with its SHA-256, verified page by
// page, and pki/ with the key set. Its snapshot.json has format 1, the name, the Kubernetes version that the
// data fits, etcd's version, the cluster's ID, the keys' digests and the time. An upgrade's is named
// VERSION-NUMBER, and one that the host took by itself scheduled-TIME.
//
// # Other stored data
//
// These all have format 1:
//   - The spec inside applied.json, and the kubelet's pinned fields inside host.json.
//   - podnet.json in /var/lib/slipway, with the last known Nodes, and podnet-*.json with the objects of
//     NetworkPolicy. They bring routes and rules back without the API. They are a cache, which is ignored when
//     it is damaged.
//   - balancer.json, pod-network.json and virtual-ip.json in /etc/slipway, and the files in /run/slipway-marks,
//     which say what each of the user's services was started with and whether it is done.
//   - The Node annotation slipway/marks, which lists the labels, annotations and taints that Slipway set.
//   - The key record of the ConfigMap slipway-addon-NAME, with format, order, objects, digest and release. It
//     lists each object before that is made.
//   - A saved plan, with format, cluster, clusterID, digest, flags, and steps, each with what it does.
//
// The ConfigMap annotation slipway/fields is a JSON merge patch (RFC 7386) that removes Slipway's fields. The
// Node annotation slipway/cordon marks a cordon as Slipway's, and slipway/drain marks when a drain began.
package state

// Package plan decides what to do next, from the cluster file and what was
// observed. It does no I/O.
//
// The manual in docs/ says what an operator sees. These are the finer rules behind it.
//
// # Design
//
// An upgrade has no workflow of its own. One rule (rule_course.go) advances the upgrade state, stage.go says what
// each part runs at a stage, and hosts are rendered from that, never from the file's version. The state is on the
// hosts, so restart, remove and status need no bundle.
//
// A rotation only makes the next key set (rule_rotation.go). The set records the serial at which each process last
// had to read the keys, and that is part of the process's fingerprint. A healthy process with the right
// fingerprint has therefore loaded the stage. Live reloading would save restarts, but would give no such proof.
//
// Certificates that a process reloads are renewed in place, before the gate (rule_renewals.go). They keep their
// key, because two files cannot be replaced at once. Any other certificate or key goes in with a restart.
//
// A restore seeds one etcd member, and the others join it as learners (rule_restore.go). So hosts need not agree
// on a snapshot or a token, new addresses need nothing special, and recover differs only in where the data comes
// from.
//
// An adoption only claims hosts (rule_adopt.go). The agent reports what a kubeadm host would look like with an
// inventory, so the plan can see past the claim. Its processes are marked as inherited, which is a reason to
// restart them. A release renders hosts without a balancer, and then removes their inventories.
//
// The membership is a record of its own (rule_roster.go). The cluster file cannot say who the voters are while
// etcd is down, how to log in to a node whose entry was deleted, or that a listed node was removed.
//
// Costly checks run once, before the loop: those of an upgrade and of an install's flags (assess.go), and of what
// drains will meet (drain.go). So do the hosts' checks (preflight.go), because the run itself takes up their
// ports and disks. Pod traffic is tried only when every host is observed, because a broken path takes seconds to
// show. A restart also compares its own host's paths before and after, so it reverts even if the run was killed.
//
// The API compares add-ons, by a dry run of each server-side apply. The result is an observation like any other,
// so the rule that orders them stays pure.
//
// The queue has no step that lasts until a host is back. Each pass (Turn) stores the entries' stages on a majority
// of the voters and then acts briefly, so a pause takes effect at once, and taking over from a dead run is no
// special case.
//
// One restart covers a host's units and pods, so an edit disrupts each host once and has one way back. Its journal
// is only on that host. A later run either finds it there or counts the host as down, so a copy elsewhere would
// add nothing.
//
// Every reachable host is locked, because the hosts that will change are known only after observing under the
// lock. A run needs a majority of the voters' hosts, so two runs always collide on one.
//
// Artifacts are chosen after the first observation, when the architectures and the recorded versions are known.
// The planner sees only digests, whatever their source.
//
// Of two key sets, the one with the higher number wins. A generation's number comes from the clock, so it also
// outranks one that only lost hosts know.
//
// # Failed steps
//
// A failed step that left the cluster as it was does not end the run (failure.go). It is deferred, and retried
// after the file's edits, one of which may be its fix. An edit that may have caused a fault goes no further
// (suspect.go). While a step is deferred, no restart passes the user's gate, a failed drain or join is not tried on
// other nodes, new images wait for a paused upgrade, and workers restart only if the API can be read.
//
// While an add-on cannot be applied, a later one that would run a Job, replace pods or delete something waits. It
// goes ahead only if it has CRDs, webhooks, policies or quotas, which may be the fix, and deletes no data.
//
// # Large runs
//
// Every host is read before the first restart, each stage of an upgrade or rotation, an add-on change, and the end
// of the run. Between batches, only etcd, the API, the control plane, the previous and next batch, and hosts that
// are not Ready are read, and the rest are pinged over their open connections. Up to 50 nodes, every host is read
// before a batch of workers. Each batch lists the Nodes.
//
// At most 64 logins or host reads, 32 artifact transfers, 64 steps' API requests and 512 non-disruptive worker
// steps run at once. New nodes become Ready without waiting for up to eight late ones. The next batch waits for a
// host that is starting or repairing a process, and an upgrade begins only when every host has its artifacts.
//
// # Restarts
//
// Control-plane hosts that lead the scheduler or the controller manager restart late, and a stopped leader's
// lease is released, so that a standby need not wait. A standby controller manager starts no controllers, and so
// is healthy even with flags that they reject. If the file gives it any setting, the leader is therefore
// restarted, and the next one must keep the lease for 5 seconds. A file that no component wants any more is removed
// once its process has restarted without it. An API server that stays unready beside a healthy etcd is restarted,
// 90 seconds after its start and at least 15 from now. A process that passes more and more of its health checks is
// given time to finish.
//
// A learner is promoted once it has caught up and its peers can reach it. Balancers learn of it without a
// restart.
//
// # Upgrades
//
// A run that resumes an upgrade step checks the file's images against it again. It checks the settings too, if
// restarts are left and the step is not held, and removed APIs and disks only if further steps follow. If a
// bundle on the way is missing, the file's version is still checked. A run that only stages takes no snapshot,
// and in the middle of an upgrade it uploads only the current minor.
//
// The oldest rollback version is raised, on every control-plane host, just before the first API server of a new
// minor runs unemulated, and a revert does not lower it. A snapshot that is over an hour old by then is first
// taken again, under the same name, on each host whose etcd serves. A rollback takes no snapshot, unless it
// raises etcd's minor. Under a hold, new nodes get the old kubelet too.
//
// # Certificates
//
// Certificates are backdated by 5 minutes, or a tenth of their lifetime if that is less, and none outlasts its
// CA. They are renewed after two thirds of their life. Those of etcd and the API server keep their key, and the
// run waits until the new one is served. The kubelet is restarted for its serving certificate, since its own
// reloading misses clients that connect by address. Its client certificate is renewed only after 95%, if it has
// not done that itself, or after two thirds with the cluster CA in Vault.
//
// In a rotation, the stage trust accepts the new key beside the old one. switch has it sign or encrypt, and reissues
// certificates. refresh restarts the kubelets, and waits until every running pod has the new ca.crt or token. pods
// restarts kube-proxy and CoreDNS, and asks the user about other pods. drop stops accepting the old key. An expired
// CA has only the stage replace. Otherwise the order is:
//   - For certs: switch.
//   - For the cluster CA: trust, refresh, pods, switch, drop.
//   - For the service-account key: trust, switch, refresh, pods, drop.
//   - For the etcd CA, the front-proxy CA and the encryption key: trust, switch, drop. Before an encryption key
//     is dropped, every Secret is rewritten and checked in etcd. Turning encryption on or off takes the same
//     stages.
//
// # Restores
//
// The data is staged in /var/lib/etcd/slipway-restore on one host. The revision jumps ahead by at least a
// billion, so that every watcher lists again, and old alarms are dropped. The run ends only when every Node has
// reported since and has started a new kube-proxy pod, because restored Nodes and pods look as ready as they
// were when the data was saved. A rotation since the backup is learned from any host that has outlived it, a
// worker too.
//
// # Adoption and release
//
// An adoption first claims each host, which stops nothing. The API servers' certificates then gain the loopback
// names in place, and each host gets its balancer. Each kubelet is replaced, and gets a serving certificate from
// the CA. Slipway's unit and an empty 10-kubeadm.conf in /etc/systemd/system take the place of the packaged
// ones. Each control-plane host's four pods are then replaced in one restart, and only from then on are the
// kubelets' certificates verified. Encryption keys of aescbc, aesgcm or secretbox move to Slipway's file as they
// are. A later rotation gives Secrets a secretbox key, and other encrypted resources keep theirs.
//
// A release restarts each kubelet and the pod network with the endpoint in place of the balancer, and points
// admin.conf at it. The kubelets' serving certificates last long because kubeadm renews none.
//
// # The hosts' checks
//
// For ports-blocked, the agent listens on a new host's address for a moment, in place of the servers. It tries
// 6443, 2380 and 10250, and UDP 4789 between the control plane and nodes that need the tunnel, where no tunnel
// has that port yet. Asking about the kernel may make it load nf_tables, which like vxlan is needed only where
// it is used. With the built-in network, firewall is only about new hosts. zones counts from three control-plane
// nodes. host finds a machine listed twice, two hosts of one name, an address that the host lacks, a virtual
// address off the control plane's subnet, no systemd, another installation, a flag whose file its pod has no
// mount for, and a runtime or data folder that does not fit. cluster also finds a host that is being destroyed
// or released.
//
// clock compares each clock with those that most agree on, and matters because certificates are backdated by at
// most 5 minutes. For disk, setting any hard eviction threshold turns the kubelet's other defaults off, unless
// mergeDefaultEvictionSettings is set. A host that is already staged needs only 512 MiB more, for etcd.
//
// Some findings only warn: ranges about a much wider route, such as 10.0.0.0/8, ports-blocked about a running
// worker that cannot reach a rebuilt control-plane host, and overrides always. login does not stop an apply on a
// running cluster, which skips that host. remove, release and restart skip the checks that can be waived, except
// that restart runs flag-files.
//
// # The queue
//
// The lock is held for one turn at a time, which is seconds, or as long as a command of the user's takes. Before
// its reboot, a control-plane host hands etcd's leadership over, and stops its API server before its etcd. A
// host is back when it has a new boot ID. A node that is blocked backs off for 15 seconds at first, and up to 10
// minutes. Cancelling an entry starts what was stopped for its reboot.
package plan

// Package support packs what is needed to look into a fault, without secrets.
//
// # The archive
//
// The archive has mode 0600, and everything is in its folder slipway-support:
//   - manifest.json has format (1), slipway, cluster, taken, the nodes that answered, and the lists missing and
//     withheld. Their items have what and, where they apply, node and cause.
//   - cluster.yaml is the cluster file without comments. Commands, containers' arguments and headers, and the
//     values under env, content, values, patches and corefile are masked.
//   - status.json is the status, without add-ons and served certificates, and history.json has past runs.
//   - etcd.json has members and alarms. api.json has Nodes without their annotations, the pods of kube-proxy
//     and CoreDNS, and the leaders. Each is there only if its server answered.
//   - nodes/NAME/facts.json has records, processes, certificates' subjects and dates, disks, and which files
//     were edited. machine.json has the kernel, memory and swap.
//   - nodes/NAME/files/PATH has the manifests, units and configurations that Slipway manages, as the host has
//     them, without comments.
//   - nodes/NAME/logs/NAME.log has the logs of Slipway's components, kube-proxy, CoreDNS, restarts, and the
//     user's services and static pods.
//
// # What is withheld
//
// Keys, kubeconfigs, the encryption configuration, Secrets, etcd's data and the audit log are never packed.
// These are listed as withheld:
//   - The user's files, unless they are not secret and have the path of a unit or configuration like Slipway's.
//   - A manifest that cannot be parsed.
//   - Any other file that holds a secret and was edited by hand.
//
// If an add-on's secret value cannot be read, it is listed as missing. The logs that can quote an add-on's objects then have only
// each line's time, source and constant message.
//
// # What is masked
//
// Variables in manifests, units and environment files keep their names and lose their values. The user's
// services and static pods lose their arguments too, and containerd's configuration loses the values of secret
// patches. In everything that is packed, (secret) then replaces what is recognised in these ways:
//   - By value: the cluster file's secrets of 4 characters or more, and digests that would confirm a guess. So
//     are variables and one-line secrets of 8 or more in the hosts' managed files, which covers a hand edit and
//     a secret that has changed since the last apply. Each is also matched as a log, a URL or base64 writes it.
//   - By name: the rest of a line after a key, flag or variable that is named like a password, token, secret,
//     key or credential, and after Bearer or Basic.
//   - By shape: private keys, logins in URLs, JWTs, bootstrap and Vault tokens, age keys, and long runs of
//     base64.
package support

// Package desired renders what each host and the API should have, compares that with the facts, and makes the steps
// that start or restart a host's components. Its View is what every rule reads.
//
// One restart covers a host's units and pods, so an edit disrupts each host once and has one way back. Its journal is
// only on that host. A later run either finds it there or counts the host as down, so a copy elsewhere would add
// nothing.
//
// Certificates are backdated by 5 minutes, or a tenth of their lifetime if that is less, and none outlasts its CA. They
// are renewed after two thirds of their life, or three fifths by the hosts themselves. Those of etcd and the API server
// keep their key, and the run waits until the new one is served. The kubelet is restarted for its serving certificate,
// since its own reloading misses clients that connect by address. Its client certificate is renewed only after 95%, if
// it has not done that itself, or after two thirds with the cluster CA in Vault.
//
// While an add-on cannot be applied, a later one that would run a Job, replace pods or delete something waits. It goes
// ahead only if it has CRDs, webhooks, policies or quotas, which may be the fix, and deletes no data.
package desired

// Package upgrade checks a change of versions, and moves it from stage to stage.
//
// An upgrade has no workflow of its own. One rule advances the upgrade state, and package versions says what each part
// then runs. The state is on the hosts, so restart, remove and status need no bundle.
//
// A run that resumes an upgrade step checks the file's images against it again. It checks the settings too, if restarts
// are left and the step is not held, and removed APIs and disks only if further steps follow. If a bundle on the way is
// missing, the file's version is still checked. A run that only stages takes no snapshot, and in the middle of an
// upgrade it uploads only the current minor.
//
// In the control-plane stage of a new minor, a healthy host also takes the node stage's versions: package desired calls
// that going ahead. In the node stage, a worker likewise takes the last stage's kube-proxy while it is drained.
//
// The oldest rollback version is raised, on every control-plane host, just before the first API server of a new minor
// runs unemulated, and a revert does not lower it. A snapshot that is over an hour old by then is first taken again,
// under the same name, on each host whose etcd serves. A rollback takes no snapshot, unless it raises etcd's minor.
// Under a hold, new nodes get the old kubelet too.
package upgrade

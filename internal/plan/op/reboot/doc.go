// Package reboot works on the queue of reboots and repairs.
//
// The queue has no step that lasts until a host is back. Each pass (Turn) stores the entries' stages on a majority of
// the voters and then acts briefly, so a pause takes effect at once, and taking over from a dead run is no special
// case.
//
// The lock is held for one turn at a time, which is seconds, or as long as a command of the user's takes. Before its
// reboot, a control-plane host hands etcd's leadership over, and stops its API server before its etcd. A host is back
// when it has a new boot ID. A node that is blocked backs off for 15 seconds at first, and up to 10 minutes. Cancelling
// an entry starts what was stopped for its reboot.
package reboot

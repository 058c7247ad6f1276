// Package planner asks an operation's checks and rules for the next steps, passes those through the gate, and predicts
// a whole run from the steps' declared effects.
//
// A failed step that left the cluster as it was does not end the run. It is deferred, and retried after the file's
// edits, one of which may be its fix. An edit that may have caused a fault goes no further. While a step is deferred,
// no restart passes the user's gate, a failed drain or join is not tried on other nodes, new images wait for a paused
// upgrade, and workers restart only if the API can be read.
//
// Every reachable host is locked, because the hosts that will change are known only after observing under the lock. A
// run needs a majority of the voters' hosts, so two runs always collide on one.
package planner

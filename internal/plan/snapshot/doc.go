// Package snapshot sorts one observation out by node and record: which hosts a run manages, who votes in etcd, what
// serves, and why a host is absent. It renders nothing.
//
// Of two key sets, the one with the higher number wins. A generation's number comes from the clock, so it also outranks
// one that only lost hosts know.
package snapshot

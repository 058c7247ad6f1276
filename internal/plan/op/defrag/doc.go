// Package defrag shrinks etcd's databases, one member at a time and the leader last. It needs nothing of the API.
package defrag

// Package membership keeps etcd's members equal to the file's control plane, and takes nodes out of the cluster.
//
// The membership is a record of its own. The cluster file cannot say who the voters are while etcd is down, how to log
// in to a node whose entry was deleted, or that a listed node was removed.
//
// A learner is promoted once it has caught up and its peers can reach it. Balancers learn of it without a restart.
package membership

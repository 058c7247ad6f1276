// Package upstream checks the documents that a cluster file hands to other programs against what those
// programs accept: the configurations of Kubernetes' components, static pods, audit policies and
// containerd's patches. A mistake is then found in the file, before it stops a program on a host.
package upstream

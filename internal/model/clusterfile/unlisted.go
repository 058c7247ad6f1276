package clusterfile

import (
	"cmp"
	"net/netip"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
)

// Unlisted returns a node for a host that the file no longer lists, with the
// cluster's settings. Call it after Resolve. The SSH host, port and user are
// those that were recorded for the host, and may be empty. The user counts only
// if neither the cluster nor the environment names one.
func (c *Cluster) Unlisted(name string, address netip.Addr, role Role, sshHost string, sshPort int, sshUser string) Node {
	n := Node{Name: name, Address: networking.Addresses{address}, Role: role}
	login := SSH{Host: sshHost, Port: sshPort, User: cmp.Or(c.SSH.User, sshUser)}
	// The record does not say whether 22 was only the default.
	login.explicitPort = sshPort == defaultSSHPort && c.SSH.GivenPort() != 0
	n.inherit(c.overlay(Settings{SSH: login}))
	return n
}

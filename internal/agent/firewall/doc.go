// Package firewall lets the cluster's own traffic through the host's firewall, whichever that is.
//
// In netfilter an accept in one table does not outrank a drop in another, so the opening must
// be in the firewall's own chains. Slipway's table marks the cluster's packets, and each chain
// that drops by default gets one rule that accepts marked packets. The rule comes just before
// that default, so whatever the administrator has denied by name stays denied.
//
// Both back ends of iptables count. A chain that the firewall's leads to, and that ends by dropping everything,
// counts as the default with all its rules, as firewalld's zones do.
package firewall

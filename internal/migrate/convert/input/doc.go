// Package input is another installer's files as a tree of values, each of which knows whether it was carried over to the
// cluster file. It reads YAML and Ansible's inventories, and knows no installer's keys.
//
// Reading a value changes nothing. A caller marks it with Consume or Admit once it is in the cluster, or gives a reason
// for leaving it. AppendNotCarried then lists what is left, by place and never with what may be a secret.
package input

// Package preflight has the checks that ask hosts or programs before a run.
//
// Costly checks run once, before the loop: those of an upgrade and of an install's flags, and of what drains will meet.
// So do the hosts' checks, because the run itself takes up their ports and disks. Pod traffic is tried only when every
// host is observed, because a broken path takes seconds to show. A restart also compares its own host's paths before
// and after, so it reverts even if the run was killed.
//
// For ports-blocked, the agent listens on a new host's address for a moment, in place of the servers. It tries 6443,
// 2380, 7450 and 10250, and UDP 4789 between the control plane and nodes that need the tunnel, where no tunnel has that port
// yet. Asking about the kernel may make it load nf_tables, which like vxlan is needed only where it is used. With the
// built-in network, firewall is only about new hosts. zones counts from three control-plane nodes. host finds a machine
// listed twice, two hosts of one name, an address that the host lacks, a virtual address off the control plane's
// subnet, no systemd, another installation, a flag whose file its pod has no mount for, and a runtime or data folder
// that does not fit. cluster also finds a host that is being destroyed or released.
//
// clock compares each clock with those that most agree on, and matters because certificates are backdated by at most 5
// minutes. For disk, setting any hard eviction threshold turns the kubelet's other defaults off, unless
// mergeDefaultEvictionSettings is set. A host that is already staged needs only 512 MiB more, for etcd.
//
// Some findings only warn: ranges about a much wider route, such as 10.0.0.0/8, ports-blocked about a running worker
// that cannot reach a rebuilt control-plane host, and overrides always. login does not stop an apply on a running
// cluster, which skips that host. remove, release and restart skip the checks that can be waived, except that restart
// runs flag-files.
package preflight

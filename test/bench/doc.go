//go:build bench

// Command bench measures Slipway beside a well-scripted kubeadm, on a lab of
// three control-plane hosts and two workers, and beside itself at other sizes. Run it as root, from the top of the
// checkout, with `make bench`. The table goes to stdout and progress to stderr.
//
// These are the methods behind docs/performance.md, by the names that -only takes.
//
// # Compared with kubeadm
//
//   - blank starts from wiped hosts, and includes logins and uploads. The tools alternate.
//   - staged starts with containerd running, and the binaries and images in place.
//   - flag changes --event-ttl on all three API servers.
//   - upgrade runs on a cluster that the tool has just built. Meanwhile, a pod patches a ConfigMap through the
//     kubernetes Service ten times a second, with new connections, a 5 s timeout and no retry.
//
// CPU time is the whole machine's while the clock runs, so it includes the clusters themselves.
//
// Before each run, the disks are synced and the machine gets up to 30 s to settle. Both tools must reach five Ready
// nodes with kube-proxy, two CoreDNS pods, three ready API servers and three etcd voters. After an install, an
// untimed check calls a pod on another node by its Service's name.
//
// kubeadm gets the same compressed artifacts over multiplexed OpenSSH, without checksums or fsync. It has ECDSA keys,
// no preflight checks, the first host as its endpoint, and ControlPlaneKubeletLocalMode off. It has Slipway's CoreDNS
// readiness period, CNI configuration and routes. Its upgrade skips CoreDNS, whose version is unchanged, and does
// not restart containerd. It repeats "kubeadm upgrade node" and kubectl, which may meet a restarting API server.
//
// For CPU time by process, run it with -v under "perf record -a -e cpu-clock", and give "perf report --sort comm" the
// times of one run. Take a second run, since a virtual machine's first use of its memory is slow.
//
// # Everyday commands and memory
//
//   - no-change alternates with a parallel "ssh HOST true", on new connections.
//   - scale adds the latency, with a relay that delays each direction by 25 ms. The whole difference of the medians
//     counts as round trips.
//   - bundle alternates with tar, zstd and sha256sum on the same programs, which write no file. The upgrade's bundle
//     is made from items that are already packed, as after a download.
//   - backup uses the real agent and one etcd without a cluster, and runs the CLI's part in this process.
//
// The CLI's peak comes from rusage, and the daemons' from VmHWM, in blank, large-bundle and bundle.
//
// # Large clusters
//
//   - link runs apply --stage-only for twenty blank hosts, through relays that send 100 Mbit/s in all, and counts what
//     they carry. For the baseline, a firewall on each host drops the port at which hosts pass artifacts on. The
//     artifacts' size is that of the bundle, slipway-node and slipway-upkeep.
//   - scale uses one lab of 21 hosts, first with five nodes and then with twenty.
//   - fleet runs the real planner, engine and protocol once at each size, and restarts the kubelets 10% at a time.
//     The simulated hosts, etcd and API answer from another process on the same cores, whose memory and CPU time are
//     not counted. There is no progress display, and objects are small.
//
// # The pod network
//
//   - rest installs a default cluster, and reads the memory and the CPU time of the upkeep and the listener on one
//     control-plane host, over eight minutes in which nothing is due.
//   - repair does each fault to both hosts at once, and times until a pod connects to one on the other host by its
//     Service's name. Each attempt is a kubectl exec, so the figures are up to an attempt's length too high.
//   - policy connects pods on two hosts every 10 ms, and times from the API write until every attempt has the new
//     result. It then runs one TCP stream for 3 s and new connections for 1 s, alternating between 500 policies and
//     none. Each policy selects both pods, and only the last admits the client. Two other ports prove that both
//     nodes enforce them.
//   - policy-scale runs the real daemon against a stand-in API, alternating the two sizes. Pods have over 6 KiB of
//     JSON, and 110 are local. The policies span 50 namespaces, with ipBlocks and named ports, and about half select
//     local pods. An update changes a policy or adds a pod, and lasts from the watch event until the kernel's table,
//     polled every 5 ms, shows it. Memory is the highest VmHWM of a first start and a restart.
package main

// Package remote logs in to hosts over SSH and starts the node agent, slipway-node,
// as root. It needs nothing of sshd but one exec session at a time.
//
// # Keys
//
// An IdentityFile is offered before the SSH agent's keys, which IdentitiesOnly leaves out. With no key named,
// the agent's come first, and then id_rsa, id_ecdsa and id_ed25519 in ~/.ssh. A key's certificate is
// KEY-cert.pub, a CertificateFile or the agent's. An agent that does not answer within 3 seconds is skipped. A
// password is asked for once for a user on all nodes, and once for each jump host.
//
// The known hosts are by default ~/.ssh/known_hosts and /etc/ssh/ssh_known_hosts. One key of any type is enough,
// and malformed lines are skipped.
//
// # Connections
//
// All nodes share one connection to each jump host, but a ProxyCommand runs once for each node. Each hop has 10
// seconds, or ConnectTimeout, to connect and log in. A login that is dropped at its start, as MaxStartups does,
// is tried once more while no other is under way. A refused login is not repeated. The engine logs in again after
// a lost connection, but ends the run at the eleventh loss, or if another run has come in between.
//
// If the program is missing on the host or does not start, uname -m chooses one, and install uploads it. It
// checks its own SHA-256 before it takes its final name. A umask of 077, banners and rc files that print do no
// harm.
package remote

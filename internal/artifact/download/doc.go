// Package download gets files and images over HTTP, and checks them against their
// digests. The CLI and the agent both use it.
//
// A download that breaks, or is silent for a minute, resumes where it stopped, also in a later run. After a
// break, a 408, a 429 or a 5xx it waits half a second, and twice as long each further time, or as long as
// Retry-After asks, up to two minutes. It gives up after seven attempts without a new byte. A wrong checksum is
// not retried. On a host, unfinished downloads wait in /opt/slipway/helpers/downloads.
//
// A host that pulls its own artifacts uses this package and not its runtime. Resuming, backing off, logins and
// pinning are then the same as on the workstation, and no login is stored on the host.
package download

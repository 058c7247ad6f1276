// Package converge makes hosts and the API match the file: keys, records, components, Node metadata and add-ons.
//
// Certificates that a process reloads are renewed in place, before the gate. They keep their key, because two files
// cannot be replaced at once. Any other certificate or key goes in with a restart.
//
// The API compares add-ons, by a dry run of each server-side apply. The result is an observation like any other, so the
// rule that orders them stays pure.
package converge

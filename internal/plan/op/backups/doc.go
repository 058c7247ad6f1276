// Package backups chooses the host to take a backup on, and has old backups removed.
package backups

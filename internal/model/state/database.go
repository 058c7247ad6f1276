package state

// Database describes a snapshot of etcd that has been verified.
type Database struct {
	// Size and Digest, the hex SHA-256, cover the checksum at its end too.
	Size     int64  `json:"size"`
	Digest   string `json:"sha256"`
	Revision int64  `json:"revision"`
	// Secrets counts those that exist at that revision.
	Secrets int `json:"secrets"`
}

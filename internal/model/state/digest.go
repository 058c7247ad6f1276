package state

import (
	"crypto/sha256"
	"encoding/hex"
)

// Digest is the hex SHA-256 by which contents are compared.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

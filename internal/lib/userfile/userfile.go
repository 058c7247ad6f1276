// Package userfile reads the files that a user names. Such a path may lead to a pipe or
// to a device without end, so every read has a limit.
package userfile

import (
	"fmt"
	"io"
	"os"

	"github.com/slipway-k8s/slipway/internal/lib/charset"
)

// Limit is the most that a file may hold, in MiB.
type Limit int

// The limits, which docs/cluster-file.md states.
const (
	// Keys is for a file of private keys, public keys or credentials.
	Keys Limit = 1
	// Config is for the cluster file, and for any file that has no limit of its own.
	Config     Limit = 8
	Manifest   Limit = 32
	KnownHosts Limit = 64
	SavedPlan  Limit = 256
)

// Read returns the exact bytes of a file.
func Read(path string, limit Limit) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return ReadFrom(file, path, limit)
}

// ReadFrom is Read for a stream, which errors call by the name.
func ReadFrom(stream io.Reader, name string, limit Limit) ([]byte, error) {
	most := int64(limit) << 20
	data, err := io.ReadAll(io.LimitReader(stream, most+1))
	if err != nil {
		return nil, err
	}
	if int64(len(data)) > most {
		return nil, fmt.Errorf("%s is larger than %d MiB", name, limit)
	}
	return data, nil
}

// ReadText returns a file as UTF-8 without a byte-order mark.
func ReadText(path string, limit Limit) ([]byte, error) {
	data, err := Read(path, limit)
	if err != nil {
		return nil, err
	}
	return charset.Decode(data), nil
}

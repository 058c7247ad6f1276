package hostfs

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// recordFormat is the version of every file in the records folder.
const recordFormat = 1

// ErrDamaged marks a record that no Slipway could read. One of a newer format is not damaged.
var ErrDamaged = errors.New("is damaged")

type envelope[T any] struct {
	Format int `json:"format"`
	Record T   `json:"record"`
}

// ReadRecord reads a record in a folder. It returns nil if the record does not exist.
func ReadRecord[T any](dir, name string) (*T, error) {
	path := filepath.Join(dir, name)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var outer envelope[json.RawMessage]
	if err := json.Unmarshal(data, &outer); err != nil {
		return nil, fmt.Errorf("%s %w: %w", path, ErrDamaged, err)
	}
	if outer.Format > recordFormat {
		return nil, fmt.Errorf("%s has format %d and this Slipway reads up to %d: use a newer Slipway", path, outer.Format, recordFormat)
	}
	if outer.Format < 1 {
		return nil, fmt.Errorf("%s %w: it names no format", path, ErrDamaged)
	}
	record := new(T)
	if err := json.Unmarshal(outer.Record, record); err != nil {
		return nil, fmt.Errorf("%s %w: %w", path, ErrDamaged, err)
	}
	return record, nil
}

// ReadIntact is ReadRecord, but treats a damaged record as a missing one.
func ReadIntact[T any](dir, name string) (*T, error) {
	record, err := ReadRecord[T](dir, name)
	if errors.Is(err, ErrDamaged) {
		return nil, nil
	}
	return record, err
}

// WriteRecord replaces a record atomically. Only root can read the record, or a folder that is made for it.
func WriteRecord[T any](dir, name string, record T) error {
	data, err := json.Marshal(envelope[T]{recordFormat, record})
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return WriteFile(filepath.Join(dir, name), data, 0o600)
}

// ReplaceRecord is WriteRecord, but leaves a record of a newer format as it is.
func ReplaceRecord[T any](dir, name string, record T) error {
	if _, err := ReadIntact[json.RawMessage](dir, name); err != nil {
		return err
	}
	return WriteRecord(dir, name, record)
}

// Package hostfs reads and changes the host's files so that a kill or a power loss leaves each file whole. It
// knows nothing of which files are Slipway's: package inventory does.
//
// A record is a JSON file with a format number. A record of a newer format is an error, but is not damaged, so
// nothing repairs or overwrites it.
package hostfs

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// Exists says whether anything is at a path. A link counts even if its target is missing.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// ReadLine returns a file's text without the space around it, or "" if the file cannot be read.
func ReadLine(path string) string {
	data, _ := os.ReadFile(path)
	return strings.TrimSpace(string(data))
}

// Glob returns the paths that match each pattern in turn. The patterns must be well-formed.
func Glob(patterns ...string) []string {
	var all []string
	for _, pattern := range patterns {
		found, _ := filepath.Glob(pattern) // the patterns are well-formed
		all = append(all, found...)
	}
	return all
}

// OlderThan returns the paths that match a pattern and have not been modified for the given time.
func OlderThan(age time.Duration, pattern string) []string {
	return slices.DeleteFunc(Glob(pattern), func(path string) bool {
		info, err := os.Stat(path)
		return err != nil || time.Since(info.ModTime()) <= age
	})
}

// LoadFile reads a file or link, and returns nil if there is none.
func LoadFile(path string) (*agentapi.File, error) {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	f := &agentapi.File{Path: path}
	switch {
	case info.Mode()&fs.ModeSymlink != 0:
		f.Link, err = os.Readlink(path)
	case info.Mode().IsRegular():
		f.Mode = uint32(info.Mode().Perm())
		f.Content, err = os.ReadFile(path)
	default:
		err = fmt.Errorf("%s should be a file, and is a folder or a device", path)
	}
	return f, err
}

// Describe returns a link's target, or a file's digest and mode.
func Describe(f agentapi.File) state.File {
	if f.Link != "" {
		return state.File{Link: f.Link}
	}
	return state.File{Digest: state.Digest(f.Content), Mode: f.Mode}
}

// CheckDigest returns an error that names what arrived, unless the SHA-256 sum equals the hex digest want.
func CheckDigest(what string, sum []byte, want string) error {
	if got := hex.EncodeToString(sum); got != want {
		return fmt.Errorf("%s arrived with SHA-256 %s, and should have %s", what, got, want)
	}
	return nil
}

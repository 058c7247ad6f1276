//go:build linux

package hostfs

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/wire"
)

func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// ReadLine returns "" for a file that cannot be read.
func ReadLine(path string) string {
	data, _ := os.ReadFile(path)
	return strings.TrimSpace(string(data))
}

func Glob(patterns ...string) []string {
	var all []string
	for _, pattern := range patterns {
		found, _ := filepath.Glob(pattern) // the patterns are well-formed
		all = append(all, found...)
	}
	return all
}

// LoadFile reads a file or link, and returns nil if there is none.
func LoadFile(path string) (*wire.File, error) {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	f := &wire.File{Path: path}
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

func Describe(f wire.File) state.File {
	if f.Link != "" {
		return state.File{Link: f.Link}
	}
	return state.File{Digest: state.Digest(f.Content), Mode: f.Mode}
}

func CheckDigest(what string, sum []byte, want string) error {
	if got := hex.EncodeToString(sum); got != want {
		return fmt.Errorf("%s arrived with SHA-256 %s, and should have %s", what, got, want)
	}
	return nil
}

package main

import (
	"archive/tar"
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"
)

// writeArchive puts the files in one folder, which has the archive's name.
func (r release) writeArchive(name string, files []file) error {
	var packed bytes.Buffer
	compressed := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressed)
	for _, f := range files {
		header := tar.Header{Name: strings.TrimSuffix(name, ".tar.gz") + "/" + f.packed, Mode: int64(f.mode), Size: int64(len(f.content)), ModTime: r.time}
		if err := archive.WriteHeader(&header); err != nil {
			return err
		}
		if _, err := archive.Write(f.content); err != nil {
			return err
		}
	}
	if err := errors.Join(archive.Close(), compressed.Close()); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(r.to, name), packed.Bytes(), 0o644)
}

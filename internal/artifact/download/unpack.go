package download

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
)

// Unpack hands the named programs of a gzipped tar archive to take. It passes on only
// the caller's own names, so nothing in an archive decides where a byte is written.
func Unpack(archive io.Reader, names []string, take func(name string, content io.Reader) error) error {
	plain, err := gzip.NewReader(archive)
	if err != nil {
		return fmt.Errorf("it is no gzipped archive: %w", err)
	}
	missing := slices.Clone(names)
	for entries := tar.NewReader(plain); len(missing) > 0; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return fmt.Errorf("the archive lacks %s", strings.Join(missing, ", "))
		}
		if err != nil {
			return err
		}
		if i := slices.Index(missing, path.Base(header.Name)); i >= 0 && header.Typeflag == tar.TypeReg {
			if err := take(missing[i], entries); err != nil {
				return err
			}
			missing = slices.Delete(missing, i, i+1)
		}
	}
	return nil
}

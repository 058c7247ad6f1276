package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// A store is one folder, or one prefix of a bucket. It reports a name that is
// absent with fs.ErrNotExist, and one that is taken with fs.ErrExist.
type store interface {
	// locate returns what a user would call the file, or with "" the store.
	locate(name string) string
	list(ctx context.Context) ([]object, error)
	stat(ctx context.Context, name string) (object, error)
	open(ctx context.Context, name string) (io.ReadCloser, error)
	// create shows the file only if fill succeeds, and never replaces one.
	create(ctx context.Context, name string, fill func(io.Writer) error) (object, error)
	remove(ctx context.Context, name string) error
	// prepare fails if nothing could be created.
	prepare(ctx context.Context) error
	// sweep drops what killed calls of create left of the names that start so.
	sweep(ctx context.Context, prefix string)
}

type object struct {
	name     string
	size     int64
	modified time.Time
	// tag changes whenever the content does. It is "" where nothing promises that.
	tag string
}

// Place is where backups are, or one backup.
type Place struct {
	store store
	// name is "" for a whole folder or prefix.
	name string
}

func (p Place) String() string { return p.store.locate(p.name) }

// Single says that the place is one file.
func (p Place) Single() bool { return p.name != "" }

// ParsePlace takes a path, or s3://BUCKET/KEY. It contacts only a source of credentials for S3.
// A key names a file if it ends in .age, and a path that does not exist if it has any extension.
func ParsePlace(location string) (Place, error) {
	scheme, rest, isURL := strings.Cut(location, "://")
	switch {
	case location == "":
		return Place{}, errors.New("the location is empty: give a file, a folder or s3://BUCKET/PREFIX")
	case isURL && strings.EqualFold(scheme, "s3"):
		return bucketPlace(rest)
	case isURL:
		return Place{}, fmt.Errorf("%s:// is not supported: give a file, a folder or s3://BUCKET/PREFIX, "+
			"with the server in AWS_ENDPOINT_URL", scheme)
	case strings.HasPrefix(location, "s3:"):
		return Place{}, fmt.Errorf("%s lacks a slash: write s3://BUCKET/PREFIX", location)
	case strings.HasPrefix(location, "~"):
		return Place{}, fmt.Errorf("the shell did not expand %s: write $HOME for the ~", location)
	}
	info, err := os.Stat(location)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return Place{}, err
	case err == nil && info.IsDir(), err != nil && filepath.Ext(location) == "": // what ends in a slash has none
		return Place{store: folder(filepath.Clean(location))}, nil
	}
	return Place{folder(filepath.Dir(location)), filepath.Base(location)}, nil
}

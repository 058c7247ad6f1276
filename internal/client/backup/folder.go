package backup

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// folder is a store on this machine.
type folder string

const partialSuffix = ".partial"

func (f folder) locate(name string) string { return filepath.Join(string(f), name) }

func (f folder) list(ctx context.Context) ([]object, error) {
	entries, err := os.ReadDir(string(f))
	if err != nil {
		return nil, err
	}
	var objects []object
	for _, entry := range entries {
		if !entry.Type().IsRegular() {
			continue
		}
		if o, err := f.stat(ctx, entry.Name()); err == nil {
			objects = append(objects, o)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return objects, nil
}

func (f folder) stat(_ context.Context, name string) (object, error) {
	info, err := os.Stat(f.locate(name))
	if err != nil {
		return object{}, err
	}
	return object{name: name, size: info.Size(), modified: info.ModTime()}, nil
}

func (f folder) open(_ context.Context, name string) (io.ReadCloser, error) {
	return os.Open(f.locate(name))
}

func (f folder) create(ctx context.Context, name string, fill func(io.Writer) error) (object, error) {
	file, err := os.CreateTemp(string(f), "."+name+".*"+partialSuffix)
	if err != nil {
		return object{}, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if err := fill(file); err != nil {
		return object{}, err
	}
	if err := errors.Join(file.Sync(), file.Close()); err != nil {
		return object{}, err
	}
	if err := renameNew(file.Name(), f.locate(name)); err != nil {
		return object{}, err
	}
	if dir, err := os.Open(string(f)); err == nil {
		_ = dir.Sync() // some network file systems cannot
		dir.Close()
	}
	return f.stat(ctx, name)
}

// renameNew may leave the old name too.
func renameNew(from, to string) error {
	if os.Link(from, to) == nil {
		return nil
	}
	if _, err := os.Lstat(to); err == nil {
		return fs.ErrExist
	}
	return os.Rename(from, to) // the file system has no links
}

func (f folder) remove(_ context.Context, name string) error { return os.Remove(f.locate(name)) }

func (f folder) prepare(context.Context) error {
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return err
	}
	trial, err := os.CreateTemp(string(f), ".*"+partialSuffix)
	if err != nil {
		return err
	}
	return errors.Join(trial.Close(), os.Remove(trial.Name()))
}

func (f folder) sweep(ctx context.Context, prefix string) {
	objects, _ := f.list(ctx) // the next backup tries again
	for _, o := range objects {
		if strings.HasPrefix(o.name, "."+prefix) && strings.HasSuffix(o.name, partialSuffix) {
			os.Remove(f.locate(o.name))
		}
	}
}

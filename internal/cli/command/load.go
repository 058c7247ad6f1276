package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/slipway-k8s/slipway/internal/client/backup"
	"github.com/slipway-k8s/slipway/internal/client/nodesource"
	"github.com/slipway-k8s/slipway/internal/lib/userfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/compose"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// LoadCluster reads and checks a cluster file, with the secrets and source files that it refers to. Only the
// secrets of the given uses must exist. From then on the command's output is masked for all that were read.
// A file with pools or host names has the hosts asked which of them are its nodes.
func LoadCluster(ctx context.Context, path string, uses clusterfile.Use, rejoin ...string) (*clusterfile.Cluster, error) {
	file, err := LoadFile(ctx, path, uses)
	if err != nil {
		return nil, err
	}
	return Settle(ctx, path, file, rejoin...)
}

// LoadFile is LoadCluster without Settle. It contacts no host, and every error is one of usage.
func LoadFile(ctx context.Context, path string, uses clusterfile.Use) (*clusterfile.Cluster, error) {
	cluster, _, err := LoadWithView(ctx, path, uses)
	return cluster, err
}

// LoadWithView is LoadFile, and also returns the file with all that it includes.
func LoadWithView(ctx context.Context, path string, uses clusterfile.Use) (*clusterfile.Cluster, compose.View, error) {
	cluster, view, err := load(ctx, path, uses)
	if err != nil {
		return nil, view, BadUsage(inFile(path, err))
	}
	SecretsOf(ctx).Add(cluster.SecretValues()...)
	return cluster, view, nil
}

func load(ctx context.Context, path string, uses clusterfile.Use) (cluster *clusterfile.Cluster, view compose.View, err error) {
	data, err := readClusterFile(ctx, path)
	if err != nil {
		return nil, view, err
	}
	at := compose.Location{Path: path, Sources: Sources(uses)}
	if at.Dir, err = realFolder(path); err != nil {
		return nil, view, err
	}
	at.ReadHosts = func(r compose.HostRequest) (yamltree.Document, error) { return nodesource.Read(ctx, at.Dir, r) }
	if cluster, view, err = compose.Load(data, at); err != nil {
		return nil, view, err
	}
	if err := cluster.Resolve(at.Dir, at.Sources); err != nil {
		return nil, view, err
	}
	if b := cluster.Backup; b.To != "" {
		if _, err := backup.ParseRecipients(b.Recipients); err != nil {
			return nil, view, clusterfile.Problems{{Path: "backup.recipients", Message: err.Error()}}
		}
	}
	return cluster, view, nil
}

// realFolder returns a file's folder without symbolic links, so that ".." leads from it where it does for the shell's commands.
func realFolder(path string) (string, error) {
	dir, _ := filepath.Split(path)
	if !filepath.IsAbs(dir) {
		working, err := os.Getwd()
		if err != nil {
			return "", err
		}
		dir = working + string(filepath.Separator) + dir // Join would take ".." back over a link.
	}
	return filepath.EvalSymlinks(dir)
}

// Stdin is the value of --file that stands for standard input. The file's paths then start at the working folder.
const Stdin = "-"

// stdinKey holds the command's standard input in the context.
type stdinKey struct{}

// FileName is what messages call the cluster file.
func FileName(path string) string {
	if path == Stdin {
		return "standard input"
	}
	return path
}

func readClusterFile(ctx context.Context, path string) ([]byte, error) {
	if stdin, ok := ctx.Value(stdinKey{}).(io.Reader); ok && path == Stdin {
		return userfile.ReadFrom(stdin, FileName(path), userfile.Config)
	}
	data, err := userfile.Read(path, userfile.Config)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s does not exist; name the cluster file with -f, or write one with slipway init", path)
	}
	return data, err
}

// Sources returns this machine's environment and files, as a cluster file refers to them. Only the secrets
// of the given uses must exist.
func Sources(uses clusterfile.Use) clusterfile.Sources {
	home, _ := os.UserHomeDir() // Resolve reports a path that needs it
	read := func(path string) ([]byte, error) { return userfile.Read(path, userfile.Config) }
	return clusterfile.Sources{LookupEnv: os.LookupEnv, ReadFile: read, Home: home, Unneeded: clusterfile.ForAll &^ uses}
}

// inFile names the cluster file in an error that is a list of its problems.
func inFile(path string, err error) error {
	if problems, ok := errors.AsType[clusterfile.Problems](err); ok {
		return fileProblems{FileName(path), problems}
	}
	return err
}

// fileProblems prints as FILE:LINE:COLUMN: lines, which editors can jump to.
type fileProblems struct {
	file     string
	problems clusterfile.Problems
}

func (e fileProblems) Unwrap() error { return e.problems }

func (e fileProblems) Error() string {
	var lines []string
	if len(e.problems) > 1 {
		lines = append(lines, fmt.Sprintf("%s has %d problems", e.file, len(e.problems)))
	}
	for _, p := range e.problems {
		p.File = cmp.Or(p.File, e.file)
		lines = append(lines, p.String())
	}
	return strings.Join(lines, "\n")
}

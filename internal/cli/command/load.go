package command

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/slipway-k8s/slipway/internal/client/backup"
	"github.com/slipway-k8s/slipway/internal/lib/userfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

// LoadCluster reads and checks a cluster file, with the secrets and source files that it refers to. Only the
// secrets of the given uses must exist. From then on the command's output is masked for all that were read.
// Every error is one of usage.
func LoadCluster(ctx context.Context, path string, uses clusterfile.Use) (*clusterfile.Cluster, error) {
	data, err := userfile.Read(path, userfile.Config)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, BadUsagef("%s does not exist; name the cluster file with -f, or write one with slipway init", path)
	} else if err != nil {
		return nil, BadUsage(err)
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, BadUsage(err)
	}
	cluster, err := clusterfile.Parse(data)
	if err == nil {
		err = cluster.Resolve(dir, Sources(uses))
	}
	if problems, ok := errors.AsType[clusterfile.Problems](err); ok {
		return nil, BadUsage(fileProblems{path, problems})
	} else if err != nil {
		return nil, BadUsage(err)
	}
	if b := cluster.Backup; b.To != "" {
		if _, err := backup.ParseRecipients(b.Recipients); err != nil {
			return nil, BadUsage(fileProblems{path, clusterfile.Problems{{Path: "backup.recipients", Message: err.Error()}}})
		}
	}
	SecretsOf(ctx).Add(cluster.SecretValues()...)
	return cluster, nil
}

// Sources returns this machine's environment and files, as a cluster file refers to them. Only the secrets
// of the given uses must exist.
func Sources(uses clusterfile.Use) clusterfile.Sources {
	home, _ := os.UserHomeDir() // Resolve reports a path that needs it
	read := func(path string) ([]byte, error) { return userfile.Read(path, userfile.Config) }
	return clusterfile.Sources{LookupEnv: os.LookupEnv, ReadFile: read, Home: home, Unneeded: clusterfile.ForAll &^ uses}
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
		if p.Line == 0 {
			lines = append(lines, p.Text())
		} else {
			lines = append(lines, e.file+":"+p.String())
		}
	}
	return strings.Join(lines, "\n")
}

package monitor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/engine/serve"
	"github.com/slipway-k8s/slipway/internal/engine/serve/dashboard"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/permit"
)

// startPatience is how long serve waits for all its files before it starts on those that it has.
const startPatience = 3 * time.Second

// servedCluster is one of the clusters that serve keeps.
type servedCluster struct {
	connect func(context.Context) (*serve.Link, error)
	board   *dashboard.Board
}

// servedFile is one of several files. One that cannot be read, as when its source of hosts is down, is tried again and again.
type servedFile struct {
	path  string
	board *dashboard.Board
	// paths has the file of each cluster that is kept, by its name.
	paths *sync.Map
	// source is nil until the file has been read.
	source *fileSource
}

var errSameName = errors.New("the page and the metrics tell clusters apart by their names")

// serveSeveral contacts no host. It fails if two files have the same cluster, or if none can be used.
func serveSeveral(ctx context.Context, paths []string) ([]servedCluster, error) {
	if slices.Contains(paths, command.Stdin) {
		return nil, command.BadUsagef("serve reads its files again and again, so -f cannot be standard input")
	}
	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	var clusters []servedCluster
	var reads sync.WaitGroup
	errs, taken := make([]error, len(paths)), new(sync.Map)
	for i, path := range paths {
		f := &servedFile{path: path, board: dashboard.New(), paths: taken}
		f.board.SetName("file:" + path) // No cluster's name has a colon.
		clusters = append(clusters, servedCluster{f.connect, f.board})
		reads.Go(func() { errs[i] = f.read(ctx) })
	}
	reads.Wait()
	if err := lists.Find(errs, func(err error) bool { return errors.Is(err, errSameName) }); err != nil {
		return nil, command.BadUsage(err)
	}
	if !slices.Contains(errs, nil) && ctx.Err() == nil {
		return nil, errors.Join(errs...)
	}
	return clusters, nil
}

func (f *servedFile) read(ctx context.Context) error {
	source, err := newFileSource(ctx, f.path, &permit.Set{})
	if err != nil {
		return err
	}
	name := source.file.Name
	if other, taken := f.paths.LoadOrStore(name, f.path); taken {
		return fmt.Errorf("%s and %s both describe a cluster %s, and %w", other, f.path, name, errSameName)
	}
	f.source = source
	f.board.SetName(name)
	return nil
}

func (f *servedFile) connect(ctx context.Context) (*serve.Link, error) {
	if f.source == nil {
		reading, cancel := context.WithTimeout(ctx, rereadTimeout)
		defer cancel()
		if err := f.read(reading); err != nil {
			return nil, command.SecretsOf(ctx).Error(err) // the dashboard shows it
		}
	}
	return f.source.connect(ctx)
}

package command

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/google/renameio/v2"
	"golang.org/x/sync/semaphore"

	"github.com/slipway-k8s/slipway/internal/artifact/cache"
	"github.com/slipway-k8s/slipway/internal/engine"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/plan/locate"
)

// Locator finds the addresses of the nodes that a file gives host names.
type Locator struct {
	Dialer engine.Dialer
	// Lookup asks DNS. If it is nil, this machine's resolver does.
	Lookup func(ctx context.Context, name string) ([]netip.Addr, error)
	// Warn is told of each name that has come to mean another address. It may be nil.
	Warn func(string)
	// Rejoin names removed nodes that are to come back.
	Rejoin []string
}

const (
	maxLookups    = 32
	lookupTimeout = 20 * time.Second
	// warningPatience is how long a command waits for answers that it needs only for a warning.
	warningPatience = time.Second
)

// Locate returns the file with an address for each host name. path is the file's, for errors.
func (l Locator) Locate(ctx context.Context, path string, file *clusterfile.Cluster) (*clusterfile.Cluster, error) {
	if !file.HasAddressNames() {
		return file, nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	patience, stop := context.WithTimeout(ctx, warningPatience)
	defer stop()
	lookups := l.startLookups(ctx, file)
	clues := locate.Clues{Hints: readHints(file), Rejoin: l.Rejoin}
	clues.Resolve = func(name string) ([]netip.Addr, error) { return lookups[name].await(ctx) }

	observed := engine.Survey(ctx, l.Dialer, file, clues.ToSurvey)
	located, err := clues.Settle(file, observed)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	} else if err != nil {
		return nil, BadUsage(inFile(path, err))
	}
	if hints := locate.HintsFrom(located, observed); hints != nil {
		saveHints(file, hints)
	}
	for _, n := range located.Nodes {
		if n.AddressName() == "" || l.Warn == nil {
			continue
		}
		found, _ := lookups[n.AddressName()].await(patience) // The node needs no DNS.
		if warning := locate.Moved(n, found); warning != "" {
			l.Warn(warning)
		}
	}
	return located, nil
}

// lookup has its result once done is closed.
type lookup struct {
	done  chan struct{}
	found []netip.Addr
	err   error
}

func (l *lookup) await(ctx context.Context) ([]netip.Addr, error) {
	select {
	case <-l.done:
	case <-ctx.Done():
	}
	select {
	case <-l.done:
		return l.found, l.err
	default:
		return nil, context.Cause(ctx)
	}
}

// startLookups resolves every host name in the background. They share one timeout, so a dead server costs it only once.
func (l Locator) startLookups(ctx context.Context, file *clusterfile.Cluster) map[string]*lookup {
	ask := l.Lookup
	if ask == nil {
		ask = func(ctx context.Context, name string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", name)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	lookups, slots := map[string]*lookup{}, semaphore.NewWeighted(maxLookups)
	var running sync.WaitGroup
	for _, n := range file.Nodes {
		if name := n.AddressName(); name != "" {
			one := &lookup{done: make(chan struct{})}
			lookups[name] = one
			running.Go(func() {
				defer close(one.done)
				if one.err = slots.Acquire(ctx, 1); one.err == nil {
					defer slots.Release(1)
					one.found, one.err = ask(ctx, name)
				}
			})
		}
	}
	go func() { running.Wait(); cancel() }()
	return lookups
}

// hintsPath is in Slipway's cache. Two clusters may have one name, so it also goes by the file's folder.
func hintsPath(file *clusterfile.Cluster) (string, error) {
	root, err := cache.Root()
	return filepath.Join(root, "addresses", fmt.Sprintf("%s-%.8x.json", file.Name, sha256.Sum256([]byte(file.Dir())))), err
}

// readHints returns nil for a file that is missing or damaged.
func readHints(file *clusterfile.Cluster) (hints locate.Hints) {
	path, err := hintsPath(file)
	if err != nil {
		return nil
	}
	if data, err := os.ReadFile(path); err != nil || json.Unmarshal(data, &hints) != nil {
		return nil
	}
	return hints
}

// saveHints ignores errors, since no command needs the cache while DNS works.
func saveHints(file *clusterfile.Cluster, hints locate.Hints) {
	data, _ := json.Marshal(hints) // addresses always encode
	if path, err := hintsPath(file); err == nil && os.MkdirAll(filepath.Dir(path), 0o700) == nil {
		_ = renameio.WriteFile(path, data, 0o600)
	}
}

package podnet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/netip"
	"os"
	"time"

	"github.com/slipway-k8s/slipway/internal/resident"
)

const cacheFormat = 1

// cacheFile is the API's last answer. Node and PodCIDR say whose it is.
type cacheFile struct {
	Format  int          `json:"format"`
	Node    string       `json:"node"`
	PodCIDR netip.Prefix `json:"podCIDR"`
	Nodes   []node       `json:"nodes"`
}

// cache lets the network return after a reboot while the API is down.
type cache struct {
	config resident.PodNetworkConfig
	log    *slog.Logger
}

// restore fills nodes from the file, if there is a usable one.
func (c cache) restore(nodes *nodeSet) {
	saved, err := c.load()
	if err == nil {
		nodes.replace(saved)
	} else if !errors.Is(err, fs.ErrNotExist) {
		c.log.Warn("ignoring the cache", "file", c.config.Cache, "error", err)
	}
}

func (c cache) load() ([]node, error) {
	data, err := os.ReadFile(c.config.Cache)
	if err != nil {
		return nil, err
	}
	var file cacheFile
	if err := json.Unmarshal(data, &file); err != nil {
		return nil, err
	}
	if file.Format != cacheFormat {
		return nil, fmt.Errorf("its format is %d, not %d", file.Format, cacheFormat)
	}
	if file.Node != c.config.Node || file.PodCIDR != c.config.PodCIDR {
		return nil, fmt.Errorf("it is for node %q in %s", file.Node, file.PodCIDR)
	}
	return file.Nodes, nil
}

// follow saves nodes after each change, and once more when ctx ends.
func (c cache) follow(ctx context.Context, nodes *nodeSet, changed <-chan struct{}) {
	var retry <-chan time.Time
	for done := false; !done; {
		select {
		case <-ctx.Done():
			done = true
		case <-changed:
		case <-retry:
		}
		err := c.save(nodes)
		if err != nil && retry == nil {
			c.log.Warn("cannot save the cache", "error", err)
		}
		retry = nil
		if err != nil {
			retry = time.After(checkPeriod)
		}
	}
}

func (c cache) save(nodes *nodeSet) error {
	list, known := nodes.snapshot()
	if !known {
		return nil
	}
	data, err := json.Marshal(cacheFile{Format: cacheFormat, Node: c.config.Node, PodCIDR: c.config.PodCIDR, Nodes: list})
	if err != nil {
		return err
	}
	_, err = ensureFile(c.config.Cache, append(data, '\n'), 0o600)
	return err
}

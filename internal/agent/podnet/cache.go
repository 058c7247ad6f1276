package podnet

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/netip"
	"os"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/daemon"
)

const cacheFormat = 1

// cacheHead says whose a cache file is. The objects stand beside its fields, under their kind's plural.
type cacheHead struct {
	Format  int          `json:"format"`
	Node    string       `json:"node"`
	PodCIDR netip.Prefix `json:"podCIDR"`
}

// cache keeps the API's last answer, so that the network and its policies return after a reboot while the API is down.
type cache[T keyed] struct {
	config daemon.PodNetworkConfig
	kind   kind[T]
	store  *store[T]
	// pause spaces the writes of a kind that changes all the time.
	pause time.Duration
	log   *slog.Logger
}

func (c cache[T]) path() string {
	if c.kind.plural == nodeKind.plural {
		return c.config.Cache
	}
	return strings.TrimSuffix(c.config.Cache, ".json") + "-" + c.kind.plural + ".json"
}

// restore fills the store from the file, if there is a usable one.
func (c cache[T]) restore() {
	saved, err := c.load()
	if err == nil {
		c.store.replace(saved, remembered)
	} else if !errors.Is(err, fs.ErrNotExist) {
		c.log.Warn("ignoring the cache", "file", c.path(), "error", err)
	}
}

func (c cache[T]) load() (items []T, err error) {
	data, err := os.ReadFile(c.path())
	if err != nil {
		return nil, err
	}
	var head cacheHead
	var fields map[string]json.RawMessage
	if err := errors.Join(json.Unmarshal(data, &head), json.Unmarshal(data, &fields)); err != nil {
		return nil, err
	}
	if head.Format != cacheFormat {
		return nil, fmt.Errorf("its format is %d, not %d", head.Format, cacheFormat)
	}
	if head.Node != c.config.Node || head.PodCIDR != c.config.PodCIDR {
		return nil, fmt.Errorf("it is for node %q in %s", head.Node, head.PodCIDR)
	}
	err = json.Unmarshal(fields[c.kind.plural], &items)
	return items, err
}

// follow saves the store after each change, and once more when ctx ends.
func (c cache[T]) follow(ctx context.Context, changed bell) {
	var retry <-chan time.Time
	for done := false; !done; {
		select {
		case <-ctx.Done():
			done = true
		case <-changed:
		case <-retry:
		}
		err := c.save()
		if err != nil && retry == nil {
			c.log.Warn("cannot save the cache", "error", err)
		}
		retry = nil
		if err != nil {
			retry = time.After(checkPeriod)
		}
		sleep(ctx, c.pause)
	}
}

func (c cache[T]) save() error {
	items, known := c.store.snapshot()
	if !known {
		return nil
	}
	content := map[string]any{"format": cacheFormat, "node": c.config.Node, "podCIDR": c.config.PodCIDR, c.kind.plural: items}
	data, err := json.Marshal(content)
	if err != nil {
		return err
	}
	_, err = ensureFile(c.path(), append(data, '\n'), 0o600)
	return err
}

// ensureFile atomically gives path the content data unless it has it already, and says whether it wrote.
func ensureFile(path string, data []byte, mode uint32) (written bool, err error) {
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, data) {
		return false, nil
	}
	err = hostfs.PlaceFile(agentapi.File{Path: path, Mode: mode, Content: data})
	return err == nil, err
}

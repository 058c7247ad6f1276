// Package virtualip gives the API's virtual address to one control-plane host: the one that
// holds a Lease, which it can renew only through its own API server and etcd's quorum.
package virtualip

import (
	"context"
	"errors"
	"time"
)

const (
	// renewEvery paces a holder, and lookEvery the others.
	renewEvery = time.Second
	lookEvery  = 500 * time.Millisecond
	// holdFor is how long the address stays after the start of a renewal that succeeded.
	holdFor = 4 * time.Second
	// expireAfter is how long another host sees the lease unchanged before it takes it. Each
	// goes by its own clock, and this is longer than holdFor, so no two have the address.
	expireAfter    = 5 * time.Second
	requestTimeout = 1500 * time.Millisecond
)

// lease is as much of the Lease as matters. The zero value is one that does not exist.
type lease struct{ holder, version string }

// errUnready is an API server's own word that it should get no requests.
var errUnready = errors.New("this host's API server is not ready")

// store is the host's own API server.
type store interface {
	ready(context.Context) error
	read(context.Context) (lease, error)
	// write fails unless the lease still has the version.
	write(context.Context, lease) (lease, error)
}

// candidate is one host's part in the election.
type candidate struct {
	name  string
	store store
	now   func() time.Time
	// seen is the lease as last read or written, and since when it has been so.
	seen  lease
	since time.Time
	// until is when the address must go. It is zero for a host that has none.
	until time.Time
}

func (c *candidate) holds() bool { return c.now().Before(c.until) }

func (c *candidate) note(l lease) {
	if l != c.seen || c.since.IsZero() {
		c.seen, c.since = l, c.now()
	}
}

// round looks at the lease, and takes or renews it if it may. It returns nil if some host has it.
func (c *candidate) round(ctx context.Context) error {
	began := c.now()
	found, err := c.store.read(ctx)
	if err != nil {
		return err
	}
	c.note(found)
	if found.holder != c.name {
		c.until = time.Time{}
		if heldByAnother := found.holder != "" && c.now().Sub(c.since) < expireAfter; heldByAnother {
			return nil
		}
	}
	if err := c.store.ready(ctx); err != nil {
		return err
	}
	written, err := c.store.write(ctx, lease{c.name, found.version})
	if err == nil {
		c.note(written)
		c.until = began.Add(holdFor)
	}
	return err
}

// resign lets another host take over at once. The address must be gone by then.
func (c *candidate) resign(ctx context.Context) {
	if c.until = (time.Time{}); c.seen.holder == c.name {
		_, _ = c.store.write(ctx, lease{version: c.seen.version}) // otherwise it runs out
	}
}

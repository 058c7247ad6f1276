// Package memo remembers the results of pure functions.
package memo

import (
	"cmp"
	"sync"
)

// Table keeps the results for between Size and twice as many keys, those
// used last. It is safe for concurrent use, and the zero value is ready.
type Table[T any] struct {
	// Size is zero for the usual one.
	Size int

	mu         sync.Mutex
	young, old map[string]T
}

const usualSize = 2000

// Get returns what compute returned for the key, and calls it if that is not
// known. The key must hold all that the result depends on.
func (t *Table[T]) Get(key []byte, compute func() T) T {
	t.mu.Lock()
	value, known := t.young[string(key)]
	if known {
		t.mu.Unlock()
		return value
	}
	value, known = t.old[string(key)]
	t.mu.Unlock()
	if !known {
		value = compute()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.young == nil || len(t.young) >= cmp.Or(t.Size, usualSize) {
		t.young, t.old = map[string]T{}, t.young
	}
	t.young[string(key)] = value
	return value
}

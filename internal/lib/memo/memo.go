// Package memo remembers the results of pure functions.
package memo

import (
	"cmp"
	"sync"

	"k8s.io/utils/lru"
)

// Table keeps the results for the keys that were used last. It is safe for concurrent use, and the zero value is ready.
type Table[T any] struct {
	// Size is how many results it keeps, or zero for the usual number.
	Size int

	once    sync.Once
	results *lru.Cache
}

const usualSize = 4000

// Get returns what compute returned for the key, and calls it if that is not
// known. The key must hold all that the result depends on.
func (t *Table[T]) Get(key []byte, compute func() T) T {
	t.once.Do(func() { t.results = lru.New(cmp.Or(t.Size, usualSize)) })
	if known, ok := t.results.Get(string(key)); ok {
		return known.(T)
	}
	value := compute()
	t.results.Add(string(key), value)
	return value
}

package remote

import "sync"

// memo computes one result per key, errors included. Callers of the same key
// wait for each other; those of different keys do not. The zero value is ready.
type memo[K comparable, V any] struct {
	results sync.Map // K to func() (V, error)
}

func (m *memo[K, V]) get(key K, compute func() (V, error)) (V, error) {
	result, _ := m.results.LoadOrStore(key, sync.OnceValues(compute))
	return result.(func() (V, error))()
}

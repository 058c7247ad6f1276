package podnet

import (
	"maps"
	"reflect"
	"slices"
	"sync"
)

// bell wakes a goroutine. Rings that come faster than they are heard count as one.
type bell chan struct{}

func newBell() bell { return make(bell, 1) }

func (b bell) ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// keyed is what the pod network keeps of one of the API's objects.
type keyed interface{ Key() string }

// knowledge is how well a store knows the API's objects.
type knowledge int

const (
	// unknown is not the same as knowing of none.
	unknown knowledge = iota
	// remembered objects are from the cache, and may be out of date.
	remembered
	// heard objects are from the API itself, since this process began.
	heard
)

// store is the latest known answer to which objects of a kind there are. The zero value knows no answer.
type store[T keyed] struct {
	mu    sync.Mutex
	byKey map[string]T
	knows knowledge
	// changes counts them.
	changes int
	bells   []bell
}

// notify has a bell rung after each change, and returns it.
func (s *store[T]) notify(b bell) bell {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.bells = append(s.bells, b)
	return b
}

func (s *store[T]) changed() {
	s.changes++
	for _, b := range s.bells {
		b.ring()
	}
}

// replace sets a whole answer. It must come before any put or remove.
func (s *store[T]) replace(items []T, knows knowledge) {
	byKey := make(map[string]T, len(items))
	for _, item := range items {
		byKey[item.Key()] = item
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.knows != knows || !reflect.DeepEqual(s.byKey, byKey) {
		s.byKey, s.knows = byKey, knows
		s.changed()
	}
}

func (s *store[T]) put(item T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !reflect.DeepEqual(s.byKey[item.Key()], item) {
		s.byKey[item.Key()] = item
		s.changed()
	}
}

func (s *store[T]) remove(key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, ok := s.byKey[key]; ok {
		delete(s.byKey, key)
		s.changed()
	}
}

// get returns the zero value for an object that is not known.
func (s *store[T]) get(key string) T {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.byKey[key]
}

// summary is what can be said of a store without copying it.
type summary struct {
	knows          knowledge
	items, changes int
}

func (s *store[T]) summary() summary {
	s.mu.Lock()
	defer s.mu.Unlock()
	return summary{s.knows, len(s.byKey), s.changes}
}

// snapshot returns the objects in order of key, and whether there is an answer.
func (s *store[T]) snapshot() (items []T, known bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	items = make([]T, 0, len(s.byKey))
	for _, key := range slices.Sorted(maps.Keys(s.byKey)) {
		items = append(items, s.byKey[key])
	}
	return items, s.knows != unknown
}

package yamltree

// FirstSeen remembers where each thing that must be unique was first given.
type FirstSeen[K comparable] map[K]*Element

// Again returns the earlier element with that key, if any. The zero key never repeats.
func (seen FirstSeen[K]) Again(key K, e *Element) *Element {
	var zero K
	first := seen[key]
	if first == nil && key != zero {
		seen[key] = e
	}
	return first
}

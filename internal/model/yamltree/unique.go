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

// Unique reports e if an earlier element had that key. what names the key in the message.
func (seen FirstSeen[K]) Unique(key K, e *Element, what string) {
	if first := seen.Again(key, e); first != nil {
		e.Fail("duplicate %s; it is also on line %d", what, first.Line())
	}
}

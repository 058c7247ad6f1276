package yamltree

import "slices"

// Layers are mappings whose settings override each other, the weakest first.
type Layers []*Element

// Last returns what the strongest layer that sets the key has for it.
func (l Layers) Last(keys ...string) *Element {
	for _, layer := range slices.Backward(l[1:]) {
		if e := layer.find(keys...); e != nil && e.Given() {
			return e
		}
	}
	return l[0].Get(keys...)
}

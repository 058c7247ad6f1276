// Package nodemeta is the labels, annotations and taints that a cluster file gives a Node: how they are
// written, checked and inherited. A key that ends in a dash is one that the Node must not have.
package nodemeta

// Taint is a taint of the Node.
type Taint struct {
	// The taint's key. One that ends in - is removed from the Node.
	Key string `json:"key" required:"true"`
	// The taint's value.
	Value string `json:"value,omitempty"`
	// What happens to pods that do not tolerate the taint. A removal without one covers every effect.
	Effect string `json:"effect,omitempty" enum:"NoSchedule,PreferNoSchedule,NoExecute"`
}

//go:build long

package sim

import "testing"

// TestLongStories takes under an hour on two cores.
func TestLongStories(t *testing.T) { play(t, 1, 100_000) }

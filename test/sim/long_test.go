//go:build long

package sim

import "testing"

// TestLongStories is meant to take under an hour on two cores, which allows each seed about 70 ms.
func TestLongStories(t *testing.T) { play(t, 1, 100_000) }

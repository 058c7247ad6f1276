//go:build long

package sim

import "testing"

func TestLongStories(t *testing.T) { play(t, 1, 100_000) }

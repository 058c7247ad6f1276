//go:build long

package sim

import "testing"

// The 100,000 seeds are in two halves, so that each takes under an hour on two cores.

func TestLongFirstStories(t *testing.T) { play(t, 1, 50_000) }

func TestLongLastStories(t *testing.T) { play(t, 50_001, 50_000) }

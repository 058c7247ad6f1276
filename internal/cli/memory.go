package cli

import (
	"os"
	"runtime/debug"
)

// LimitMemory has garbage collected sooner as the process nears 1 GiB, which takes
// thousands of hosts. Nothing fails above that. GOMEMLIMIT overrides it.
func LimitMemory() {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(940 << 20)
	}
}

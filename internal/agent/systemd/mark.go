//go:build linux

package systemd

import (
	"os"

	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// MarkFolder is the folder with a mark for each of the user's units.
const MarkFolder = "/run/slipway-marks"

// mark is what is known of the latest run of one of the user's units.
type mark struct {
	Fingerprint string `json:"fingerprint"`
	Run         string `json:"run"`
	// Done says that its program has ended by itself, and succeeded.
	Done bool `json:"done"`
}

// Mark records the latest run of one of the user's units. systemd calls it after the unit's start and after its
// end, and describes the run in the environment.
func Mark(name string) error {
	done := os.Getenv("EXIT_CODE") == "exited" && os.Getenv("EXIT_STATUS") == "0"
	return hostfs.WriteRecord(MarkFolder, name, mark{os.Getenv(state.FingerprintVariable), os.Getenv("INVOCATION_ID"), done})
}

// markOf returns the zero value for a unit that has not run since the boot, or is not the user's.
func markOf(name string) mark {
	if found, _ := hostfs.ReadRecord[mark](MarkFolder, name); found != nil {
		return *found
	}
	return mark{}
}

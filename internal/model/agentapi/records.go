package agentapi

import "github.com/slipway-k8s/slipway/internal/model/state"

// Methods that repair a host's records. They need the lock, and stop nothing.
var (
	// RepairRecords deals with those that the host reports as damaged.
	RepairRecords = Method[None, None]{Name: "repair-records", Writes: true}
	// RebuildInventory makes a new inventory for a host that has lost both files of its own.
	RebuildInventory = Method[RebuildRequest, None]{Name: "rebuild-ledger", Writes: true}
)

// RebuildRequest is what a host should have, by the cluster file and the other hosts' records.
type RebuildRequest struct {
	Identity state.Identity `json:"identity"`
	// CA is the digest of the trust file by which the host was recognised.
	CA           string              `json:"ca"`
	Dirs         []Dir               `json:"dirs"`
	Files        []WantedFile        `json:"files"`
	Certificates []state.Certificate `json:"certificates"`
	// CertificateSerial is the oldest key set under which the host's certificates can have been issued.
	CertificateSerial int `json:"certificateSerial"`
	// Made has patterns for what Slipway's programs make in each data folder. All else there is someone else's.
	Made map[string][]string `json:"made"`
	// Runners are those of the processes that the host has.
	Runners []state.Runner `json:"runners"`
	Images  []string       `json:"images"`
	Sysctls []string       `json:"sysctls"`
}

// WantedFile is a file by its digest, or a link.
type WantedFile struct {
	Path   string     `json:"path"`
	File   state.File `json:"file"`
	Secret bool       `json:"secret,omitempty"`
}

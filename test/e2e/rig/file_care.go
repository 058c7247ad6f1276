//go:build e2e

package rig

// Reboot is the key reboot.
type Reboot struct {
	Command     []string `json:"command,omitzero"`
	Timeout     string   `json:"timeout,omitzero"`
	ProtectJobs bool     `json:"protectJobs,omitzero"`
}

// Repair is the key repair.
type Repair struct {
	Steps []RepairStep `json:"steps,omitzero"`
	After string       `json:"after,omitzero"`
}

// RepairStep is an entry of repair.steps.
type RepairStep struct {
	Name        string   `json:"name"`
	Action      string   `json:"action,omitzero"`
	Command     []string `json:"command,omitzero"`
	Watch       string   `json:"watch,omitzero"`
	HealthCheck []string `json:"healthCheck,omitzero"`
}

// Pool is an entry of pools.
type Pool struct {
	Name         string `json:"name"`
	Role         string `json:"role"`
	Count        int    `json:"count"`
	Selector     string `json:"selector,omitzero"`
	ReplaceAfter string `json:"replaceAfter,omitzero"`
}

// Backup is the key backup.
type Backup struct {
	To         string   `json:"to"`
	Recipients []string `json:"recipients"`
	Keep       int      `json:"keep,omitzero"`
	Every      string   `json:"every,omitzero"`
}

// Upkeep is the key upkeep.
type Upkeep struct {
	Enabled   *bool `json:"enabled,omitzero"`
	Snapshots struct {
		Every string `json:"every,omitzero"`
		Keep  int    `json:"keep,omitzero"`
	} `json:"snapshots,omitzero"`
}

// Window is an entry of maintenanceWindows.
type Window struct {
	Name     string `json:"name"`
	Start    string `json:"start"`
	Duration string `json:"duration"`
}

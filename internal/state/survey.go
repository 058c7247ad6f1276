package state

import (
	"net/netip"
	"time"
)

// Survey is what the preflight asks of a host, once, beyond what each round observes.
type Survey struct {
	Now time.Time `json:"now"`
	// Ahead is the least by which Now differs from the workstation's clock. The helper leaves it out.
	Ahead time.Duration `json:"-"`
	// Kernel is its release, as uname prints it.
	Kernel string `json:"kernel"`
	// Memory is in bytes.
	Memory int64 `json:"memory"`
	// Disks has the file system that each folder is on, or would be made on.
	Disks map[string]Disk `json:"disks"`
	// Controllers are the cgroup controllers that are enabled.
	Controllers []string `json:"controllers"`
	// MissingModules are neither in the kernel nor loadable, and MissingPrograms not on root's path.
	MissingModules  []string `json:"missingModules,omitempty"`
	MissingPrograms []string `json:"missingPrograms,omitempty"`
	// Swap is what is swapped to now, or will be after a boot.
	Swap        []string     `json:"swap,omitempty"`
	Nameservers []netip.Addr `json:"nameservers,omitempty"`
	// Networks are the CNI configurations that a runtime would prefer to Slipway's.
	Networks []string `json:"networks,omitempty"`
	// Firewall names what drops incoming packets by default, or is empty.
	Firewall  string     `json:"firewall,omitempty"`
	Listeners []Listener `json:"listeners,omitempty"`
}

// Listener is a TCP port in use.
type Listener struct {
	Port uint16 `json:"port"`
	// PID is 0, and Program empty, if no process could be found.
	PID     int    `json:"pid,omitempty"`
	Program string `json:"program,omitempty"`
}

// Knock is how an attempt to connect ended. The zero value is a success.
type Knock struct {
	Problem string `json:"problem,omitempty"`
	// Refused is the answer of a port that nothing listens on, and of some firewalls.
	Refused bool `json:"refused,omitempty"`
}

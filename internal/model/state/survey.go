package state

import (
	"net/netip"
	"time"
)

// Survey is what the preflight asks of a host, once, beyond what each round observes.
type Survey struct {
	Now time.Time `json:"now"`
	// Ahead is the least by which Now differs from the workstation's clock. The agent leaves it out.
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
	// MissingFiles are those that were asked for and do not exist.
	MissingFiles []string `json:"missingFiles,omitempty"`
	// Swap is what is swapped to now, or will be after a boot.
	Swap        []string     `json:"swap,omitempty"`
	Nameservers []netip.Addr `json:"nameservers,omitempty"`
	// Routes leave out default routes, and those of the built-in pod network.
	Routes []Route `json:"routes,omitempty"`
	// Networks are the CNI configurations that a runtime would prefer to Slipway's.
	Networks []string `json:"networks,omitempty"`
	// Firewall names what drops incoming or forwarded packets by default, or is empty.
	Firewall  string     `json:"firewall,omitempty"`
	Listeners []Listener `json:"listeners,omitempty"`
}

// Route is one of the host's main table.
type Route struct {
	To   netip.Prefix `json:"to"`
	Link string       `json:"link,omitempty"`
	// Gateway says that it leads through a router, and Connected that the host has an address of its own there.
	Gateway   bool `json:"gateway,omitempty"`
	Connected bool `json:"connected,omitempty"`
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

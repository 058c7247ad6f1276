package clusterfile

// Preflight says which findings about the hosts are accepted.
type Preflight struct {
	// The checks whose findings neither refuse a run nor warn.
	Waive []Check `json:"waive,omitempty" enum:"machine-id,clock,ports-in-use,ports-blocked,disk,memory,kernel,cgroups,swap,resolver,firewall,tools,flag-files,cni,zones,ranges,data-path"`
}

// Check is the name of one of the preflight's checks.
type Check string

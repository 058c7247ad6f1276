package release

// Minor is what one minor release of Kubernetes asks of a host.
type Minor struct {
	Number int
	// Containerd is the oldest version that it runs on.
	Containerd string
	// ShunsCgroupV1 says that its kubelet needs failCgroupV1: false on cgroup v1.
	ShunsCgroupV1 bool
}

// minors are the releases that Slipway runs, in order. A new one is a row here,
// and its golden file in package component.
var minors = []Minor{
	{33, "2.0.4", false},
	{34, "2.0.6", false},
	{35, "2.1.5", true},
	{36, "2.2.0", true},
	{37, "2.2.0", true},
}

// OldestMinor is the first that Slipway runs.
func OldestMinor() int { return minors[0].Number }

// NewestMinor is the last that Slipway runs.
func NewestMinor() int { return minors[len(minors)-1].Number }

// Needs returns the row of a supported version.
func (v Version) Needs() Minor { return minors[v.Minor-OldestMinor()] }

// KubeletSkew is how many minors a kubelet may be behind an API server.
const KubeletSkew = 3

// etcdExits has, for each minor of etcd, the oldest patch release from which it
// may go on to the next minor.
var etcdExits = map[int]string{5: "3.5.32", 6: "3.6.11"}

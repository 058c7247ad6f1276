package release

// slipwayVersion is set by the linker.
var slipwayVersion = "devel"

// Slipway returns the version of this program.
func Slipway() string { return slipwayVersion }

// Revision orders releases of Slipway by what they put on hosts. Raise it when
// an older Slipway would undo or misread something that this one applies: the
// older one then refuses to change the cluster.
const Revision = 7

// DaemonRevision names the build of slipway-node that runs as the balancer,
// the pod network and the virtual IP. Hosts keep the build they have until it is raised, so
// two workstations with different builds do not restart each other's work.
const DaemonRevision = 4

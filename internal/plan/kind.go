package plan

// Kind is the sort of work that a step does. Its value is in JSON output and saved plans, as the step's component.
type Kind string

// Steps that work on something with a name.
const (
	// KindComponents installs, starts, restarts or awaits the components in Step.Names.
	KindComponents Kind = ""
	// KindAddon applies, removes or awaits one of the user's add-ons.
	KindAddon Kind = "add-on"
)

// Steps that keep something of a host or a Node up to date.
const (
	KindRecords      Kind = "records"
	KindMembership   Kind = "roster"
	KindVersions     Kind = "versions"
	KindRequest      Kind = "request"
	KindKeys         Kind = "keys"
	KindCertificates Kind = "certificates"
	KindFiles        Kind = "files"
	KindPrune        Kind = "prune"
	KindSnapshot     Kind = "snapshot"
	KindNode         Kind = "node"
	KindCordon       Kind = "cordon"
	KindAlert        Kind = "alert"
	KindHost         Kind = "host"
)

// Steps of one operation.
const (
	KindRotation    Kind = "rotation"
	KindRestore     Kind = "restore"
	KindAdoption    Kind = "adoption"
	KindRelease     Kind = "release"
	KindReboot      Kind = "reboot"
	KindRepair      Kind = "repair"
	KindBackup      Kind = "backup"
	KindRetention   Kind = "retention"
	KindEtcdHistory Kind = "etcd-history"
	KindEtcdAlarm   Kind = "etcd-alarm"
)

// Steps that wait.
const (
	KindUserGate       Kind = "rollout-gate"
	KindEarlierRestart Kind = "swap"
	KindAPI            Kind = "api"
	KindEndpoint       Kind = "endpoint"
	KindReadiness      Kind = "readiness"
	KindLeadership     Kind = "leadership"
	KindDataPath       Kind = "data-path"
)

// IsUpkeep says that such a step carries nothing of the cluster file to a process.
func (k Kind) IsUpkeep() bool {
	switch k {
	case KindKeys, KindRestore, KindRecords, KindMembership, KindEarlierRestart, KindCertificates, KindCordon, KindRequest:
		return true
	default:
		return false
	}
}

// OpensStage says that such a step may begin a stage of an upgrade or a rotation, for which earlier steps are needed again.
func (k Kind) OpensStage() bool { return k == KindVersions || k == KindRotation }

package plan

import (
	"cmp"
	"errors"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
)

// Code names a kind of refusal, note or error for scripts. A released code keeps its value and its meaning.
type Code string

// Hosts that cannot be observed.
const (
	CodeUnreachable      Code = "unreachable"
	CodePortClosed       Code = "port-closed"
	CodeJumpHostFailed   Code = "jump-host-failed"
	CodeHostKeyUntrusted Code = "host-key-untrusted"
	CodeLoginFailed      Code = "login-failed"
	CodeSudoFailed       Code = "sudo-failed"
	CodeAgentFailed      Code = "agent-failed"
	CodeRebooting        Code = "rebooting"
)

// The control plane.
const (
	CodeNoCluster        Code = "no-cluster"
	CodeControlPlaneLost Code = "control-plane-lost"
	CodeQuorumLost       Code = "quorum-lost"
	CodeNoMajority       Code = "no-majority"
	CodeQuorumAtRisk     Code = "quorum-at-risk"
	CodeDataLost         Code = "data-lost"
	CodeEtcdUnavailable  Code = "etcd-unavailable"
	CodeEtcdCorrupt      Code = "etcd-corrupt"
	CodeEtcdFull         Code = "etcd-full"
	CodeAPIUnavailable   Code = "api-unavailable"
	CodeSuperseded       Code = "superseded"
	CodeRecordDamaged    Code = "record-damaged"
	CodeOtherCluster     Code = "other-cluster"
)

// Nodes and what runs on them.
const (
	CodeUnhealthy           Code = "unhealthy"
	CodeRestarting          Code = "restarting"
	CodeManifestMissing     Code = "manifest-missing"
	CodePathBroken          Code = "path-broken"
	CodePathUntried         Code = "path-untried"
	CodeCordoned            Code = "cordoned"
	CodeMaintenance         Code = "maintenance"
	CodeNotSelected         Code = "not-selected"
	CodeUnlisted            Code = "unlisted"
	CodeRemoved             Code = "removed"
	CodeLost                Code = "lost"
	CodeRetired             Code = "retired"
	CodePoolSize            Code = "pool-size"
	CodePoolChanged         Code = "pool-changed"
	CodeReplacing           Code = "replacing"
	CodeTooManyDown         Code = "too-many-down"
	CodeOverride            Code = "override"
	CodeLeftoverData        Code = "leftover-data"
	CodeNeedsNetwork        Code = "needs-network"
	CodeCertificateExpiring Code = "certificate-expiring"
	CodeCertificateStale    Code = "certificate-stale"
	CodeSnapshotOverdue     Code = "snapshot-overdue"
	CodeNoUpkeep            Code = "no-upkeep"
	CodeKeysRevived         Code = "keys-revived"
	CodeIssuerUnreachable   Code = "issuer-unreachable"
)

// Work that is not finished.
const (
	CodeDrift               Code = "drift"
	CodeNeedsDrain          Code = "needs-drain"
	CodeDeferred            Code = "deferred"
	CodeHalted              Code = "halted"
	CodeBootstrapUnfinished Code = "bootstrap-unfinished"
	CodeUpgradeUnfinished   Code = "upgrade-unfinished"
	CodeUpgradeHeld         Code = "upgrade-held"
	CodeRotationUnfinished  Code = "rotation-unfinished"
	CodeRestoreUnfinished   Code = "restore-unfinished"
	CodeRemovalUnfinished   Code = "removal-unfinished"
	CodeTeardownUnfinished  Code = "teardown-unfinished"
	CodeQueued              Code = "queued"
	CodeQueuePaused         Code = "queue-paused"
	CodeQueueFailed         Code = "queue-failed"
)

// What a run would do.
const (
	CodeNeedsOutage        Code = "needs-outage"
	CodeNeedsDowngrade     Code = "needs-downgrade"
	CodeNeedsPruneData     Code = "needs-prune-data"
	CodeDrainBlocked       Code = "drain-blocked"
	CodeDrainDeletesData   Code = "drain-deletes-data"
	CodePolicies           Code = "policies"
	CodePoliciesBypassed   Code = "policies-bypassed"
	CodeRotationIncomplete Code = "rotation-incomplete"
	CodeNotCarriedOver     Code = "not-carried-over"
	CodeSettingsUntried    Code = "settings-untried"
)

// Requests that cannot be met.
const (
	CodeUnfitHost       Code = "unfit-host"
	CodeUnfitRuntime    Code = "unfit-runtime"
	CodeDiskFull        Code = "disk-full"
	CodeMissingArtifact Code = "missing-artifact"
	CodeDigestMismatch  Code = "digest-mismatch"
	CodeBadSettings     Code = "bad-settings"
	CodeFixedSetting    Code = "fixed-setting"
	CodeVersionConflict Code = "version-conflict"
	CodeNewerSlipway    Code = "newer-slipway"
	CodeKeyConflict     Code = "key-conflict"
	CodePodsNeedRestart Code = "pods-need-restart"
	CodeAddonConflict   Code = "addon-conflict"
	CodeNoMatch         Code = "no-match"
	CodeStalePlan       Code = "stale-plan"
	CodeCannotAdopt     Code = "cannot-adopt"
	CodeCannotRelease   Code = "cannot-release"
	CodeCannotRestore   Code = "cannot-restore"
	CodeLostUnconfirmed Code = "lost-unconfirmed"
)

// Other errors of a command.
const (
	CodeInvalidInput Code = "invalid-input"
	CodeLocked       Code = "locked"
	CodeInterrupted  Code = "interrupted"
	CodeStepFailed   Code = "step-failed"
	CodeFailed       Code = "failed"
)

// CodeInfo describes a code.
type CodeInfo struct {
	Code    Code
	Meaning string
	// Remedy serves wherever no more exact one is given. It is empty if one always is.
	Remedy string
}

// Codes lists every code.
var Codes = []CodeInfo{
	{CodeUnreachable, "The host does not answer.", "Check its power and its network"},
	{CodePortClosed, "The host answers, and nothing listens on its SSH port.",
		"If it is booting, wait. Otherwise check ssh.port, and that sshd runs"},
	{CodeJumpHostFailed, "The jump host cannot be used, so nothing is known about the host.",
		"Bring the jump host back, or correct the login to it"},
	{CodeHostKeyUntrusted, "The host's SSH key is unknown, revoked or has changed.",
		"Check the host's key, and correct known_hosts or ssh.hostKeys"},
	{CodeLoginFailed, "The SSH login was refused, or its settings cannot be used.",
		"Correct the login: ssh.user, and ssh.identityFile or ssh.password"},
	{CodeSudoFailed, "The login works, and sudo does not.", "Let the user run sudo, set ssh.sudoPassword, or log in as root"},
	{CodeAgentFailed, "The login works, and Slipway's agent does not start or answer.", "Correct that on the host: slipway ssh NODE"},
	{CodeRebooting, "The queue is rebooting or repairing the node.",
		"Wait for it. If no command is working on the queue: slipway queue resume"},
	{CodeNoCluster, "No cluster has been set up on the hosts.", "To set one up: slipway apply"},
	{CodeControlPlaneLost, "No control-plane host has the cluster's keys and data.", ""},
	{CodeQuorumLost, "Too few of etcd's members are left.", ""},
	{CodeNoMajority, "etcd has its quorum, and too few of its hosts are listed and reachable.", ""},
	{CodeQuorumAtRisk, "A step would stop more of the control plane than can be spared.", ""},
	{CodeDataLost, "etcd has started without the cluster's data.", ""},
	{CodeEtcdUnavailable, "etcd cannot be read.", "slipway apply starts what is down"},
	{CodeEtcdCorrupt, "etcd has raised a CORRUPT alarm.", ""},
	{CodeEtcdFull, "etcd's database is near its quota, or has reached it.", "To shrink it: slipway etcd defrag"},
	{CodeAPIUnavailable, "The Kubernetes API cannot be read.", "slipway apply starts what is down"},
	{CodeSuperseded, "A restore or recovery has replaced the host's control plane.", "slipway apply sets it aside"},
	{CodeRecordDamaged, "One of Slipway's records on a host is damaged or missing.", "slipway apply repairs it"},
	{CodeOtherCluster, "The host belongs to another cluster.", ""},
	{CodeUnhealthy, "A component, a node or the cluster is not healthy.",
		"slipway apply repairs what it can, and slipway logs shows why it fails"},
	{CodeRestarting, "A restart that Slipway began has not ended.", "Wait for it. If the run was interrupted: slipway apply"},
	{CodeManifestMissing, "A static pod's manifest is not on its host.", "slipway apply puts it back"},
	{CodePathBroken, "Pods cannot reach other pods, a Service or DNS.",
		"slipway check names blocked ports, and slipway apply repairs the pod network"},
	{CodePathUntried, "A node's pod traffic cannot be tried yet.", "Replace the pod that has the last address of the node's range"},
	{CodeCordoned, "Someone other than Slipway has cordoned the node.", "To let pods onto it: kubectl uncordon NODE"},
	{CodeMaintenance, "The node is in maintenance.", "To let it take part, take maintenance out of the file"},
	{CodeNotSelected, "The selector skips nodes.", "To cover them, run without --selector"},
	{CodeUnlisted, "The node is in the cluster and not in the file.", "List it in the file, or take it out: slipway remove NODE"},
	{CodeRemoved, "The node was removed, and is still in the file.", "Delete it from the file, or: slipway apply --rejoin NODE"},
	{CodeLost, "The node was named as lost.", "If it comes back: slipway apply. If not: slipway remove NODE"},
	{CodeRetired, "The node is retired, and still in the cluster.", "To take it out: slipway remove NODE"},
	{CodePoolSize, "A pool has fewer or more nodes than it asks for.", ""},
	{CodePoolChanged, "Another run has changed a pool since this one chose its hosts.", ""},
	{CodeReplacing, "A pool's node is being replaced, or is due to be.", "The log of slipway serve -f says what it waits for"},
	{CodeTooManyDown, "Too many nodes are down to take another down.", "Bring them back first. slipway status shows what is wrong"},
	{CodeOverride, "A file that Slipway did not write changes how a component runs.", ""},
	{CodeLeftoverData, "A host keeps a copy of etcd's data that is not in use.", "Delete the folder once you no longer need it"},
	{CodeNeedsNetwork, "The pod network or the Service proxy is yours to install.", "Install it, for example as an add-on"},
	{CodeCertificateExpiring, "A certificate or CA has expired, or soon will.", ""},
	{CodeCertificateStale, "A server presents an older certificate than its file has.", "slipway restart makes it read the file"},
	{CodeSnapshotOverdue, "A control-plane host has no recent snapshot of etcd.", "slipway logs NODE upkeep shows why"},
	{CodeNoUpkeep, "The hosts cannot renew some certificates by themselves.", ""},
	{CodeKeysRevived, "A restore brings back keys that had been retired.", ""},
	{CodeIssuerUnreachable, "An API server cannot reach an OpenID Connect issuer.",
		"Check the issuer, and the way to it. slipway logs NODE apiserver shows the error"},
	{CodeDrift, "The cluster differs from its file.", "slipway plan shows how, and slipway apply carries it out"},
	{CodeNeedsDrain, "A setting takes effect only once the node is drained.", "slipway apply --drain"},
	{CodeDeferred, "A step waits for a later run.", "Run slipway apply"},
	{CodeHalted, "A rollout stopped at a change that failed.", "Correct the file, and run slipway apply"},
	{CodeBootstrapUnfinished, "The first apply has not ended.", ""},
	{CodeUpgradeUnfinished, "A change of versions has not ended.", "slipway apply finishes it"},
	{CodeUpgradeHeld, "upgrade.hold keeps an upgrade open.", "Drop upgrade.hold to finish it, or set kubernetes back"},
	{CodeRotationUnfinished, "A rotation has not ended.", ""},
	{CodeRestoreUnfinished, "A restore or recovery has not ended.", ""},
	{CodeRemovalUnfinished, "A node's removal has not ended.", "To finish it: slipway remove NODE"},
	{CodeTeardownUnfinished, "A destroy or release has not ended.", ""},
	{CodeQueued, "The queue has reboots or repairs to do.", "slipway queue list shows them, and slipway queue resume works on them"},
	{CodeQueuePaused, "The queue is paused.", "To go on: slipway queue resume"},
	{CodeQueueFailed, "A reboot or repair has failed.", "Bring the node back, or forget the entry: slipway queue cancel NODE"},
	{CodeNeedsOutage, "The run stops the API or its traffic, and needs --allow outage.", ""},
	{CodeNeedsDowngrade, "The run goes back to older versions, and needs --allow downgrade.", ""},
	{CodeNeedsPruneData, "The run deletes data or pods for good, and needs --allow prune-data.", ""},
	{CodeDrainBlocked, "A disruption budget holds up a drain.", "Make room in the budget, or raise rollout.drainTimeout"},
	{CodeDrainDeletesData, "A drain deletes emptyDir data.", "Copy what you need first"},
	{CodePolicies, "NetworkPolicies begin to count.", "Review them: kubectl get networkpolicy --all-namespaces"},
	{CodePoliciesBypassed, "With ipvs, traffic to Services bypasses NetworkPolicies.", "Set network.kubeProxy to nftables or iptables"},
	{CodeRotationIncomplete, "A rotation does not cover everything that uses the old key.", "Replace the old key there yourself"},
	{CodeNotCarriedOver, "An adoption drops a setting.", "If you need it, add it to the file"},
	{CodeSettingsUntried, "Settings could not be tried before the run.", "Review them before you apply"},
	{CodeUnfitHost, "A host, or the network between hosts, is not fit for the cluster.", ""},
	{CodeUnfitRuntime, "A host's container runtime does not fit the file.", ""},
	{CodeDiskFull, "A host has too little free space.", ""},
	{CodeMissingArtifact, "A binary or image is in no bundle.", ""},
	{CodeDigestMismatch, "A download differs from the lock file.", ""},
	{CodeBadSettings, "A component cannot use its settings.", ""},
	{CodeFixedSetting, "The file changes something that cannot change in a running cluster.", ""},
	{CodeVersionConflict, "The versions do not fit each other, or the cluster.", ""},
	{CodeNewerSlipway, "A newer Slipway has changed the cluster.", ""},
	{CodeKeyConflict, "The file's CAs or the requested rotation do not fit the cluster's keys.", ""},
	{CodePodsNeedRestart, "A rotation waits for pods that still use the old key.", ""},
	{CodeAddonConflict, "An add-on has an object that Slipway keeps itself.", ""},
	{CodeNoMatch, "A selector or name matches no node of the cluster.", ""},
	{CodeStalePlan, "A saved plan no longer fits the file or the cluster.", ""},
	{CodeCannotAdopt, "A host or cluster of kubeadm's cannot be adopted as it is.", ""},
	{CodeCannotRelease, "The cluster cannot be given to kubeadm as it is.", ""},
	{CodeCannotRestore, "The data, the hosts or the file do not allow this restore or recovery.", ""},
	{CodeLostUnconfirmed, "--lost does not name exactly the control-plane hosts that are off.", ""},
	{CodeInvalidInput, "The arguments or an input file are invalid.",
		"Correct it. --help describes the arguments, and slipway validate checks the file"},
	{CodeLocked, "Another run holds the lock.", "Wait for it to finish, or pass --lock-timeout"},
	{CodeInterrupted, "The command was interrupted.", "The same command finishes the job"},
	{CodeStepFailed, "A step of the run failed.", "Correct the cause, and run the same command again"},
	{CodeFailed, "The command failed for any other reason.", "Correct the cause that the message names, and run the same command again"},
}

// Remedy returns the code's usual remedy for a node, which may be "".
func (c Code) Remedy(node string) string {
	info := lists.Find(Codes, func(info CodeInfo) bool { return info.Code == c })
	return strings.ReplaceAll(info.Remedy, "NODE", cmp.Or(node, "NODE"))
}

// AccessCode names the way in which a connection to a host failed. It is "" for any other error.
func AccessCode(err error) Code {
	switch {
	case errors.Is(err, agentapi.ErrJumpHost):
		return CodeJumpHostFailed
	case errors.Is(err, agentapi.ErrPortClosed):
		return CodePortClosed
	case errors.Is(err, agentapi.ErrUnreachable), errors.Is(err, agentapi.ErrConnectionLost):
		return CodeUnreachable
	case errors.Is(err, agentapi.ErrHostKey):
		return CodeHostKeyUntrusted
	case errors.Is(err, agentapi.ErrSudo):
		return CodeSudoFailed
	case errors.Is(err, agentapi.ErrLogin):
		return CodeLoginFailed
	}
	return ""
}

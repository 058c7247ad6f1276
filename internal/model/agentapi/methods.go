package agentapi

import (
	"net/netip"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// None is an empty request or result.
type None struct{}

// Methods that change nothing.
var (
	Observe = Method[ObserveRequest, *state.Host]{Name: "observe"}
	// Await returns once a process has reached its goal, and fails with its
	// last log lines if it crashes repeatedly or the time runs out.
	Await = Method[AwaitRequest, None]{Name: "await"}
	// PodLog returns the last lines of a kube-system pod's log.
	PodLog = Method[string, []string]{Name: "pod-log"}
	// ReadFiles returns files that Slipway manages, to show how they would change.
	ReadFiles = Method[[]string, []File]{Name: "read-files"}
	History   = Method[None, []state.Run]{Name: "history"}
	// ReadApplied returns the applied spec whole, or nil.
	ReadApplied = Method[None, *state.Applied]{Name: "read-applied"}
	// Try asks a program that is not installed what it makes of its settings, and
	// returns its objection, or "". It carries the artifact's blob as its body.
	Try = Method[Trial, string]{Name: "try"}
	// HasLayers returns those of the layers, by their hex digests, that need not be sent with an image.
	HasLayers = Method[[]string, []string]{Name: "has-layers"}
	// TryPaths sends traffic from the node's pod network, and says where it arrives.
	TryPaths = Method[PathRequest, *state.DataPath]{Name: "try-paths"}
	// Slowdown says how many times longer work takes on the host just now than on an idle one.
	Slowdown = Method[None, float64]{Name: "slowdown"}
	// Dial turns its stream into a TCP connection to the given address.
	Dial = Method[string, None]{Name: "dial"}
	// Sign issues a certificate with the CA keys of a control-plane host.
	Sign = Method[SignRequest, Signed]{Name: "sign"}
	// ExportKeys reads the named files of the key set.
	ExportKeys = Method[[]string, map[string][]byte]{Name: "export-keys"}
	// Lock takes the host's lock for the life of the connection. It returns
	// nil, or who has it instead.
	Lock = Method[state.Holder, *state.Holder]{Name: "lock"}
	// Unlock gives it back.
	Unlock = Method[None, None]{Name: "unlock"}
)

// NoteCredential adds an issued credential to the history. It needs no lock, so that people get one while a run holds that.
var NoteCredential = Method[state.Run, None]{Name: "note-credential"}

// Methods that need the lock.
var (
	MakeKeys    = Method[KeyChange, None]{Name: "make-keys", Writes: true}
	Enrol       = Method[EnrolRequest, None]{Name: "enrol", Writes: true}
	SetIdentity = Method[state.Identity, None]{Name: "set-identity", Writes: true}
	PutApplied  = Method[state.Applied, None]{Name: "put-applied", Writes: true}
	PutFiles    = Method[FilesRequest, None]{Name: "put-files", Writes: true}
	RemoveFiles = Method[[]string, None]{Name: "remove-files", Writes: true}
	// PutBinary and PutImage carry the artifact's blob as their body.
	PutBinary = Method[BinaryRequest, None]{Name: "put-binary", Writes: true}
	PutImage  = Method[release.Artifact, None]{Name: "put-image", Writes: true}
	// KeepAgent copies the running agent to the given path.
	KeepAgent = Method[string, None]{Name: "keep-helper", Writes: true}
	SetKernel = Method[Kernel, None]{Name: "set-kernel", Writes: true}
	// FillProxyChains puts back rules that a kube-proxy leaves out when it starts.
	FillProxyChains = Method[None, None]{Name: "fill-proxy-chains", Writes: true}
	// NewKeys makes a private key for each certificate and returns a signing request
	// for it. The keys stay in the agent until PutCertificates stores them.
	NewKeys         = Method[NewKeysRequest, [][]byte]{Name: "new-keys", Writes: true}
	PutCertificates = Method[[]Issued, None]{Name: "put-certificates", Writes: true}
	// Declare records how a process is run, and marks its current run outdated.
	Declare = Method[state.Runner, None]{Name: "declare", Writes: true}
	// Launch ends a process's outdated run and starts a new one.
	Launch = Method[string, None]{Name: "launch", Writes: true}
	// RequestRestart leaves a request with a process.
	RequestRestart = Method[RestartRequest, None]{Name: "request-restart", Writes: true}
	// BeginRestart journals a restart, and FinishRestart sees the journalled one through. The work runs outside
	// the agent, and goes on if the connection ends. Its milestone is that the old processes have ended.
	BeginRestart  = Method[RestartTransaction, None]{Name: "begin-swap", Writes: true}
	FinishRestart = Method[None, RestartResult]{Name: "finish-swap", Writes: true}
	// Detour leads the node's new connections to the kubernetes Service past an API server, until the
	// caller ends the call. Its milestone is that they have moved.
	Detour = Method[DetourRequest, None]{Name: "detour", Writes: true}
	// RemovePods stops static pods for good.
	RemovePods = Method[[]string, None]{Name: "remove-pods", Writes: true}
	// Retire stops a unit or static pod for good.
	Retire = Method[string, None]{Name: "retire", Writes: true}
	// PullImage has the runtime fetch an image that it lacks, and pins it.
	PullImage = Method[string, None]{Name: "pull-image", Writes: true}
	// ResetEtcd sets aside the data of a member that is stopped and has left.
	ResetEtcd = Method[None, None]{Name: "reset-etcd", Writes: true}
	// Demote takes from a host all that only the control plane may hold.
	Demote        = Method[state.Identity, None]{Name: "demote", Writes: true}
	PutMembership = Method[state.Membership, None]{Name: "put-roster", Writes: true}
	PutUpgrade    = Method[state.Upgrade, None]{Name: "put-course", Writes: true}
	// TakeSnapshot saves the data of the host's etcd member, verified, with the keys.
	TakeSnapshot = Method[state.Snapshot, None]{Name: "take-snapshot", Writes: true}
	Prune        = Method[PruneRequest, None]{Name: "prune", Writes: true}
	PutHistory   = Method[[]state.Run, None]{Name: "put-history", Writes: true}
	// Claim enters what kubeadm put on the host in the inventory, with an identity.
	Claim = Method[ClaimRequest, None]{Name: "claim", Writes: true}
	// Release stops the balancer, and removes it and the records.
	Release = Method[ReleaseRequest, None]{Name: "release", Writes: true}
	// Destroy removes what Slipway installed and returns the mounts it left.
	Destroy = Method[None, []string]{Name: "destroy", Writes: true}
)

// Methods of the queue, which need the lock.
var (
	PutQueue = Method[state.Queue, None]{Name: "put-queue", Writes: true}
	// Quiesce stops the kubelet and then the given static pods, etcd last. They return with the kubelet.
	Quiesce = Method[[]string, None]{Name: "quiesce", Writes: true}
	// Reboot has systemd reboot the host, if it still has the given boot ID.
	Reboot = Method[string, None]{Name: "reboot", Writes: true}
)

// ObserveRequest has what the cluster file says about where a host keeps things.
type ObserveRequest struct {
	// Runtime is the endpoint of one that the host is to have already.
	Runtime string `json:"runtime,omitempty"`
	// Moved maps each usual data folder that is to be a link to its target.
	Moved map[string]string `json:"moved,omitempty"`
	// Reports are the digests of those that need not be sent.
	Reports []string `json:"reports,omitempty"`
	// Paths, unless nil, asks for the data path too. That takes seconds where it is broken.
	Paths *state.PathTargets `json:"paths,omitempty"`
}

// PathRequest says what a node is to reach.
type PathRequest struct {
	state.PathTargets
	// ProxyHealth, unless empty, is the URL at which kube-proxy must say that it has written its
	// rules. Until it has, the paths would only show its predecessor's.
	ProxyHealth string `json:"proxyHealth,omitempty"`
}

// PathPatience is how long a node's data path may take to work again. After an outage of
// the API, kube-proxy may wait a minute before it asks for the Services' endpoints.
const PathPatience = 90 * time.Second

// AwaitRequest names a process and its goal.
type AwaitRequest struct {
	Process string        `json:"process"`
	Goal    state.Goal    `json:"goal"`
	Timeout time.Duration `json:"timeout"`
}

// RestartRequest names a process and what is asked of it.
type RestartRequest struct {
	Process string        `json:"process"`
	Request state.Request `json:"request"`
}

// DetourRequest has the address of the kubernetes Service, and of the API server that is to get none of its traffic.
type DetourRequest struct {
	Service netip.AddrPort `json:"service"`
	Avoid   netip.Addr     `json:"avoid"`
}

// RestartTransaction replaces the files of running processes.
type RestartTransaction struct {
	// Targets are stopped in reverse order, and started in order.
	Targets      []RestartTarget `json:"targets"`
	Files        FilesRequest    `json:"files"`
	Certificates []Issued        `json:"certificates,omitempty"`
	// Clear are files of state that fit neither side, and go while all is stopped.
	Clear []string `json:"clear,omitempty"`
	// Revert puts the old files back if the new ones do not become healthy.
	Revert  bool          `json:"revert"`
	Timeout time.Duration `json:"timeout"`
	// Paths, unless nil, counts the new files as unhealthy if the node loses a path that it has now.
	Paths *state.PathTargets `json:"paths,omitempty"`
}

// RestartTarget is a process and what it must reach.
type RestartTarget struct {
	Runner state.Runner `json:"runner"`
	Goal   state.Goal   `json:"goal"`
	// AsIs restarts the process as it was declared. Only Runner's name counts.
	AsIs bool `json:"asIs,omitempty"`
	// Stays, unless empty, says that the process has no way back. A revert leaves
	// it the new side of these files.
	Stays []string `json:"stays,omitempty"`
	// Node, for a kubelet, must be Ready and have heard from it since its start.
	Node string `json:"node,omitempty"`
	// ProxyFollows says that the Node is drained and its kube-proxy is replaced next, so no pod's probe is worth waiting for.
	ProxyFollows bool `json:"proxyFollows,omitempty"`
}

// RestartResult is how a restart ended.
type RestartResult struct {
	// Failure is empty if the new files are in place and healthy.
	Failure string `json:"failure,omitempty"`
}

// ClaimRequest has what a host cannot tell about itself.
type ClaimRequest struct {
	Identity state.Identity `json:"identity"`
	// KubeletVersion and Pinned describe the kubelet that runs.
	KubeletVersion string            `json:"kubeletVersion"`
	Pinned         map[string]string `json:"pinned"`
}

// ReleaseRequest lists what goes with the records.
type ReleaseRequest struct {
	Unit  string   `json:"unit"`
	Paths []string `json:"paths"`
}

// FilesRequest is carried out in order: folders, labels, then each file.
type FilesRequest struct {
	Dirs   []Dir   `json:"dirs,omitempty"`
	Labels []Label `json:"labels,omitempty"`
	Files  []File  `json:"files,omitempty"`
}

// Dir is a folder to make.
type Dir struct {
	Path string `json:"path"`
	Mode uint32 `json:"mode"`
	// Data says that what appears in it belongs to the cluster, and goes with it.
	Data bool `json:"data,omitempty"`
	// Owner names the user and group of a data folder, which are made if the host lacks them.
	Owner string `json:"owner,omitempty"`
}

// Label is an SELinux context for a tree.
type Label struct {
	Path    string `json:"path"`
	Context string `json:"context"`
}

// File is a regular file, or with Link set a symbolic link.
type File struct {
	Path    string `json:"path"`
	Mode    uint32 `json:"mode,omitempty"`
	Content []byte `json:"content,omitempty"`
	Link    string `json:"link,omitempty"`
	// Secret says that the content must never be shown.
	Secret bool `json:"secret,omitempty"`
}

// BinaryRequest says where a binary goes.
type BinaryRequest struct {
	Path     string           `json:"path"`
	Artifact release.Artifact `json:"artifact"`
}

// Kernel is the modules to load and the sysctls to set.
type Kernel struct {
	Modules []string          `json:"modules"`
	Sysctls map[string]string `json:"sysctls"`
}

// IPv4Forwarding is the sysctl that lets a host route its pods' packets.
const IPv4Forwarding = "net.ipv4.ip_forward"

// IPv6Forwarding is the sysctl that makes a host stop heeding routers' advertisements.
const IPv6Forwarding = "net.ipv6.conf.all.forwarding"

// PruneRequest lists what is no longer needed.
type PruneRequest struct {
	Binaries []string `json:"binaries,omitempty"`
	// Images are references.
	Images    []string `json:"images,omitempty"`
	Snapshots []string `json:"snapshots,omitempty"`
}

// Trial is a run of a program that checks its settings and exits. It has no
// network, and a working folder that is thrown away.
type Trial struct {
	Artifact release.Artifact `json:"artifact"`
	Command  []string         `json:"command"`
	// Files with a relative path are put in the working folder. The others, and
	// Mounts from the host, are shown read-only to a program in an image.
	Files  []File       `json:"files,omitempty"`
	Mounts []TrialMount `json:"mounts,omitempty"`
	// Unpack has the image unpacked into a folder, so that the host needs no runtime. The program then sees no Mounts.
	Unpack bool `json:"unpack,omitempty"`
	// StopsWith is the error of a program that cannot be told to only check, and
	// is made to fail right after its checks.
	StopsWith string `json:"stopsWith,omitempty"`
	// OnlyIgnored asks only for the settings that the program would pass over, and not for those that it fails with.
	OnlyIgnored bool `json:"onlyIgnored,omitempty"`
	// From, unless nil, is where the host gets the artifact in place of the call's body.
	From *Origin `json:"from,omitempty"`
	// Stored, unless empty, is where the host has the program already.
	Stored string `json:"stored,omitempty"`
}

// UnreadKey is put in each plugin's table of containerd's trial, with the plugin's name as its value. containerd warns of no
// table for a plugin that it lacks, but only such a table still has this key when it prints its configuration.
const UnreadKey = "slipway_unread"

// TrialMount is left out if the host lacks its source.
type TrialMount struct {
	Source string `json:"source"`
	Target string `json:"target"`
}

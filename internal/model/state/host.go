package state

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/release"
)

// Host is everything that the agent reports about one machine.
type Host struct {
	// Now is the host's clock, by which its certificates are judged.
	Now    time.Time `json:"now"`
	System System    `json:"system"`
	// Identity is nil on a host that belongs to no cluster.
	Identity *Identity `json:"identity,omitempty"`
	// Superseded is the last generation of which the host learned, by itself, that it was newer than its own.
	Superseded int `json:"superseded,omitempty"`
	// Damaged has the paths of the records that cannot be read, or that the host knows to be missing. They count as absent.
	Damaged []string `json:"damaged,omitempty"`
	// Remains is nil unless the inventory is lost with its copy. The other facts then cover only what can be found without one.
	Remains *Remains `json:"remains,omitempty"`
	// Fixed is empty unless this is a control-plane host without the applied spec.
	Fixed FixedSettings `json:"fixed,omitzero"`
	// NewKeys is a key set that was made here and not yet installed.
	NewKeys *KeySet `json:"newKeys,omitempty"`
	// Applied is nil except on control-plane hosts. Its Spec is left out.
	Applied *Applied `json:"applied,omitempty"`
	// Membership is nil except on control-plane hosts.
	Membership *Membership `json:"roster,omitempty"`
	// Upgrade is nil except on control-plane hosts.
	Upgrade *Upgrade `json:"course,omitempty"`
	// Queue is nil except on control-plane hosts.
	Queue *Queue `json:"queue,omitempty"`
	// BootID is new after each boot. WantsReboot says that the host's packages ask for one.
	BootID      string `json:"bootID,omitempty"`
	WantsReboot bool   `json:"wantsReboot,omitempty"`
	// Restarting names the processes of a restart that has begun and not ended. Their
	// files and health say nothing until it has.
	Restarting []string `json:"swapping,omitempty"`
	// Foreign lists traces of Kubernetes or containerd that Slipway did not install.
	Foreign []string `json:"foreign,omitempty"`
	// Kubeadm is nil except on a host that belongs to kubeadm.
	Kubeadm *Kubeadm `json:"kubeadm,omitempty"`
	// Occupied names the data folders, usual or asked for, that hold something and are not Slipway's.
	Occupied []string `json:"occupied,omitempty"`
	// Bridged says that pods are on the built-in pod network, or that no other is there to take them.
	Bridged bool `json:"bridged,omitempty"`
	// DataPath is nil unless it was asked for, and the kubelet runs. It is replaced, and never edited.
	DataPath *DataPath `json:"dataPath,omitempty"`
	// OnLink has the ranges that the host reaches without a gateway.
	OnLink []netip.Prefix `json:"onLink,omitempty"`
	// Overrides are systemd drop-ins that replace the command of one of Slipway's units, or change what it reads.
	Overrides []string `json:"overrides,omitempty"`
	// DropIns are the other drop-ins in force for those units that Slipway did not write.
	DropIns []string `json:"dropIns,omitempty"`
	// StrayManifests are other files in the kubelet's folder that describe one of Slipway's pods.
	StrayManifests []string `json:"strayManifests,omitempty"`
	// CA is the certificate of the cluster's CA, as PEM.
	CA string `json:"ca,omitempty"`
	// Authorities has the certificates in each trust file.
	Authorities map[CA][]Authority `json:"authorities,omitempty"`
	// Staged is the source of restored data that waits to become etcd's.
	Staged string `json:"staged,omitempty"`
	// BeforeRestore has the folders in which restores have kept the earlier data and keys.
	BeforeRestore []string `json:"beforeRestore,omitempty"`
	// FormerMember is the folder with the data of an etcd member that the host once had, if there is one.
	FormerMember string `json:"formerMember,omitempty"`
	// EtcdData says that etcd's folder holds a member's log.
	EtcdData bool `json:"etcdData,omitempty"`
	// EtcdSize is the length of its database.
	EtcdSize int64 `json:"etcdSize,omitempty"`
	// Snapshots says when each whole snapshot of an upgrade was taken.
	Snapshots map[string]time.Time `json:"snapshots"`
	// Scheduled are the others, oldest first. The list is replaced, and never edited.
	Scheduled []ScheduledSnapshot `json:"scheduled,omitempty"`
	// Disks has the file systems that an upgrade or a backup writes to, by the folder on them.
	Disks map[string]Disk `json:"disks,omitempty"`

	// The maps hold what Slipway installed and is still there, by path.
	Files       map[string]File       `json:"files"`
	Dirs        map[string]bool       `json:"dirs"`
	Credentials map[string]Credential `json:"credentials"`
	// Owners has the folders that still belong to the user and group they were given to.
	Owners map[string]string `json:"owners"`
	// Edited marks the files that are not as Slipway last wrote them.
	Edited map[string]bool `json:"edited"`
	// OpenSecrets lists the files that everyone may read, and that are marked as secret. It is replaced, and never edited.
	OpenSecrets []string `json:"openSecrets,omitempty"`
	// Binaries holds sizes: a binary's path has its digest, checked on arrival.
	Binaries map[string]int64 `json:"binaries"`
	// Keys holds the digests of the key set's files.
	Keys map[string]string `json:"keys"`

	// Images maps a reference to the image's ID. It is empty, like the pods
	// among Processes, while containerd's Process is not healthy.
	Images map[string]string `json:"images"`
	// Imported marks the references that Slipway uploaded.
	Imported  map[string]bool    `json:"imported"`
	Processes map[string]Process `json:"processes"`
	// Sysctls are the current values of the settings that Slipway made.
	Sysctls map[string]string `json:"sysctls"`
}

// NewHost returns a host that has nothing installed.
func NewHost(now time.Time, system System) *Host {
	return &Host{
		Now: now, System: system,
		Files: map[string]File{}, Edited: map[string]bool{}, Dirs: map[string]bool{}, Binaries: map[string]int64{},
		Keys: map[string]string{}, Credentials: map[string]Credential{},
		Images: map[string]string{}, Processes: map[string]Process{}, Sysctls: map[string]string{},
		Snapshots: map[string]time.Time{}, Imported: map[string]bool{}, Disks: map[string]Disk{}, Authorities: map[CA][]Authority{},
		Owners: map[string]string{},
	}
}

// Clone returns a copy whose maps can be changed.
func (h Host) Clone() *Host {
	h.Files, h.Dirs, h.Credentials = maps.Clone(h.Files), maps.Clone(h.Dirs), maps.Clone(h.Credentials)
	h.Binaries, h.Keys, h.Images = maps.Clone(h.Binaries), maps.Clone(h.Keys), maps.Clone(h.Images)
	h.Processes, h.Sysctls, h.Edited = maps.Clone(h.Processes), maps.Clone(h.Sysctls), maps.Clone(h.Edited)
	h.Snapshots, h.Imported, h.Disks = maps.Clone(h.Snapshots), maps.Clone(h.Imported), maps.Clone(h.Disks)
	h.Authorities = maps.Clone(h.Authorities)
	h.Owners = maps.Clone(h.Owners)
	return &h
}

// Share has new facts use another host's copy of what both have, which is most of it.
// Neither may be edited afterwards, except through Clone.
func (h *Host) Share(like *Host) {
	if like == nil {
		return
	}
	h.Files, h.Dirs, h.Edited = shared(h.Files, like.Files), shared(h.Dirs, like.Dirs), shared(h.Edited, like.Edited)
	h.Binaries, h.Keys, h.Sysctls = shared(h.Binaries, like.Binaries), shared(h.Keys, like.Keys), shared(h.Sysctls, like.Sysctls)
	h.Images, h.Imported = shared(h.Images, like.Images), shared(h.Imported, like.Imported)
	if h.CA == like.CA {
		h.CA = like.CA
	}
	if h.Identity != nil && like.Identity != nil {
		h.Identity.Digests = shared(h.Identity.Digests, like.Identity.Digests)
	}
}

func shared[V comparable](own, like map[string]V) map[string]V {
	if own != nil && like != nil && maps.Equal(own, like) {
		return like
	}
	for key, value := range like {
		if mine, has := own[key]; has && mine == value {
			own[key] = value
		}
	}
	return own
}

// HoldsKeys says that the host has its cluster's whole key set, unchanged. A
// nil host has not.
func (h *Host) HoldsKeys() bool {
	return h != nil && h.Identity != nil && h.Identity.ControlPlane && maps.Equal(h.Keys, h.Identity.Digests)
}

// System describes the machine itself.
type System struct {
	Hostname  string       `json:"hostname"`
	MachineID string       `json:"machineID"`
	Arch      string       `json:"arch"`
	Addresses []netip.Addr `json:"addresses"`
	// Sources has, for an address that is not the first of its subnet, the one
	// that the host's connections come from.
	Sources map[netip.Addr]netip.Addr `json:"sources,omitempty"`
	// OS is the ID in os-release.
	OS       string `json:"os"`
	Systemd  bool   `json:"systemd"`
	CgroupV2 bool   `json:"cgroupV2"`
	// HugeTLB says that the hugetlb cgroup controller is available.
	HugeTLB bool `json:"hugeTLB"`
	// CanLowerOOMScore is false where root lacks CAP_SYS_RESOURCE.
	CanLowerOOMScore bool `json:"canLowerOOMScore"`
	// ResolvConf is the resolver file whose servers a pod can reach.
	ResolvConf string `json:"resolvConf"`
	// TrustDirs are the folders of the system's CA certificates that exist.
	TrustDirs []string `json:"trustDirs,omitempty"`
	// OSLike are the IDs of the systems that it derives from.
	OSLike []string `json:"osLike,omitempty"`
	Legacy
}

// Legacy is what a host keeps from before Slipway came to it.
type Legacy struct {
	Runtime Runtime `json:"runtime,omitzero"`
	// KubeletDropIns name the systemd drop-ins that would give the kubelet kubeadm's command.
	KubeletDropIns []string `json:"kubeletDropIns,omitempty"`
}

// Remains is what the files of a host say about it, once it has lost both files of its inventory.
type Remains struct {
	// Node is the name in its kubelet's certificate.
	Node string `json:"node"`
	// ClusterID is empty on a worker of a cluster that was never restored.
	ClusterID  string `json:"clusterID,omitempty"`
	Generation int    `json:"generation,omitempty"`
	// Members are those with which its etcd began.
	Members       []Member            `json:"members,omitempty"`
	KubeletConfig json.RawMessage     `json:"kubeletConfig,omitempty"`
	KubeletFlags  map[string][]string `json:"kubeletFlags,omitempty"`
}

// FixedSettings are those that a cluster can never change, as a control plane's own files have them. Ranges are joined by commas.
type FixedSettings struct {
	PodCIDRs     string `json:"podCIDRs,omitempty"`
	ServiceCIDRs string `json:"serviceCIDRs,omitempty"`
	DNSDomain    string `json:"dnsDomain,omitempty"`
	EtcdPrefix   string `json:"etcdPrefix,omitempty"`
}

// Disk is a file system. Its sizes are in bytes.
type Disk struct {
	Device uint64 `json:"device"`
	Size   int64  `json:"size"`
	Free   int64  `json:"free"`
}

// Reserve is the space that must stay free on a disk: the larger of an amount and a share of its size.
type Reserve struct {
	Bytes   int64   `json:"bytes,omitempty"`
	Percent float64 `json:"percent,omitempty"`
}

// And returns the reserve that satisfies both.
func (r Reserve) And(other Reserve) Reserve {
	return Reserve{max(r.Bytes, other.Bytes), max(r.Percent, other.Percent)}
}

// On returns it in bytes.
func (r Reserve) On(d Disk) int64 { return max(r.Bytes, int64(float64(d.Size)*r.Percent/100)) }

// File is a regular file or a symbolic link.
type File struct {
	// Digest is the hex SHA-256 of a regular file.
	Digest string `json:"digest,omitempty"`
	Mode   uint32 `json:"mode,omitempty"`
	Link   string `json:"link,omitempty"`
}

// Open says that every user of the host may read the file.
func (f File) Open() bool { return f.Mode&0o004 != 0 }

// Digest is the hex SHA-256 by which contents are compared.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// Runner says how a process is kept running and how its health is told.
type Runner struct {
	// Name is the unit's name without its suffix, or the static pod's name.
	Name  string `json:"name"`
	Pod   bool   `json:"pod,omitempty"`
	Probe Probe  `json:"probe"`
	// Once says that a unit is done, and healthy, when its program has succeeded.
	Once bool `json:"once,omitempty"`
	// Runtime is the one that the host already had, for the runner that watches it.
	Runtime Runtime `json:"runtime,omitzero"`
	// Pinned holds the settings that it must keep while pods run on the host.
	Pinned map[string]string `json:"pinned,omitempty"`
	// Artifact is the program that it runs. It is zero for Slipway's own.
	Artifact release.Artifact `json:"artifact,omitzero"`
	// Inherited says that it was set up before the host was adopted. Of its Artifact,
	// only the version is known.
	Inherited bool `json:"inherited,omitempty"`
}

// Probe is a health check, run on the host.
type Probe struct {
	// URL must answer 200. With https its certificate must come from the cluster's CA.
	URL string `json:"url,omitempty"`
	// SelfSigned waives that, for what kubeadm set up.
	SelfSigned bool `json:"selfSigned,omitempty"`
	// CRI replaces URL for the container runtime, which must list its pods.
	CRI bool `json:"cri,omitempty"`
	// Command replaces URL with a program that must succeed. With none of the three, a
	// process is healthy once it has stayed running.
	Command []string `json:"command,omitempty"`
	// Only says that the process is not Slipway's to start or stop.
	Only bool `json:"only,omitempty"`
}

// A static pod of the user's has OwnPodMark as a label that says true, and as an annotation
// with its name in the cluster file. ContainersAnnotation names its containers, joined by commas.
const (
	OwnPodMark           = "slipway/static-pod"
	ContainersAnnotation = "slipway/containers"
)

// The places where a running process carries its fingerprint.
const (
	FingerprintVariable   = "SLIPWAY_FINGERPRINT"
	FingerprintAnnotation = "slipway/fingerprint"
)

// Process is the current run of a unit or static pod. The zero value is one
// that is not running.
type Process struct {
	Running bool `json:"running,omitempty"`
	Healthy bool `json:"healthy,omitempty"`
	// Fingerprint identifies the configuration that it was started with.
	Fingerprint string `json:"fingerprint,omitempty"`
	// Outdated says that its files were replaced after it started.
	Outdated bool `json:"outdated,omitempty"`
	// Touched has the host's managed files that have changed in any way since it started. It is empty for a run that Slipway started.
	Touched []string `json:"touched,omitempty"`
	// Age is how long it has been running.
	Age time.Duration `json:"age,omitempty"`
	// Pinned, Artifact and Inherited are those of the Runner that it was last started by.
	Pinned    map[string]string `json:"pinned,omitempty"`
	Artifact  release.Artifact  `json:"artifact,omitzero"`
	Inherited bool              `json:"inherited,omitempty"`
	// Request is the last restart that someone asked for.
	Request Request `json:"request,omitzero"`
	// Report holds the lines that a passed health check answered with.
	Report []string `json:"report,omitempty"`
	// ReportDigest stands for Report on its way from an agent, if the caller has it already.
	ReportDigest string `json:"reportDigest,omitempty"`
	// Problem says why it is not running or not healthy.
	Problem string `json:"problem,omitempty"`
	// Corrupt says that etcd's health check fails for a CORRUPT alarm, which may blame any member.
	Corrupt bool `json:"corrupt,omitempty"`
}

// Request is a wish that a process be restarted. Each host keeps its part, so
// that an interrupted command can be told from a new one.
type Request struct {
	ID string `json:"id"`
	// Scope sums up the command's arguments.
	Scope string `json:"scope"`
	// Reissue asks for new certificates too.
	Reissue bool `json:"reissue,omitempty"`
	// Open is cleared by the process's next start at Slipway's hands.
	Open bool `json:"open,omitempty"`
}

// Goal is what a process must reach.
type Goal struct {
	Fingerprint string `json:"fingerprint"`
	// AsFound accepts any fingerprint, for a process that is restarted with the files that it has.
	AsFound bool `json:"asFound,omitempty"`
	// Reports are lines that its health check must answer with.
	Reports []string `json:"reports,omitempty"`
}

// Current says whether the process runs with the goal's configuration.
func (p Process) Current(g Goal) bool {
	return p.Running && !p.Outdated && (g.AsFound || p.Fingerprint == g.Fingerprint)
}

// Lacks says what keeps the process from its goal, or "" if nothing does.
func (p Process) Lacks(g Goal) string {
	switch {
	case !p.Running:
		return cmp.Or(p.Problem, "not running")
	case !p.Current(g):
		return "still running with its old configuration"
	case !p.Healthy:
		return "not healthy: " + p.Problem
	}
	if missing := p.Unreported(g); len(missing) > 0 {
		return "has not yet picked up " + missing[0]
	}
	return ""
}

// Unreported returns the lines of the goal that its health check did not answer with.
func (p Process) Unreported(g Goal) []string {
	if len(g.Reports) == 0 || SameLines(p.Report, g.Reports) {
		return nil
	}
	reported := make(map[string]bool, len(p.Report))
	for _, line := range p.Report {
		reported[line] = true
	}
	var missing []string
	for _, line := range g.Reports {
		if !reported[line] {
			missing = append(missing, line)
		}
	}
	return missing
}

// SameLines is slices.Equal, and costs nothing for a list that all hosts share.
func SameLines(a, b []string) bool {
	return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0] || slices.Equal(a, b))
}

package desired

import (
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

// Change is how a host differs from one component.
type Change struct {
	*component.Component
	Process state.Process

	Uploads []action.Action
	// Pull is the image to fetch first, if the host lacks one.
	Pull []action.Action
	// unwatched says that the host has yet to learn of a runtime that it had.
	unwatched     bool
	sysctlsDiffer bool
	missingDirs   []agentapi.Dir
	staleCerts    []state.Certificate
	StaleFiles    []component.File
	// Renew are certificates that can be replaced under the running process.
	Renew    []state.Certificate
	lifetime time.Duration
	// Causes says why the process must be started anew, if it must.
	Causes causes
	// Expired says that one of staleCerts is refused for its dates.
	Expired bool
	// edits has the digest of each file that was edited by hand.
	edits map[string]string
	// Described has each of the component's files as it would be observed, by path.
	Described map[string]state.File
	// differs says that the host does not have the component running and healthy.
	differs bool
	// lack is what keeps its process from its goal.
	lack string
}

// NoChange is that of a component which a host should not have.
var NoChange = &Change{Component: &component.Component{}}

// Compare finds how a host differs from one of the rendering's components.
func (r *Rendering) Compare(c *component.Component, h *state.Host) *Change {
	ch := &Change{Component: c, Process: h.Processes[c.Name], Described: r.Files, lifetime: r.input.Cluster.PKI.Leaf()}
	if ch.Process.Request.Open {
		ch.Causes.add(otherCause, "it was asked for")
	}
	ch.compareArtifacts(h)
	ch.compareSystem(h)
	ch.compareCertificates(h, r.began)
	ch.compareFiles(h)
	ch.compareProcess()
	if c.Runner != nil {
		ch.lack = r.unreported.lacks(ch.Process, c.Goal)
	}
	ch.differs = ch.Writes() || len(ch.Causes) > 0 || ch.lack != ""
	return ch
}

func (c *Change) compareArtifacts(h *state.Host) {
	if c.Agent != "" && h.Binaries[c.Agent] == 0 {
		c.Uploads = append(c.Uploads, action.KeepAgent{Path: c.Agent})
	}
	if c.Upkeep != "" && h.Binaries[c.Upkeep] == 0 {
		c.Uploads = append(c.Uploads, action.PutUpkeep{Path: c.Upkeep, Arch: h.System.Arch})
	}
	for _, b := range c.Binaries {
		if h.Binaries[b.Path] != b.Artifact.Size {
			c.Uploads = append(c.Uploads, action.PutBinary(b))
		}
	}
	for _, image := range c.Images {
		if h.Images[image.Ref()] != image.Digest {
			c.Uploads = append(c.Uploads, action.PutImage{Artifact: image})
		}
	}
	if c.Pulls != "" && h.Images[c.Pulls] == "" {
		c.Pull = []action.Action{action.PullImage{Ref: c.Pulls}}
	}
}

func (c *Change) compareSystem(h *state.Host) {
	if c.Runner != nil && c.Runner.Probe.Only {
		_, watched := h.Processes[c.Name]
		c.unwatched = !watched
	}
	if c.Kernel != nil {
		for key, value := range c.Kernel.Sysctls {
			c.sysctlsDiffer = c.sysctlsDiffer || h.Sysctls[key] != value
		}
	}
	for _, dir := range c.Dirs {
		if !h.Dirs[dir.Path] || dir.Owner != "" && h.Owners[dir.Path] != dir.Owner {
			c.missingDirs = append(c.missingDirs, dir)
		}
	}
}

func (c *Change) compareCertificates(h *state.Host, began time.Time) {
	for _, cert := range c.Certificates {
		fault := certificateFault(cert, h, c.lifetime, began)
		// The balancers need the loopback name on kubeadm's API servers, before any is replaced.
		gainsNames := fault == otherNames && c.Process.Inherited && c.Name == component.APIServer && c.Served[cert.Path] != ""
		switch {
		case gainsNames || fault.ofDates() && slices.Contains(c.Reloaded, cert.Path):
			c.Renew = append(c.Renew, cert)
		case fault != "":
			kind := otherCause
			if fault == isDue {
				kind = renewalCause
			}
			c.staleCerts, c.Expired = append(c.staleCerts, cert), c.Expired || Lapsed(h.Credentials[cert.Path], h.Now)
			c.Causes.add(kind, path.Base(cert.Path)+" "+string(fault))
		case c.Process.Request.Open && c.Process.Request.Reissue:
			c.staleCerts = append(c.staleCerts, cert)
		}
	}
}

func (c *Change) compareFiles(h *state.Host) {
	for _, f := range c.Files {
		found, present := h.Files[f.Path]
		equal := found == c.Described[f.Path] || f.Equivalent != "" && f.Matches(found)
		if present && (equal || f.Yields && h.Edited[f.Path]) {
			continue
		}
		c.StaleFiles = append(c.StaleFiles, f)
		if h.Edited[f.Path] {
			if c.edits == nil {
				c.edits = map[string]string{}
			}
			c.edits[f.Path] = found.Digest + found.Link
		}
		switch {
		case f.Live:
		case h.Edited[f.Path]:
			c.Causes.add(otherCause, path.Base(f.Path)+" has drifted"+savedNotice)
		case present:
			c.Causes.add(editCause, path.Base(f.Path)+" changes")
		default:
			c.Causes.add(otherCause, path.Base(f.Path)+" is missing")
		}
	}
}

// compareProcess comes last, since what it finds explains the other causes, or counts only without any.
func (c *Change) compareProcess() {
	if was := c.Process.Artifact.Version; len(c.Causes) > 0 && c.Runner != nil && was != "" && was != c.Runner.Artifact.Version {
		version := cause{versionCause, fmt.Sprintf("%s %s → %s", c.Name, was, c.Runner.Artifact.Version)}
		c.Causes = c.Causes.ledBy(version, func(kind causeKind) bool { return kind == editCause })
	}
	if c.Process.Inherited {
		takeover := cause{otherCause, "it is taken over from kubeadm"}
		c.Causes = c.Causes.ledBy(takeover, func(kind causeKind) bool { return kind != versionCause })
	}
	if len(c.Causes) > 0 {
		return
	}
	if c.Process.Running && !c.Process.Current(c.Goal) {
		c.Causes.add(otherCause, "it runs with an older configuration")
		return
	}
	// Such a file is right now, but may not have been when the process read it.
	for _, f := range c.Files {
		if !f.Live && !f.Yields && slices.Contains(c.Process.Touched, f.Path) {
			c.Causes.add(otherCause, path.Base(f.Path)+" was touched after it started")
		}
	}
}

// unreported remembers the first line, if any, that a long report lacks of a goal. Both lists name every node, and most
// hosts share the same two slices, so the key is the addresses of their first elements.
type unreported map[[2]*string][]string

func (u unreported) lacks(p state.Process, g state.Goal) string {
	if len(p.Report) >= agentapi.LongReport && len(g.Reports) > 0 {
		key := [2]*string{&p.Report[0], &g.Reports[0]}
		if _, known := u[key]; !known {
			missing := p.Unreported(g)
			u[key] = slices.Clone(missing[:min(1, len(missing))])
		}
		p.Report, g.Reports = nil, u[key]
	}
	return p.Lacks(g)
}

// Writes says whether anything on disk has to change.
func (c *Change) Writes() bool {
	return len(c.Uploads)+len(c.missingDirs)+len(c.staleCerts)+len(c.StaleFiles) > 0 || c.sysctlsDiffer
}

// UpToDate says that the host has the component, running and healthy.
func (c *Change) UpToDate() bool { return !c.differs }

// onlyRenews says that the process restarts for nothing but certificates that would otherwise expire.
func (c *Change) onlyRenews() bool {
	renews := func(c cause) bool { return c.kind == renewalCause }
	return len(c.Causes) > 0 && len(c.StaleFiles) == 0 && lists.All(c.Causes, renews)
}

// Healthy says that the process does its job. One with an expired certificate may still
// pass its health check.
func (c *Change) Healthy() bool { return c.Process.Healthy && !c.Expired }

// Launches says whether the process has to be started or restarted. A pod that
// is merely down is the kubelet's to start.
func (c *Change) Launches() bool {
	return c.Runner != nil && !c.Runner.Probe.Only && (len(c.Causes) > 0 || !c.Process.Running && !c.Runner.Pod)
}

// OfControlPlane says that it is one of the static pods that need etcd's data.
func (c *Change) OfControlPlane() bool {
	return c.Runner != nil && c.Runner.Pod && !component.IsOwn(c.Name)
}

// IsOwnPod says that it is one of the user's static pods.
func (c *Change) IsOwnPod() bool { return c.Runner != nil && c.Runner.Pod && component.IsOwn(c.Name) }

// Actions lists the work, in an order that is safe to interrupt at any point.
func (c *Change) Actions(signer netip.Addr, contents map[string][]byte) []action.Action {
	actions := slices.Clone(c.Uploads)
	if c.Launches() {
		actions = append(actions, c.Pull...)
	}
	if c.Launches() || c.unwatched {
		actions = append(actions, action.Declare{Runner: *c.Runner})
	}
	if len(c.missingDirs) > 0 || c.Launches() && len(c.Labels) > 0 {
		actions = append(actions, action.MakeDirs{Dirs: c.missingDirs, Labels: c.Labels})
	}
	if len(c.staleCerts) > 0 {
		actions = append(actions, action.Issue{Certificates: c.staleCerts, Signer: signer, Lifetime: c.lifetime})
	}
	if len(c.StaleFiles) > 0 {
		actions = append(actions, action.PutFiles{Files: c.refs(contents)})
	}
	// The agent keeps a part of the settings in a file of its own, which goes with these.
	if c.sysctlsDiffer || c.Kernel != nil && len(c.StaleFiles) > 0 {
		actions = append(actions, action.SetKernel(*c.Kernel))
	}
	if c.Launches() {
		actions = append(actions, action.Launch{Process: c.Name})
	}
	return actions
}

// refs refers to the files to write, and leaves what they hold in contents.
func (c *Change) refs(contents map[string][]byte) []action.FileRef {
	var refs []action.FileRef
	for _, f := range c.StaleFiles {
		ref := action.FileRef{Path: f.Path, File: c.Described[f.Path], Secret: f.Secret, Replaces: c.edits[f.Path]}
		contents[ref.Digest] = f.Content
		refs = append(refs, ref)
	}
	return refs
}

const savedNotice = " (the hand edit is saved under " + layout.Records + "/saved)"

func (c *Change) reason(installed bool) string {
	paths := slices.Concat(
		lists.Map(c.staleCerts, func(cert state.Certificate) string { return cert.Path }),
		lists.Map(c.StaleFiles, func(f component.File) string { return f.Path }),
		lists.Map(c.missingDirs, func(dir agentapi.Dir) string { return dir.Path }),
	)
	switch {
	case c.unwatched:
		return "use the runtime at " + c.Runner.Runtime.Endpoint
	case c.Launches() && !installed:
		return "install and start"
	case c.Launches() && len(c.Causes) > 0:
		return "start: " + c.Causes.String()
	case c.Launches():
		return "start: " + c.lack
	case len(c.MissingArtifacts()) > 0:
		names := lists.Map(c.MissingArtifacts(), func(a release.Artifact) string { return a.Name })
		return "upload " + plan.BaseNames(slices.Compact(names))
	case len(c.Uploads) > 0:
		return "upload " + c.missingPrograms()
	case c.sysctlsDiffer:
		return "load kernel modules and set sysctls"
	case len(c.edits) > 0:
		return "write " + plan.BaseNames(paths) + ", which has drifted" + savedNotice
	case len(paths) == 1 && len(c.missingDirs) == 1 && c.missingDirs[0].Owner != "":
		return "give " + paths[0] + " to the user " + c.missingDirs[0].Owner
	case len(paths) > 0:
		return "write " + plan.BaseNames(paths)
	}
	return "wait: " + c.lack
}

// missingPrograms names those of Slipway's own that are among the uploads.
func (c *Change) missingPrograms() string {
	var paths []string
	for _, upload := range c.Uploads {
		switch upload := upload.(type) {
		case action.KeepAgent:
			paths = append(paths, upload.Path)
		case action.PutUpkeep:
			paths = append(paths, upload.Path)
		}
	}
	return plan.BaseNames(paths)
}

// MissingArtifacts are the binaries and images among the uploads.
func (c *Change) MissingArtifacts() []release.Artifact {
	return plan.Step{Actions: c.Uploads}.Uploads()
}

// ChangesMinor says that a process is to go from one minor to another.
func (c *Change) ChangesMinor() bool {
	runs := c.Process.Artifact.Version
	return c.Runner != nil && runs != "" && release.MinorOf(runs) != release.MinorOf(c.Runner.Artifact.Version)
}

// GetsNewSettings says that the process does not run with what the file describes.
func (c *Change) GetsNewSettings() bool { return c.Process.Fingerprint != c.Goal.Fingerprint }

// cause is one reason why a process must be started anew.
type cause struct {
	kind causeKind
	// text is for people.
	text string
}

type causeKind int

const (
	otherCause causeKind = iota
	// editCause is a file of which the host has an earlier version.
	editCause
	// versionCause is another version of the program, which explains any edit.
	versionCause
	// renewalCause is a certificate whose time has come.
	renewalCause
)

type causes []cause

func (c *causes) add(kind causeKind, text string) { *c = append(*c, cause{kind, text}) }

// ledBy puts a cause first, and drops those that it explains.
func (c causes) ledBy(first cause, explains func(causeKind) bool) causes {
	return append(causes{first}, slices.DeleteFunc(c, func(other cause) bool { return explains(other.kind) })...)
}

// texts returns what people are told of each.
func (c causes) texts() []string { return lists.Map(c, func(one cause) string { return one.text }) }

func (c causes) String() string { return strings.Join(c.texts(), ", ") }

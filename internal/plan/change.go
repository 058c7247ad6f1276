package plan

import (
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/wire"
)

// Change is how a host differs from one component.
type Change struct {
	*component.Component
	process state.Process

	uploads []Action
	// pull is the image to fetch first, if the host lacks one.
	pull []Action
	// unwatched says that the host has yet to learn of a runtime that it had.
	unwatched     bool
	sysctlsDiffer bool
	missingDirs   []wire.Dir
	staleCerts    []state.Certificate
	staleFiles    []component.File
	// renew are certificates that can be replaced under the running process.
	renew    []state.Certificate
	lifetime time.Duration
	// causes says why the process must be started anew, if it must.
	causes causes
	// expired says that one of certs has run out.
	expired bool
	// edits has the digest of each file that was edited by hand.
	edits map[string]string
	// described has each of files as it would be observed, by path.
	described map[string]state.File
	// differs says that the host does not have the component running and healthy.
	differs bool
	// lack is what keeps its process from its goal.
	lack string
}

// noChange is that of a component which a host should not have.
var noChange = &Change{Component: &component.Component{}}

func (r *rendering) compare(c *component.Component, h *state.Host) *Change {
	ch := &Change{Component: c, process: h.Processes[c.Name], described: r.files, lifetime: r.input.Cluster.PKI.Leaf()}
	if ch.process.Request.Open {
		ch.causes.add(otherCause, "it was asked for")
	}
	ch.compareArtifacts(h)
	ch.compareSystem(h)
	ch.compareCertificates(h, r.began)
	ch.compareFiles(h)
	ch.compareProcess()
	if c.Runner != nil {
		ch.lack = r.unreported.lacks(ch.process, c.Goal)
	}
	ch.differs = ch.writes() || len(ch.causes) > 0 || ch.lack != ""
	return ch
}

func (c *Change) compareArtifacts(h *state.Host) {
	if c.Helper != "" && h.Binaries[c.Helper] == 0 {
		c.uploads = append(c.uploads, KeepHelper{c.Helper})
	}
	for _, b := range c.Binaries {
		if h.Binaries[b.Path] != b.Artifact.Size {
			c.uploads = append(c.uploads, PutBinary(b))
		}
	}
	for _, image := range c.Images {
		if h.Images[image.Ref()] != image.Digest {
			c.uploads = append(c.uploads, PutImage{image})
		}
	}
	if c.Pulls != "" && h.Images[c.Pulls] == "" {
		c.pull = []Action{PullImage{c.Pulls}}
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
		gainsNames := fault == otherNames && c.process.Inherited && c.Name == component.APIServer && c.Served[cert.Path] != ""
		switch {
		case gainsNames || fault.ofDates() && slices.Contains(c.Reloaded, cert.Path):
			c.renew = append(c.renew, cert)
		case fault != "":
			end, kind := h.Credentials[cert.Path].NotAfter, otherCause
			if fault == isDue {
				kind = renewalCause
			}
			c.staleCerts, c.expired = append(c.staleCerts, cert), c.expired || !end.IsZero() && h.Now.After(end)
			c.causes.add(kind, path.Base(cert.Path)+" "+string(fault))
		case c.process.Request.Open && c.process.Request.Reissue:
			c.staleCerts = append(c.staleCerts, cert)
		}
	}
}

func (c *Change) compareFiles(h *state.Host) {
	for _, f := range c.Files {
		found, present := h.Files[f.Path]
		equal := found == c.described[f.Path] || f.Equivalent != "" && f.Matches(found)
		if present && (equal || f.Yields && h.Edited[f.Path]) {
			continue
		}
		c.staleFiles = append(c.staleFiles, f)
		if h.Edited[f.Path] {
			if c.edits == nil {
				c.edits = map[string]string{}
			}
			c.edits[f.Path] = found.Digest + found.Link
		}
		switch {
		case f.Live:
		case h.Edited[f.Path]:
			c.causes.add(otherCause, path.Base(f.Path)+" has drifted"+savedNotice)
		case present:
			c.causes.add(editCause, path.Base(f.Path)+" changes")
		default:
			c.causes.add(otherCause, path.Base(f.Path)+" is missing")
		}
	}
}

// compareProcess comes last, since what it finds explains the other causes, or counts only without any.
func (c *Change) compareProcess() {
	if was := c.process.Artifact.Version; len(c.causes) > 0 && c.Runner != nil && was != "" && was != c.Runner.Artifact.Version {
		version := cause{versionCause, fmt.Sprintf("%s %s → %s", c.Name, was, c.Runner.Artifact.Version)}
		c.causes = c.causes.ledBy(version, func(kind causeKind) bool { return kind == editCause })
	}
	if c.process.Inherited {
		c.causes = c.causes.ledBy(cause{otherCause, "it is taken over from kubeadm"}, func(kind causeKind) bool { return kind != versionCause })
	}
	if len(c.causes) > 0 {
		return
	}
	if c.process.Running && !c.process.Current(c.Goal) {
		c.causes.add(otherCause, "it runs with an older configuration")
		return
	}
	// Such a file is right now, but may not have been when the process read it.
	for _, f := range c.Files {
		if !f.Live && !f.Yields && slices.Contains(c.process.Touched, f.Path) {
			c.causes.add(otherCause, path.Base(f.Path)+" was touched after it started")
		}
	}
}

// unreported has the first line, if any, that a long report lacks of a goal. Both name every
// node, and most hosts share both, so they are known by where they are.
type unreported map[[2]*string][]string

func (u unreported) lacks(p state.Process, g state.Goal) string {
	if len(p.Report) >= wire.LongReport && len(g.Reports) > 0 {
		key := [2]*string{&p.Report[0], &g.Reports[0]}
		if _, known := u[key]; !known {
			missing := p.Unreported(g)
			u[key] = slices.Clone(missing[:min(1, len(missing))])
		}
		p.Report, g.Reports = nil, u[key]
	}
	return p.Lacks(g)
}

// writes says whether anything on disk has to change.
func (c *Change) writes() bool {
	return len(c.uploads)+len(c.missingDirs)+len(c.staleCerts)+len(c.staleFiles) > 0 || c.sysctlsDiffer
}

// upToDate says that the host has the component, running and healthy.
func (c *Change) upToDate() bool { return !c.differs }

// onlyRenews says that the process restarts for nothing but certificates that would otherwise expire.
func (c *Change) onlyRenews() bool {
	isOther := func(c cause) bool { return c.kind != renewalCause }
	return len(c.causes) > 0 && len(c.staleFiles) == 0 && !slices.ContainsFunc(c.causes, isOther)
}

// healthy says that the process does its job. One with an expired certificate may still
// pass its health check.
func (c *Change) healthy() bool { return c.process.Healthy && !c.expired }

// launches says whether the process has to be started or restarted. A pod that
// is merely down is the kubelet's to start.
func (c *Change) launches() bool {
	return c.Runner != nil && !c.Runner.Probe.Only && (len(c.causes) > 0 || !c.process.Running && !c.Runner.Pod)
}

// ofControlPlane says that it is one of the static pods that need etcd's data.
func (c *Change) ofControlPlane() bool {
	return c.Runner != nil && c.Runner.Pod && !component.IsOwn(c.Name)
}

func (c *Change) isOwnPod() bool { return c.Runner != nil && c.Runner.Pod && component.IsOwn(c.Name) }

// actions lists the work in the order that a kill can interrupt at any point.
func (c *Change) actions(signer netip.Addr, contents map[string][]byte) []Action {
	actions := slices.Clone(c.uploads)
	if c.launches() {
		actions = append(actions, c.pull...)
	}
	if c.launches() || c.unwatched {
		actions = append(actions, Declare{*c.Runner})
	}
	if len(c.missingDirs) > 0 || c.launches() && len(c.Labels) > 0 {
		actions = append(actions, MakeDirs{c.missingDirs, c.Labels})
	}
	if len(c.staleCerts) > 0 {
		actions = append(actions, Issue{Certificates: c.staleCerts, Signer: signer, Lifetime: c.lifetime})
	}
	if len(c.staleFiles) > 0 {
		actions = append(actions, PutFiles{c.refs(contents)})
	}
	// The agent keeps a part of the settings in a file of its own, which goes with these.
	if c.sysctlsDiffer || c.Kernel != nil && len(c.staleFiles) > 0 {
		actions = append(actions, SetKernel(*c.Kernel))
	}
	if c.launches() {
		actions = append(actions, Launch{c.Name})
	}
	return actions
}

// refs refers to the files to write, and leaves what they hold in contents.
func (c *Change) refs(contents map[string][]byte) []FileRef {
	var refs []FileRef
	for _, f := range c.staleFiles {
		ref := FileRef{f.Path, c.described[f.Path], f.Secret, c.edits[f.Path]}
		contents[ref.Digest] = f.Content
		refs = append(refs, ref)
	}
	return refs
}

const savedNotice = " (the hand edit is saved under " + layout.Records + "/saved)"

func (c *Change) reason(installed bool) string {
	var paths []string
	for _, cert := range c.staleCerts {
		paths = append(paths, cert.Path)
	}
	for _, f := range c.staleFiles {
		paths = append(paths, f.Path)
	}
	for _, dir := range c.missingDirs {
		paths = append(paths, dir.Path)
	}
	switch {
	case c.unwatched:
		return "use the runtime at " + c.Runner.Runtime.Endpoint
	case c.launches() && !installed:
		return "install and start"
	case c.launches() && len(c.causes) > 0:
		return "start: " + c.causes.String()
	case c.launches():
		return "start: " + c.lack
	case len(c.uploads) > 0:
		return "upload " + uploadNames(c.uploads)
	case c.sysctlsDiffer:
		return "load kernel modules and set sysctls"
	case len(c.edits) > 0:
		return "write " + baseNames(paths) + ", which has drifted" + savedNotice
	case len(paths) == 1 && len(c.missingDirs) == 1 && c.missingDirs[0].Owner != "":
		return "give " + paths[0] + " to the user " + c.missingDirs[0].Owner
	case len(paths) > 0:
		return "write " + baseNames(paths)
	}
	return "wait: " + c.lack
}

func uploadNames(uploads []Action) string {
	var names []string
	for _, artifact := range (Step{Actions: uploads}).Uploads() {
		names = append(names, artifact.Name)
	}
	if len(names) == 0 {
		return "slipway-node"
	}
	return baseNames(slices.Compact(names))
}

// baseNames lists the last elements of the first few paths.
func baseNames(paths []string) string {
	const shown = 3
	var names []string
	for _, p := range paths {
		names = append(names, path.Base(p))
	}
	return firstOf(names, shown)
}

// firstOf lists so many names, and counts the rest.
func firstOf(names []string, shown int) string {
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

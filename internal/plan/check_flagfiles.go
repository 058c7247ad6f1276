package plan

import (
	"bytes"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/spec"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/wire"
)

const flagFilesCheck spec.Check = "flag-files"

// mountedFlagFiles refuses to give a pod a flag whose file it has no mount for. A process that
// has these settings already is no obstacle, so that it cannot keep anything else from being repaired.
func mountedFlagFiles(v *View) []Refusal {
	refusals := proxyFlagFiles(v)
	for _, h := range v.managed {
		for _, c := range withFlagFiles(v, h) {
			if !c.getsNewSettings() || !v.inScope(c) {
				continue
			}
			for _, f := range c.FlagFiles {
				if f.OnHost == "" {
					refusals = append(refusals, unmounted(h, c, f))
				}
			}
		}
	}
	return refusals
}

func proxyFlagFiles(v *View) []Refusal {
	if !v.scope.IsWhole() || v.goal.Cluster.Network.KubeProxy == spec.None {
		return nil
	}
	var live []byte
	if api := v.Observed.API.Get(); api != nil {
		live = api.Objects[state.ObjectRef{Kind: "DaemonSet", Namespace: "kube-system", Name: component.KubeProxy}]
	}
	var refusals []Refusal
	for _, f := range component.UnseenByKubeProxy(v.goal.Cluster) {
		if hasIt := bytes.Contains(live, []byte("--"+f.Flag+"="+f.Path)); !hasIt {
			refusals = append(refusals, Refusal{
				Code:   CodeBadSettings,
				Reason: fmt.Sprintf("kube-proxy cannot use %s, which --%s names", f.Path, f.Flag),
				Remedy: "Take the flag out: kube-proxy's pods share no files with their hosts",
			})
		}
	}
	return refusals
}

func unmounted(h *Host, c *Change, f component.FlagFile) Refusal {
	if f.Written {
		return Refusal{CodeBadSettings, h.Name, fmt.Sprintf("what %s on %s writes to --%s=%s would not reach the host", c.Name, h.Name, f.Flag, f.Path),
			"Give it an absolute path in a folder of its own, which the component's mounts have without readOnly"}
	}
	return Refusal{CodeBadSettings, h.Name, fmt.Sprintf("%s on %s cannot see %s, which --%s names", c.Name, h.Name, f.Path, f.Flag),
		"Add it to the component's files, or its folder to the component's mounts"}
}

func withFlagFiles(v *View, h *Host) []*Change {
	if !h.managed {
		return nil
	}
	var found []*Change
	for _, c := range v.changes(h) {
		if len(c.FlagFiles) > 0 {
			found = append(found, c)
		}
	}
	return found
}

func (c *Change) getsNewSettings() bool { return c.process.Fingerprint != c.Goal.Fingerprint }

// hostsOwnFiles lists the files that flags name and that no run writes, so the host must have them.
func hostsOwnFiles(v *View, h *Host) []string {
	var paths []string
	for _, c := range withFlagFiles(v, h) {
		for _, f := range c.FlagFiles {
			if f.OnHost != "" && !f.Written && !spec.OwnsPath(f.OnHost) && !writesFile(v, h, f.OnHost) {
				paths = append(paths, f.OnHost)
			}
		}
	}
	return paths
}

// writesFile says that the run puts a file at a path, or below it. A restart writes only its own component's.
func writesFile(v *View, h *Host, path string) bool {
	isThere := func(f component.File) bool { return strings.HasPrefix(f.Path+"/", path+"/") }
	return slices.ContainsFunc(v.changes(h), func(c *Change) bool {
		return (!v.scope.SkipsEdits || v.inScope(c)) && slices.ContainsFunc(c.Files, isThere)
	})
}

// missingFlagFiles returns those that the run would start a process without, and those that only a later start would miss.
func missingFlagFiles(v *View, h *surveyed) (now, later []Refusal) {
	for _, c := range withFlagFiles(v, h.Host) {
		missing := missingFrom(h.Host, c, h.Survey)
		if restarts := c.process.Running && len(c.causes) > 0; restarts || c.process.Fingerprint == "" && isNew(h.Host) {
			now = append(now, missing...)
		} else {
			later = append(later, missing...)
		}
	}
	return now, later
}

func missingFrom(h *Host, c *Change, survey *state.Survey) []Refusal {
	var refusals []Refusal
	for _, f := range c.FlagFiles {
		if slices.Contains(survey.MissingFiles, f.OnHost) {
			refusals = append(refusals, Refusal{CodeBadSettings, h.Name, fmt.Sprintf("%s lacks %s, which --%s of %s names", h.Name, f.OnHost, f.Flag, c.Name),
				"Put it there, or add it to the component's files"})
		}
	}
	return refusals
}

// restartFlagFiles finds the files that a restart would start its processes without.
func restartFlagFiles(v *View, d *Decision, inspect func(Inspection) Inspected) []Note {
	inspection := Inspection{Hosts: map[netip.Addr]wire.SurveyRequest{}}
	for _, h := range v.managed {
		if files := hostsOwnFiles(v, h); len(files) > 0 {
			inspection.Hosts[h.IP()] = wire.SurveyRequest{Files: files}
		}
	}
	if len(inspection.Hosts) == 0 || slices.Contains(v.goal.Cluster.Preflight.Waive, flagFilesCheck) {
		return nil
	}
	inspected := inspect(inspection)
	var findings []Finding
	for _, h := range v.managed {
		survey := inspected.Hosts[h.IP()].Get()
		if survey == nil {
			continue
		}
		for _, c := range v.changes(h) {
			if v.inScope(c) {
				for _, r := range missingFrom(h, c, survey) {
					findings = append(findings, Finding{flagFilesCheck, Error, r})
				}
			}
		}
	}
	return addFindings(d, findings)
}

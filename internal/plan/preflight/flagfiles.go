package preflight

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/check"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

const flagFilesCheck clusterfile.Check = "flag-files"

// hostsOwnFiles lists the files that flags name and that no run writes, so the host must have them.
// written says which components have their files written.
func hostsOwnFiles(v *desired.View, h *snapshot.Host, written func(*desired.Change) bool) []string {
	var paths []string
	for _, c := range check.WithFlagFiles(v, h) {
		for _, f := range c.FlagFiles {
			if f.OnHost != "" && !f.Written && !clusterfile.OwnsPath(f.OnHost) && !writesFile(v, h, written, f.OnHost) {
				paths = append(paths, f.OnHost)
			}
		}
	}
	return paths
}

// writesFile says that the run puts a file at a path, or below it.
func writesFile(v *desired.View, h *snapshot.Host, written func(*desired.Change) bool, path string) bool {
	isThere := func(f component.File) bool { return strings.HasPrefix(f.Path+"/", path+"/") }
	return slices.ContainsFunc(v.Changes(h), func(c *desired.Change) bool { return written(c) && slices.ContainsFunc(c.Files, isThere) })
}

// missingFlagFiles returns those that the run would start a process without, and those that only a later start would miss.
func missingFlagFiles(v *desired.View, h *surveyed) (now, later []plan.Refusal) {
	for _, c := range check.WithFlagFiles(v, h.Host) {
		missing := missingFrom(h.Host, c, h.Survey)
		if restarts := c.Process.Running && len(c.Causes) > 0; restarts || c.Process.Fingerprint == "" && isNew(h.Host) {
			now = append(now, missing...)
		} else {
			later = append(later, missing...)
		}
	}
	return now, later
}

func missingFrom(h *snapshot.Host, c *desired.Change, survey *state.Survey) []plan.Refusal {
	var refusals []plan.Refusal
	for _, f := range c.FlagFiles {
		if slices.Contains(survey.MissingFiles, f.OnHost) {
			reason := fmt.Sprintf("%s lacks %s, which --%s of %s names", h.Name, f.OnHost, f.Flag, c.Name)
			refusals = append(refusals,
				plan.Refuse(plan.CodeBadSettings, h.Name, reason, "Put it there, or add it to the component's files"))
		}
	}
	return refusals
}

// RestartFlagFiles finds the files that a restart would start its processes without.
func RestartFlagFiles(v *desired.View, d *plan.Decision, inspect func(plan.Inspection) plan.Inspected) []plan.Note {
	inspection := plan.Inspection{Hosts: map[netip.Addr]agentapi.SurveyRequest{}}
	for _, h := range v.Managed {
		if files := hostsOwnFiles(v, h, v.InScope); len(files) > 0 {
			inspection.Hosts[h.IP()] = agentapi.SurveyRequest{Files: files}
		}
	}
	if len(inspection.Hosts) == 0 || slices.Contains(v.Goal.Cluster.Preflight.Waive, flagFilesCheck) {
		return nil
	}
	inspected := inspect(inspection)
	var findings []Finding
	for _, h := range v.Managed {
		survey := inspected.Hosts[h.IP()].Get()
		if survey == nil {
			continue
		}
		for _, c := range v.Changes(h) {
			if v.InScope(c) {
				findings = append(findings, findingsOf(flagFilesCheck, Error, missingFrom(h, c, survey))...)
			}
		}
	}
	return addFindings(d, findings)
}

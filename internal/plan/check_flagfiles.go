package plan

import (
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/spec"
)

// mountedFlagFiles refuses to give a pod a flag whose file it has no mount for. A process that
// has these settings already is no obstacle, so that it cannot keep anything else from being repaired.
func mountedFlagFiles(v *view) []Refusal {
	if v.goal.Remove != nil || v.goal.Unattended {
		return nil
	}
	var refusals []Refusal
	for _, h := range v.managed {
		for _, c := range v.withFlagFiles(h) {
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

func unmounted(h *host, c *change, f component.FlagFile) Refusal {
	if f.Written {
		return Refusal{h.Name, fmt.Sprintf("what %s on %s writes to --%s=%s would not reach the host", c.Name, h.Name, f.Flag, f.Path),
			"Give it an absolute path in a folder of its own, which the component's mounts have without readOnly"}
	}
	return Refusal{h.Name, fmt.Sprintf("%s on %s cannot see %s, which --%s names", c.Name, h.Name, f.Path, f.Flag),
		"Add it to the component's files, or its folder to the component's mounts"}
}

func (v *view) withFlagFiles(h *host) []*change {
	if !h.managed || !h.isControlPlane() {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(v.changes(h)), func(c *change) bool { return len(c.FlagFiles) == 0 })
}

func (c *change) getsNewSettings() bool { return c.process.Fingerprint != c.Goal.Fingerprint }

// hostsOwnFiles lists the files that flags name and that no run writes, so the host must have them.
func (v *view) hostsOwnFiles(h *host) []string {
	var paths []string
	for _, c := range v.withFlagFiles(h) {
		for _, f := range c.FlagFiles {
			if f.OnHost != "" && !f.Written && !spec.OwnsPath(f.OnHost) && !v.writes(h, f.OnHost) {
				paths = append(paths, f.OnHost)
			}
		}
	}
	return paths
}

func (v *view) writes(h *host, path string) bool {
	return slices.ContainsFunc(v.changes(h), func(c *change) bool {
		return slices.ContainsFunc(c.Files, func(f component.File) bool { return f.Path == path })
	})
}

// missingFlagFiles returns those that the run would start a process without, and those that only a later start would miss.
func (v *view) missingFlagFiles(h *surveyed) (now, later []Refusal) {
	for _, c := range v.withFlagFiles(h.host) {
		for _, f := range c.FlagFiles {
			if !slices.Contains(h.MissingFiles, f.OnHost) {
				continue
			}
			missing := Refusal{h.Name, fmt.Sprintf("%s lacks %s, which --%s of %s names", h.Name, f.OnHost, f.Flag, c.Name),
				"Put it there, or add it to the component's files"}
			if restarts := c.process.Running && len(c.causes) > 0; restarts || c.process.Fingerprint == "" && h.isNew() {
				now = append(now, missing)
			} else {
				later = append(later, missing)
			}
		}
	}
	return now, later
}

package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/state"
)

// This file has what status finds about processes, etcd and the API.

// diagnose returns why a component's process is not healthy, and the code for that.
func diagnose(v *View, h *Host, c *Change) (Code, string) {
	// Its own fingerprint, since an old configuration is drift and not illness.
	p := c.process
	p.Outdated = false
	problem := p.Lacks(state.Goal{Fingerprint: p.Fingerprint})
	_, hasManifest := h.facts.Files[layout.Manifest(c.Runner.Name)]
	switch {
	case p.Healthy:
		return "", problem
	case slices.Contains(h.facts.Swapping, c.Name):
		return CodeRestarting, "it is restarting: " + problem
	case c.Runner.Pod && !hasManifest:
		return CodeManifestMissing, "its manifest " + layout.Manifest(c.Runner.Name) + " is missing"
	case v.rebooting(h):
		return CodeRebooting, problem
	}
	return CodeUnhealthy, problem
}

// componentFindings names the unhealthy processes. With a remedy for the whole control plane, that is its pods' too.
func componentFindings(v *View, remedy string) []Note {
	var found []Note
	for _, h := range v.managed {
		if h.facts.Identity == nil {
			continue
		}
		for _, c := range v.changes(h) {
			if c.Runner == nil || c.process.Healthy {
				continue
			}
			code, problem := diagnose(v, h, c)
			note := Note{Code: code, Node: h.Name, Message: fmt.Sprintf("%s on %s: %s", c.Name, h.Name, problem)}
			switch {
			case remedy != "" && c.ofControlPlane():
				note.Remedy = remedy
			case code != CodeUnhealthy:
				note.Message += "\n  " + code.Remedy(h.Name)
			}
			found = append(found, note)
		}
	}
	return found
}

// passing returns the code of a reboot or restart of Slipway's on a control-plane host, or "".
func passing(v *View) Code {
	for _, h := range v.controlPlane {
		switch {
		case v.rebooting(h):
			return CodeRebooting
		case h.facts != nil && h.facts.Swapping != nil:
			return CodeRestarting
		}
	}
	return ""
}

// clusterFindings is given the refusals that explain the whole control plane, whose remedy then stands for any other.
func clusterFindings(v *View, explained []Refusal) []Note {
	var remedy string
	switch {
	case len(explained) > 0:
		remedy = explained[0].Remedy
	case v.corruption() != nil:
		remedy = v.corruption().Remedy()
	}
	found := componentFindings(v, remedy)
	// unreadable shows a remedy only if none has been shown.
	unreadable := func(code Code, what string, cause error) {
		message := what + " cannot be read: " + cause.Error()
		if remedy == "" {
			remedy = cmp.Or(passing(v), code).Remedy("")
			message += "\n  " + remedy
		}
		found = append(found, Note{Code: code, Message: message, Remedy: remedy})
	}
	switch cause := v.Observed.Etcd.Cause(); {
	case cause == nil:
	case v.corruption() != nil:
		unreadable(CodeEtcdCorrupt, "etcd", cause)
	case passing(v) == CodeRestarting && v.stillServes(component.Etcd):
		// A host is not asked about etcd while another of its processes restarts.
	default:
		unreadable(CodeEtcdUnavailable, "etcd", cause)
	}
	if cause := v.Observed.API.Cause(); cause != nil {
		unreadable(CodeAPIUnavailable, "the API", cause)
	} else if v.keyHolder() != nil {
		if missing, _ := v.readiness().Lacks(v.Observed.API.Get()); missing != "" {
			found = append(found, Note{Code: CodeUnhealthy, Message: missing})
		}
	}
	return found
}

// cordonNotes names the nodes that someone else has cordoned. Slipway lifts only its own cordons.
func cordonNotes(v *View) []Note {
	var notes []Note
	for _, h := range v.managed {
		if v.node(h).CordonedByOther {
			notes = append(notes, Note{Code: CodeCordoned, Node: h.Name, PutOff: true,
				Message: h.Name + " is cordoned, and not by Slipway. " + CodeCordoned.Remedy(h.Name)})
		}
	}
	return notes
}

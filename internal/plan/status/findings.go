package status

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/check"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// This file has what status finds about processes, etcd, the API, the records and the upkeep.

// diagnose returns why a component's process is not healthy, and the code for that.
func diagnose(v *desired.View, h *snapshot.Host, c *desired.Change) (plan.Code, string) {
	// The process is judged by its own fingerprint, since an old configuration is drift and does not make it unhealthy.
	p := c.Process
	p.Outdated = false
	problem := p.Lacks(state.Goal{Fingerprint: p.Fingerprint})
	_, hasManifest := h.Facts.Files[layout.Manifest(c.Runner.Name)]
	switch {
	case p.Healthy:
		return "", problem
	case slices.Contains(h.Facts.Restarting, c.Name):
		return plan.CodeRestarting, "it is restarting: " + problem
	case c.Runner.Pod && !hasManifest:
		return plan.CodeManifestMissing, "its manifest " + layout.Manifest(c.Runner.Name) + " is missing"
	case v.Rebooting(h):
		return plan.CodeRebooting, problem
	}
	return plan.CodeUnhealthy, problem
}

// componentFindings names the unhealthy processes. If remedy is set, it is the remedy for each pod of the control plane.
func componentFindings(v *desired.View, remedy string) []plan.Note {
	var found []plan.Note
	for _, h := range v.Managed {
		if h.Facts.Identity == nil {
			continue
		}
		for _, c := range v.Changes(h) {
			if c.Runner == nil || c.Process.Healthy {
				continue
			}
			code, problem := diagnose(v, h, c)
			note := plan.Note{Code: code, Node: h.Name, Message: fmt.Sprintf("%s on %s: %s", c.Name, h.Name, problem)}
			switch {
			case remedy != "" && c.OfControlPlane():
				note.Remedy = remedy
			case code != plan.CodeUnhealthy:
				note.Message += "\n  " + code.Remedy(h.Name)
			}
			found = append(found, note)
		}
	}
	return found
}

// transientCause returns the code of a reboot or restart of Slipway's on a control-plane host, or "".
func transientCause(v *desired.View) plan.Code {
	for _, h := range v.ControlPlane {
		switch {
		case v.Rebooting(h):
			return plan.CodeRebooting
		case h.Facts != nil && h.Facts.Restarting != nil:
			return plan.CodeRestarting
		}
	}
	return ""
}

// clusterFindings names what is wrong with the processes, etcd and the API. explained are the refusals that explain the
// whole control plane, and their remedy replaces any other.
func clusterFindings(v *desired.View, explained []plan.Refusal) []plan.Note {
	var remedy string
	switch {
	case len(explained) > 0:
		remedy = explained[0].Remedy
	case v.Corruption() != nil:
		remedy = v.Corruption().Remedy()
	}
	found := componentFindings(v, remedy)
	// unreadable shows a remedy only if none has been shown.
	unreadable := func(code plan.Code, what string, cause error) {
		message := what + " cannot be read: " + cause.Error()
		if remedy == "" {
			remedy = cmp.Or(transientCause(v), code).Remedy("")
			message += "\n  " + remedy
		}
		found = append(found, plan.Note{Code: code, Message: message, Remedy: remedy})
	}
	switch cause := v.Observed.Etcd.Cause(); {
	case cause == nil:
	case v.Corruption() != nil:
		unreadable(plan.CodeEtcdCorrupt, "etcd", cause)
	case transientCause(v) == plan.CodeRestarting && v.StillServes(component.Etcd):
		// A host is not asked about etcd while another of its processes restarts.
	default:
		unreadable(plan.CodeEtcdUnavailable, "etcd", cause)
	}
	if cause := v.Observed.API.Cause(); cause != nil {
		unreadable(plan.CodeAPIUnavailable, "the API", cause)
	} else if v.KeyHolder() != nil {
		if missing, _ := v.Readiness().Lacks(v.Observed.API.Get()); missing != "" {
			found = append(found, plan.Note{Code: plan.CodeUnhealthy, Message: missing})
		}
	}
	return found
}

// addonFindings says what status should tell of the add-ons.
func addonFindings(addons map[string]state.Addon) []plan.Note {
	var found []plan.Note
	for _, name := range slices.Sorted(maps.Keys(addons)) {
		if a := addons[name]; a.Differs() {
			message := fmt.Sprintf("the add-on %s differs from the file; slipway plan shows how", name)
			found = append(found, plan.Note{Code: plan.CodeDrift, Message: message})
		} else if a.Lacks != "" {
			found = append(found, plan.Note{Code: plan.CodeUnhealthy, Message: "add-on " + name + ": " + a.Lacks})
		}
	}
	return found
}

// recordFindings names each record that is damaged, or missing on a control-plane host.
func recordFindings(v *desired.View) []plan.Note {
	var found []plan.Note
	for _, h := range v.Reachable {
		paths := slices.Clone(h.Facts.Damaged)
		if v.Bootstrapped && v.IsCurrent(h) && h.Facts.Identity.ControlPlane {
			for name, missing := range map[string]bool{
				"applied": h.Facts.Applied == nil,
				"roster":  h.Facts.Membership == nil,
				"course":  h.Facts.Upgrade == nil,
				"queue":   v.LacksQueue(h),
			} {
				if missing {
					paths = append(paths, layout.Records+"/"+name+".json")
				}
			}
		}
		slices.Sort(paths)
		for _, path := range slices.Compact(paths) {
			found = append(found, plan.Note{
				Code:    plan.CodeRecordDamaged,
				Node:    h.Name,
				Message: fmt.Sprintf("the record %s on %s is damaged or missing; slipway apply repairs it", path, h.Name),
			})
		}
	}
	return found
}

func revivalFindings(v *desired.View) []plan.Note {
	if v.Identity == nil || len(v.Identity.Revived) == 0 {
		return nil
	}
	keys, commands := plan.DescribeRevived(v.Identity.Revived)
	return []plan.Note{{
		Code:    plan.CodeKeysRevived,
		Remedy:  "Run " + commands,
		Message: fmt.Sprintf("a restore has brought back the retired %s; run %s", keys, commands),
	}}
}

// beforeRestoreNotes names the old data and keys that stay on the hosts until the operator deletes them.
func beforeRestoreNotes(v *desired.View) []plan.Note {
	var notes []plan.Note
	for _, h := range v.Reachable {
		if folders := h.Facts.BeforeRestore; len(folders) > 0 {
			message := h.Name + " keeps data and unencrypted keys from before a restore. Once you are sure of the result, delete " +
				strings.Join(folders, ", ")
			notes = append(notes, plan.Note{Code: plan.CodeLeftoverData, Node: h.Name, Deferred: true, Message: message})
		}
		if folder := h.Facts.FormerMember; folder != "" && !h.IsControlPlane() {
			notes = append(notes, plan.Note{
				Code:     plan.CodeLeftoverData,
				Node:     h.Name,
				Deferred: true,
				Message:  fmt.Sprintf("%s is a worker, and keeps a copy of etcd's data. Delete %s", h.Name, folder),
			})
		}
	}
	return notes
}

// displacedNotes name the nodes whose pod traffic cannot be tried yet.
func displacedNotes(v *desired.View) []plan.Note {
	var notes []plan.Note
	for _, h := range v.Managed {
		if found := h.Facts.DataPath; found != nil && found.Displaced {
			message := "a pod on " + h.Name + " has the last address of the node's range, which the probe needs. " +
				"Until that pod is replaced, only the host's own way to Services and DNS is checked"
			notes = append(notes, plan.Note{Code: plan.CodePathUntried, Node: h.Name, Deferred: true, Message: message})
		}
	}
	return notes
}

// upkeepFindings names what the hosts do not do by themselves.
func upkeepFindings(v *desired.View) []plan.Note {
	found := unrenewedNotes(v)
	for _, h := range v.Managed {
		if overdue := check.OverdueSnapshot(v, h); overdue != "" && v.IsCurrent(h) {
			found = append(found, plan.Note{Code: plan.CodeSnapshotOverdue, Node: h.Name, Message: overdue})
		}
		// Only the upkeep itself finds a firewall in its way. What it found before the listener started may be over.
		alert, raised := v.Node(h).Alerts[state.ListenerUnreachable]
		if listener := h.Facts.Processes[component.Listener]; raised && listener.Healthy && h.Facts.Now.Sub(alert.Told) < listener.Age {
			const remedy = "Open that port to the control-plane hosts"
			found = append(found, plan.Note{Code: plan.CodeNoUpkeep, Node: h.Name, Remedy: remedy, Message: alert.Message + ". " + remedy})
		}
	}
	return found
}

// unrenewedNotes say what must keep running where the hosts renew nothing.
func unrenewedNotes(v *desired.View) []plan.Note {
	const remedy = "Keep slipway serve running, or run slipway apply in the last third of their life"
	var why string
	switch {
	case v.Identity == nil:
		return nil
	case !v.Goal.Cluster.Upkeep.Runs():
		why = "upkeep is turned off, so the hosts renew no certificates"
	case len(v.Identity.Vault) > 0:
		cas := lists.Map(slices.Sorted(maps.Keys(v.Identity.Vault)), state.CA.Title)
		why = fmt.Sprintf("the hosts cannot renew the certificates of the CAs in Vault (%s)", strings.Join(cas, ", "))
	default:
		return nil
	}
	return []plan.Note{{Code: plan.CodeNoUpkeep, Deferred: true, Remedy: remedy, Message: why + ". " + remedy}}
}

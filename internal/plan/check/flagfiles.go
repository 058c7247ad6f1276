package check

import (
	"bytes"
	"fmt"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// MountedFlagFiles refuses to give a pod a flag whose file it has no mount for. A process that already runs with these
// settings is not refused, so that it cannot keep anything else from being repaired.
func MountedFlagFiles(v *desired.View) []plan.Refusal {
	refusals := proxyFlagFiles(v)
	for _, h := range v.Managed {
		for _, c := range WithFlagFiles(v, h) {
			if !c.GetsNewSettings() || !v.InScope(c) {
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

func proxyFlagFiles(v *desired.View) []plan.Refusal {
	if !v.Scope.IsWhole() || v.Goal.Cluster.Network.KubeProxy == networking.None {
		return nil
	}
	live, _ := desired.LiveObject(v.Observed, state.ObjectRef{Kind: "DaemonSet", Namespace: "kube-system", Name: component.KubeProxy})
	var refusals []plan.Refusal
	for _, f := range component.UnseenByKubeProxy(v.Goal.Cluster) {
		if hasIt := bytes.Contains(live, []byte("--"+f.Flag+"="+f.Path)); !hasIt {
			refusals = append(refusals, plan.Refusal{
				Code:   plan.CodeBadSettings,
				Reason: fmt.Sprintf("kube-proxy cannot use %s, which --%s names", f.Path, f.Flag),
				Remedy: "Take the flag out: kube-proxy's pods share no files with their hosts",
			})
		}
	}
	return refusals
}

func unmounted(h *snapshot.Host, c *desired.Change, f component.FlagFile) plan.Refusal {
	if f.Written {
		reason := fmt.Sprintf("what %s on %s writes to --%s=%s would not reach the host", c.Name, h.Name, f.Flag, f.Path)
		return plan.Refuse(plan.CodeBadSettings, h.Name, reason,
			"Give it an absolute path in a folder of its own, which the component's mounts have without readOnly")
	}
	return plan.Refuse(plan.CodeBadSettings, h.Name,
		fmt.Sprintf("%s on %s cannot see %s, which --%s names", c.Name, h.Name, f.Path, f.Flag),
		"Add it to the component's files, or its folder to the component's mounts")
}

// WithFlagFiles returns a managed host's components whose flags name files.
func WithFlagFiles(v *desired.View, h *snapshot.Host) []*desired.Change {
	if !h.Managed {
		return nil
	}
	var found []*desired.Change
	for _, c := range v.Changes(h) {
		if len(c.FlagFiles) > 0 {
			found = append(found, c)
		}
	}
	return found
}

package kubeadm

import (
	"regexp"
	"slices"
	"strings"
)

// packaged finds the lines of the kubelet's unit that upstream's packages have, or whose effect is read elsewhere.
var packaged = regexp.MustCompile(`^((Description|Documentation|ExecStart|Restart|RestartSec|StartLimitInterval(Sec)?|WantedBy|(CPU|Memory)Accounting)=.*|` +
	`(After|Wants)=\s*((network(-online)?\.target|containerd\.service)\s*)*|Environment="?KUBELET_\w+_ARGS=.*|` +
	`EnvironmentFile=-?(/var/lib/kubelet/kubeadm-flags\.env|/etc/(default|sysconfig)/kubelet))$`)

// UnusualDirectives names the others in a unit or drop-in. Their values may be secret.
func UnusualDirectives(unit string) []string {
	var names []string
	for line := range strings.Lines(strings.ReplaceAll(unit, "\\\n", " ")) {
		line = strings.TrimSpace(line)
		if name, _, sets := strings.Cut(line, "="); sets && !strings.ContainsAny(name, "#;") && !packaged.MatchString(line) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

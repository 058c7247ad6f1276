package kubeadm

import (
	"regexp"
	"slices"
	"strings"
)

// packagedDirective finds the lines of the kubelet's unit that upstream's packages have, or whose effect is read elsewhere.
var packagedDirective = regexp.MustCompile(`^((Description|Documentation|ExecStart|Restart|RestartSec|` +
	`StartLimitInterval(Sec)?|WantedBy|(CPU|Memory)Accounting)=.*|` +
	`(After|Wants)=\s*((network(-online)?\.target|containerd\.service)\s*)*|Environment="?KUBELET_\w+_ARGS=.*|` +
	`EnvironmentFile=-?(/var/lib/kubelet/kubeadm-flags\.env|/etc/(default|sysconfig)/kubelet))$`)

// UnusualDirectives returns the names of the directives in a kubelet's unit or drop-in that upstream's
// packages do not have. It leaves out their values, which may be secret.
func UnusualDirectives(unit string) []string {
	var names []string
	for line := range strings.Lines(strings.ReplaceAll(unit, "\\\n", " ")) {
		line = strings.TrimSpace(line)
		name, _, assigns := strings.Cut(line, "=")
		isDirective := assigns && !strings.ContainsAny(name, "#;")
		if isDirective && !packagedDirective.MatchString(line) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

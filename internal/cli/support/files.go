package support

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component/mask"
	"github.com/slipway-k8s/slipway/internal/migrate/kubeadm"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/redact"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// configurations are the files whose formats are known. Any other is the user's own, and may hold anything.
var configurations = []string{
	layout.Manifest("*"), layout.Units + "/*.service", layout.Config + "/*.json", layout.Config + "/*.yaml", layout.Config + "/*.env",
	layout.KubeletConfig, layout.AuditPolicy, layout.Kubernetes + "/scheduler-config.yaml",
	layout.ContainerdConfig, layout.Registries + "/*/hosts.toml", layout.CNIConfig,
	"/etc/sysctl.d/*slipway.conf", "/etc/modules-load.d/slipway.conf",
}

// hostFile is a managed file as a host has it.
type hostFile struct {
	agentapi.File
	edited bool
}

func (f hostFile) manifest() bool { return path.Dir(f.Path) == layout.Manifests }

func (f hostFile) environment() map[string]string {
	_, env := kubeadm.KubeletSettings(nil, string(f.Content))
	return env
}

var (
	comment = regexp.MustCompile(`(?m)(^[ \t]*;|(?:^|[ \t])#).*$`)
	// unitVariable is a unit's Environment, with the lines that continue it.
	unitVariable = regexp.MustCompile(`(?m)^([ \t]*Environment[ \t]*=[ \t]*["']?\w*=?)((?:.*\\\n)*.*)`)
	// unitCommand is a program that a unit runs, and its arguments.
	unitCommand = regexp.MustCompile(`(?m)^([ \t]*Exec\w+[ \t]*=[ \t]*\S+)[ \t](?:.*\\\n)*.*`)
)

// shown returns what may be scrubbed and packed, and false if nothing may.
func (f hostFile) shown() (string, bool) {
	content := f.Content
	switch name := path.Base(f.Path); {
	case !slices.ContainsFunc(configurations, func(pattern string) bool { fits, _ := path.Match(pattern, f.Path); return fits }):
		return "", false
	case f.manifest():
		text, ok := mask.File(f.Path, content, true)
		if !ok || !strings.HasPrefix(name, layout.OwnPodPrefix) {
			return text, ok
		}
		text, err := maskYAML([]byte(text), freeInPod)
		return text, err == nil
	case path.Ext(f.Path) == ".env":
		var names string
		for _, name := range slices.Sorted(maps.Keys(f.environment())) {
			names += name + "=" + hidden + "\n"
		}
		return names, true
	case f.Secret && f.edited:
		return "", false
	case f.Secret, f.Path == layout.ContainerdConfig:
		// A patch of containerd's configuration that is written in place may hold a secret too.
		return mask.File(f.Path, content, true)
	case strings.HasPrefix(name, layout.OwnServicePrefix):
		content = unitCommand.ReplaceAll(content, []byte("${1} "+hidden))
	}
	return mask.File(f.Path, unitVariable.ReplaceAll(comment.ReplaceAll(content, nil), []byte("${1}"+hidden)), false)
}

// shortestFound keeps values that are merely taken for secrets, such as "true", from blanking out other text.
const shortestFound = 8

// secrets are values that a log may quote and the cluster file may not know: those
// of a hand edit, those that have changed since the last apply, and variables written in place.
func (f hostFile) secrets() []string {
	var found []string
	for line := range strings.Lines(string(f.Content)) {
		found = append(found, redact.LabelledValues(line)...)
	}
	switch {
	case f.manifest():
		found = append(found, mask.Environment(f.Content)...)
	case path.Ext(f.Path) == ".env":
		found = slices.AppendSeq(found, maps.Values(f.environment()))
	case f.Path == layout.ContainerdConfig:
		found = append(found, mask.ContainerdValues(f.Content)...)
	case !f.Secret && !f.edited:
	case path.Ext(f.Path) == ".service":
		for _, m := range unitVariable.FindAllStringSubmatch(string(f.Content), -1) {
			if !strings.HasSuffix(m[1], "=PATH=") && !strings.Contains(m[1], state.FingerprintVariable) {
				found = append(found, strings.Trim(m[2], `"'`))
			}
		}
	case f.Secret && !mask.IsRenderedHosts(f.Path, f.Content):
		found = slices.AppendSeq(found, strings.Lines(string(f.Content)))
	}
	return slices.DeleteFunc(found, func(value string) bool {
		return len(strings.TrimSpace(value)) < shortestFound || !f.Secret && !f.edited && redact.Harmless(value)
	})
}

package component

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// service is a process that systemd keeps running.
type service struct {
	description string
	// after names components whose units start first at boot.
	after []string
	// prepare are commands that run before every start.
	prepare [][]string
	// waitFor are files or sockets that must exist before it starts.
	waitFor []string
	// container, if set, makes the one that command starts, and has the program's arguments.
	container []string
	command   []string
	// liveArgs is a file that sets LIVE_ARGS to arguments that matter only to a
	// first start, so that changing them needs no restart.
	liveArgs string
	env      map[string]clusterfile.Value
	// notifies says that the process tells systemd when it is ready.
	notifies bool
	// settings are further lines of the [Service] section.
	settings []string
	health   state.Probe
	// private lets only root read the unit.
	private bool
	// follows are other units that it starts after, without asking for them.
	follows []string
	// disks are folders whose file systems must be mounted first.
	disks []string
	// afterStop are commands that run each time that it has ended.
	afterStop [][]string
	// once runs it until it has succeeded.
	once bool
	// inputs are whatever else must restart it when it changes.
	inputs []byte
}

// Every service is restarted for ever: a host must come back unattended,
// however long the thing that broke it lasts.
var restartPolicy = []string{"Restart=always", "RestartSec=1"}

// runService makes s the component's process. Call it last: the fingerprint
// covers the files and certificates that the component has by then.
func (c *Component) runService(s service) {
	unit := c.Name + ".service"
	envFile := layout.Config + "/" + c.Name + ".env"
	if len(s.env) > 0 {
		// Not in the unit, whose environment any user can ask systemd for.
		env := file(envFile, 0o600, environmentFile(s.env))
		env.Secret = hasSecret(s.env)
		c.Files = append(c.Files, env)
	}
	c.Goal.Fingerprint = c.fingerprint(append(s.unit(c.Name, envFile, ""), s.inputs...))
	c.Runner = &state.Runner{Name: c.Name, Probe: s.health, Once: s.once}
	files := enabledUnit(unit, s.unit(c.Name, envFile, c.Goal.Fingerprint))
	if s.private {
		files[0].Mode = 0o600
	}
	c.Files = append(c.Files, files...)
}

func enabledUnit(name string, content []byte) []File {
	path := layout.Units + "/" + name
	return []File{file(path, 0o644, content), link(layout.Units+"/multi-user.target.wants/"+name, path).live()}
}

const recovery = "slipway-recover.service"

// recoveryUnit settles, at boot, a restart that a power loss cut short.
func recoveryUnit(h Host) []File {
	conditions := "ConditionPathExists=" + layout.RestartJournal
	for _, dir := range h.disks(layout.KubeletData) {
		conditions += "\nRequiresMountsFor=" + dir
	}
	return enabledUnit(recovery, []byte(strings.Join([]string{
		"# " + managedNotice, "[Unit]", "Description=Finish or revert Slipway's interrupted change", conditions,
		"Before=" + strings.Join([]string{Containerd, Balancer, Kubelet, PodNetwork}, ".service ") + ".service", "",
		"[Service]", "Type=oneshot", "ExecStart=" + execLine([]string{agentLink, "recover"}), "",
		"[Install]", "WantedBy=multi-user.target", "",
	}, "\n")))
}

func (s service) unit(name, envFile, fingerprint string) []byte {
	after := "network-online.target"
	for _, other := range s.after {
		after += " " + other + ".service"
	}
	kind := "exec"
	if s.notifies {
		kind = "notify"
	}
	lines := []string{
		"# " + managedNotice, "[Unit]", "Description=" + s.description,
		"Wants=" + after, "After=" + strings.Join(append([]string{after}, s.follows...), " "),
	}
	if len(s.disks) > 0 {
		lines = append(lines, "RequiresMountsFor="+strings.Join(s.disks, " "))
	}
	lines = append(lines, "StartLimitIntervalSec=0", "",
		"[Service]", "Type="+kind,
		"Environment=PATH="+layout.Bin+":/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
		"Environment="+state.FingerprintVariable+"="+fingerprint,
	)
	if len(s.env) > 0 {
		lines = append(lines, "EnvironmentFile="+envFile)
	}
	start, live := "ExecStart="+execLine(s.command), ""
	if s.liveArgs != "" {
		lines, live = append(lines, "EnvironmentFile="+s.liveArgs), " $LIVE_ARGS"
	}
	if len(s.waitFor) > 0 {
		s.prepare = append(slices.Clip(s.prepare), append([]string{agentLink, "await"}, s.waitFor...))
	}
	for _, command := range s.prepare {
		lines = append(lines, "ExecStartPre="+execLine(command))
	}
	if s.container == nil {
		lines = append(lines, start+live)
	} else {
		lines = append(lines, "ExecStartPre="+execLine(s.container)+live, start)
	}
	if IsOwn(name) {
		// The user's program may overwrite its environment, or end, so the fingerprint is kept apart.
		lines = append(lines, "ExecStartPost="+execLine([]string{agentLink, "mark", name}))
	}
	policy := restartPolicy
	if s.once {
		policy = []string{"Restart=on-failure", "RestartSec=1"}
		s.afterStop = append(slices.Clip(s.afterStop), []string{agentLink, "mark", name})
	}
	for _, command := range s.afterStop {
		lines = append(lines, "ExecStopPost="+execLine(command))
	}
	lines = slices.Concat(lines, policy, s.settings, []string{"", "[Install]", "WantedBy=multi-user.target", ""})
	return []byte(strings.Join(lines, "\n"))
}

const managedNotice = "Written by Slipway. Edit the cluster file instead: apply replaces this one."

var execEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`, "\t", `\t`, "%", "%%", "$", "$$")

// execLine quotes an argument vector so that systemd passes it on unchanged.
func execLine(command []string) string {
	words := make([]string, len(command))
	for i, word := range command {
		words[i] = execEscapes.Replace(word)
		if words[i] != word || word == "" || strings.ContainsAny(word, " ';") {
			words[i] = `"` + words[i] + `"`
		}
	}
	return strings.Join(words, " ")
}

var environmentEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "`", "\\`", "$", `\$`)

func environmentFile(env map[string]clusterfile.Value) []byte {
	var out []byte
	for _, name := range slices.Sorted(maps.Keys(env)) {
		out = fmt.Appendf(out, "%s=\"%s\"\n", name, environmentEscapes.Replace(env[name].Reveal()))
	}
	return out
}

func hasSecret(env map[string]clusterfile.Value) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(env)), clusterfile.Value.IsSecret)
}

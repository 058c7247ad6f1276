package trial

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-k8s/slipway/internal/agent/logs"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
)

var (
	// ignoredField finds the warning of a Kubernetes program that would run without a field which it does not know.
	ignoredField = regexp.MustCompile(`strict decoding error: .*`)
	// ignoredKey finds containerd's, with the parts of the key and any plugin that it is for.
	ignoredKey  = regexp.MustCompile(`msg="Ignoring unknown key in TOML.* key=("[^"]*"|\S+)(?: plugin=(\S+))?`)
	unreadTable = regexp.MustCompile(`(?m)^\s*` + agentapi.UnreadKey + ` = ['"](.*)['"]$`)
)

// ignoredSettings names what a trial's output says that the program would pass over, or is "". It quotes no value.
func ignoredSettings(output string) string {
	if warning := ignoredField.FindString(output); warning != "" {
		return logs.Clip(strings.ReplaceAll(strings.TrimSuffix(warning, `"`), `\"`, `"`))
	}
	var keys []string
	for _, found := range ignoredKey.FindAllStringSubmatch(output, -1) {
		key, plugin := strings.ReplaceAll(strings.Trim(found[1], `"`), " ", "."), found[2]
		switch {
		case key == agentapi.UnreadKey:
		case plugin == "":
			keys = append(keys, key)
		default:
			keys = append(keys, pluginTable(plugin)+"."+key)
		}
	}
	for _, found := range unreadTable.FindAllStringSubmatch(output, -1) {
		keys = append(keys, pluginTable(found[1]))
	}
	if len(keys) == 0 {
		return ""
	}
	slices.Sort(keys)
	return logs.Clip("it would ignore " + strings.Join(slices.Compact(keys), ", "))
}

func pluginTable(name string) string { return `plugins."` + name + `"` }

// objection picks from a trial's output the line that rejects a setting, or "".
func objection(output string, failed bool, stopsWith string) string {
	if ignored := ignoredSettings(output); ignored != "" {
		return ignored
	}
	stoppedAsPlanned := stopsWith != "" && strings.Contains(output, stopsWith)
	if !failed || stoppedAsPlanned {
		return ""
	}
	lines := strings.Split(strings.TrimSpace(output), "\n")
	line := lines[len(lines)-1]
	if i := slices.IndexFunc(lines, logs.FatalLine.MatchString); i >= 0 {
		line = lines[i]
	}
	if _, text, found := strings.Cut(line, `"command failed" err=`); found {
		if plain, err := strconv.Unquote(text); err == nil {
			line = plain
		}
	}
	// A program that lists all its errors also lists the one that it was made to stop with.
	if forced := strings.Trim(stopsWith, `"`); forced != "" && strings.Contains(line, forced) {
		line = strings.Trim(strings.NewReplacer(", "+forced, "", forced+", ", "").Replace(line), "[]")
	}
	var logged struct{ Msg, Error string }
	if json.Unmarshal([]byte(line), &logged) == nil && logged.Error != "" {
		line = logged.Msg + ": " + logged.Error
	}
	return cmp.Or(logs.Clip(strings.TrimPrefix(line, "Error: ")), "it fails without a word")
}

package kubeletconf

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component/encode"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/layout"
)

// setting is a field of the kubelet's configuration and its flag, if it has one.
type setting struct{ field, flag string }

// drainFirst lists what is unsafe to change under running pods. The others in a
// row are valid only for certain values of the first, so they wait along with it.
// cgroupDriver belongs here too, but it is the runtime's, and a change of it is refused.
var drainFirst = [][]setting{
	{{"cgroupRoot", "cgroup-root"}},
	{{"cgroupsPerQOS", "cgroups-per-qos"}, allocatable},
	{{"kubeletCgroups", "kubelet-cgroups"}},
	{{"systemCgroups", "system-cgroups"}},
	{{"systemReservedCgroup", "system-reserved-cgroup"}, allocatable},
	{{"kubeReservedCgroup", "kube-reserved-cgroup"}, allocatable},
	{{"qosReserved", "qos-reserved"}},
	{
		{"cpuManagerPolicy", "cpu-manager-policy"},
		{"cpuManagerPolicyOptions", "cpu-manager-policy-options"},
		{"reservedSystemCPUs", "reserved-cpus"},
	},
	{{"memoryManagerPolicy", "memory-manager-policy"}, {"reservedMemory", "reserved-memory"}},
	{{"topologyManagerPolicy", "topology-manager-policy"}, {"topologyManagerPolicyOptions", "topology-manager-policy-options"}},
}

var allocatable = setting{"enforceNodeAllocatable", "enforce-node-allocatable"}

// ManagerState lists the files in which the kubelet remembers its policies. It
// refuses to start when they disagree with its configuration.
func ManagerState() []string {
	return []string{layout.KubeletData + "/cpu_manager_state", layout.KubeletData + "/memory_manager_state"}
}

// Pin gives the user's settings the running values of those that need a drain.
// It returns them, their values to record, and the fields that it held back.
// With nil for running, nothing is held back.
func Pin(user clusterfile.Kubelet, running map[string]string) (held clusterfile.Kubelet, values map[string]string, pending []string) {
	config := map[string]json.RawMessage{}
	if len(user.Config) > 0 {
		if err := json.Unmarshal(user.Config, &config); err != nil {
			panic(fmt.Sprintf("component: %v", err))
		}
	}
	// Never empty, so that "all defaults" can be told from "never started".
	values = map[string]string{"format": "1"}
	for _, s := range slices.Concat(drainFirst...) {
		if value, set := config[s.field]; set {
			values[s.field] = string(value)
		}
		if value := user.Args[s.flag]; len(value) > 0 {
			values["--"+s.flag] = string(encode.JSON(value))
		}
	}
	if running == nil {
		return user, values, nil
	}
	args := clusterfile.Args{}
	maps.Copy(args, user.Args)
	for _, row := range drainFirst {
		field := unsafeChange(row, running, values)
		if field == "" {
			continue
		}
		pending = append(pending, field)
		for _, s := range row {
			flag := "--" + s.flag
			delete(values, s.field)
			delete(values, flag)
			delete(config, s.field)
			delete(args, s.flag)
			if value, set := running[s.field]; set && json.Valid([]byte(value)) {
				values[s.field], config[s.field] = value, json.RawMessage(value)
			}
			var words []string
			if json.Unmarshal([]byte(running[flag]), &words) == nil {
				values[flag], args[s.flag] = running[flag], words
			}
		}
	}
	user.Args, user.Config = args, encode.JSON(config)
	return user, values, pending
}

// PinnedOf returns the values to record for a kubelet that runs with these settings.
func PinnedOf(running clusterfile.Kubelet) map[string]string {
	_, values, _ := Pin(running, nil)
	return values
}

// NeedsDrain says whether going from one set of pinned values to the other
// changes something that is unsafe under running pods.
func NeedsDrain(from, to map[string]string) bool {
	return from != nil && slices.ContainsFunc(drainFirst, func(row []setting) bool { return unsafeChange(row, from, to) != "" })
}

// unsafeChange returns the field of a row that cannot change now, or "". Under a
// policy other than none, the kubelet's saved state depends on the whole row.
func unsafeChange(row []setting, from, to map[string]string) string {
	policy := strings.ToLower(cmp.Or(from["--"+row[0].flag], from[row[0].field]))
	if !strings.HasSuffix(row[0].field, "ManagerPolicy") || policy == "" || strings.Contains(policy, `"none"`) {
		row = row[:1]
	}
	for _, s := range row {
		if from[s.field] != to[s.field] || from["--"+s.flag] != to["--"+s.flag] {
			return s.field
		}
	}
	return ""
}

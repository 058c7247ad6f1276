package convert

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/slipway-k8s/slipway/internal/migrate/convert/input"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// kubesprayFlags are the variables that are a flag's value.
var kubesprayFlags = []struct {
	component
	variable, flag string
}{
	{etcd, "etcd_metrics", "metrics"},
	{etcd, "etcd_election_timeout", "election-timeout"},
	{etcd, "etcd_heartbeat_interval", "heartbeat-interval"},
	{etcd, "etcd_compaction_retention", "auto-compaction-retention"},
	{etcd, "etcd_snapshot_count", "snapshot-count"},
	{etcd, "etcd_quota_backend_bytes", "quota-backend-bytes"},
	{etcd, "etcd_max_request_bytes", "max-request-bytes"},
	{etcd, "etcd_log_level", "log-level"},
	{apiServer, "kube_apiserver_enable_admission_plugins", "enable-admission-plugins"},
	{apiServer, "kube_apiserver_disable_admission_plugins", "disable-admission-plugins"},
	{apiServer, "kube_apiserver_request_timeout", "request-timeout"},
	{apiServer, "kube_api_runtime_config", "runtime-config"},
	{apiServer, "kube_api_aggregator_routing", "enable-aggregator-routing"},
	{apiServer, "event_ttl_duration", "event-ttl"},
	{controllerManager, "kube_controller_node_monitor_grace_period", "node-monitor-grace-period"},
	{controllerManager, "kube_controller_node_monitor_period", "node-monitor-period"},
	{controllerManager, "kube_controller_terminated_pod_gc_threshold", "terminated-pod-gc-threshold"},
}

// kubesprayKubeletFields are the variables that are a field of the kubelet's configuration.
var kubesprayKubeletFields = map[string]string{
	"kubelet_max_pods":                            "maxPods",
	"kubelet_pod_pids_limit":                      "podPidsLimit",
	"kubelet_status_update_frequency":             "nodeStatusUpdateFrequency",
	"kubelet_logfiles_max_nr":                     "containerLogMaxFiles",
	"kubelet_logfiles_max_size":                   "containerLogMaxSize",
	"kubelet_image_gc_high_threshold":             "imageGCHighThresholdPercent",
	"kubelet_image_gc_low_threshold":              "imageGCLowThresholdPercent",
	"kubelet_max_parallel_image_pulls":            "maxParallelImagePulls",
	"kubelet_cpu_manager_policy":                  "cpuManagerPolicy",
	"kubelet_cpu_manager_policy_options":          "cpuManagerPolicyOptions",
	"kubelet_topology_manager_policy":             "topologyManagerPolicy",
	"kubelet_topology_manager_scope":              "topologyManagerScope",
	"kubelet_shutdown_grace_period":               "shutdownGracePeriod",
	"kubelet_shutdown_grace_period_critical_pods": "shutdownGracePeriodCriticalPods",
	"kubelet_seccomp_default":                     "seccompDefault",
	"kubelet_fail_swap_on":                        "failSwapOn",
	"kube_read_only_port":                         "readOnlyPort",
	"eviction_hard":                               "evictionHard",
	"kube_cpu_reserved":                           "kubeReserved.cpu",
	"kube_memory_reserved":                        "kubeReserved.memory",
	"kube_ephemeral_storage_reserved":             "kubeReserved.ephemeral-storage",
	"kube_pid_reserved":                           "kubeReserved.pid",
	"system_cpu_reserved":                         "systemReserved.cpu",
	"system_memory_reserved":                      "systemReserved.memory",
	"system_ephemeral_storage_reserved":           "systemReserved.ephemeral-storage",
	"system_pid_reserved":                         "systemReserved.pid",
}

// kubesprayGates returns a component's list of feature gates, or else the one for all.
func kubesprayGates(vars input.Variables, name string) *input.Value {
	if own := vars.Get(name); len(own.List()) > 0 || own.Text() != "" {
		return own
	}
	return vars.Get("kube_feature_gates")
}

// gateFields carries a list of NAME=BOOL into a configuration.
func (p part) gateFields(gates *input.Value) {
	// These refuse what they cannot read, since another component may have taken it as a flag.
	if gates.Text() != "" {
		gates.Refuse(cmp.Or(input.WhyUnusable(gates), "it is not a list"))
	}
	for _, gate := range gates.List() {
		name, text, _ := strings.Cut(gate.Text(), "=")
		if on, err := strconv.ParseBool(text); err == nil {
			p.setField(yamltree.ToJSON(on), gate, "featureGates", name)
		} else {
			gate.Refuse(cmp.Or(input.WhyUnusable(gate), "it is not NAME=true or NAME=false"))
		}
	}
}

func (p part) kubesprayKubelet(vars input.Variables) {
	for variable, field := range kubesprayKubeletFields {
		// kubespray decides the type, whether or not the variable has quotes.
		v, keys := vars.Get(variable), strings.Split(field, ".")
		switch truth, isBool := v.Boolean(); {
		case len(keys) > 1 && v.Text() != "": // a reserved quantity
			p.setField(yamltree.ToJSON(v.Text()), v, keys...)
		case isBool:
			p.setField(yamltree.ToJSON(truth), v, keys...)
		case input.IsNumber(v.Text()):
			p.setField(json.RawMessage(v.Text()), v, keys...)
		default:
			p.field(v, keys...)
		}
	}
	p.configFrom(vars.Get("kubelet_config_extra_args"))
	p.gateFields(kubesprayGates(vars, "kubelet_feature_gates"))
	p.flagUses(readFlags(vars.Get("kubelet_custom_flags").List(), shellWords))
}

func (c *conversion) kubesprayControlPlane(to scope, vars input.Variables) {
	for _, f := range kubesprayFlags {
		c.part(f.component, to).flagFrom(f.flag, vars.Get(f.variable))
	}
	c.part(apiServer, to).flagUnless(usualNodePorts, "service-node-port-range", vars.Get("kube_apiserver_node_port_range"))

	for _, k := range []struct {
		component
		word, volumes string
	}{
		{apiServer, "apiserver", "apiserver_extra_volumes"},
		{controllerManager, "controller", "controller_manager_extra_volumes"},
		{scheduler, "scheduler", "scheduler_extra_volumes"},
	} {
		p := c.part(k.component, to)
		p.flagFrom("feature-gates", kubesprayGates(vars, "kube_"+k.word+"_feature_gates"))
		p.flagMap(vars.Get("kube_kubeadm_" + k.word + "_extra_args"))
		p.volumes(vars.Get(k.volumes), func(volume *input.Value) (bool, *input.Value) {
			if writable, ok := volume.Get("writable").Boolean(); ok {
				return !writable, volume.Get("writable")
			}
			return true, nil
		})
	}

	// These are variables where etcd runs on the host, and flags where kubeadm runs it.
	p := c.part(etcd, to)
	vars.Get("etcd_extra_vars").EachText(func(v *input.Value) {
		p.flag(strings.ToLower(strings.ReplaceAll(strings.TrimPrefix(v.Key, "ETCD_"), "_", "-")), []string{v.FlagText()}, v)
	})
}

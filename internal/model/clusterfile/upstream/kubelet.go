package upstream

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
	cliflag "k8s.io/component-base/cli/flag"
	kubeletapis "k8s.io/kubelet/pkg/apis"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/validate"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// This file refuses values with which a kubelet exits as it starts. Upstream's own checks are in
// k8s.io/kubernetes, which cannot be imported. Those that depend on the version or the host are left out.

var (
	enforceAllocatable = kubeletSetting{field: "enforceNodeAllocatable", flag: "enforce-node-allocatable", list: true}
	evictionSoft       = kubeletSetting{"evictionSoft", "eviction-soft", true, "<"}
	evictionSoftGrace  = kubeletSetting{"evictionSoftGracePeriod", "eviction-soft-grace-period", true, "="}
	imageGCHigh        = kubeletSetting{field: "imageGCHighThresholdPercent", flag: "image-gc-high-threshold"}
	imageGCLow         = kubeletSetting{field: "imageGCLowThresholdPercent", flag: "image-gc-low-threshold"}
	maxParallelPulls   = kubeletSetting{field: "maxParallelImagePulls"}
	systemReserved     = kubeletSetting{"systemReserved", "system-reserved", true, "="}
	kubeReserved       = kubeletSetting{"kubeReserved", "kube-reserved", true, "="}
	reservedCPUs       = kubeletSetting{field: "reservedSystemCPUs", flag: "reserved-cpus"}
	cpuPolicy          = kubeletSetting{field: "cpuManagerPolicy", flag: "cpu-manager-policy"}
	memoryPolicy       = kubeletSetting{field: "memoryManagerPolicy", flag: "memory-manager-policy"}
)

// kubeletRules has the check for each value of a setting.
var kubeletRules = []struct {
	kubeletSetting
	check func(kubeletValue)
}{
	{systemReserved, checkReservation},
	{kubeReserved, checkReservation},
	{reservedCPUs, checkCPUList},
	{kubeletSetting{"evictionHard", "eviction-hard", true, "<"}, checkThreshold},
	{evictionSoft, checkThreshold},
	{evictionSoftGrace, checkGracePeriod},
	{kubeletSetting{"evictionMinimumReclaim", "eviction-minimum-reclaim", true, "="}, checkReclaim},
	{kubeletSetting{flag: "node-labels", list: true, assign: "="}, checkNodeLabel},
	{kubeletSetting{field: "containerLogMaxSize", flag: "container-log-max-size"}, func(v kubeletValue) { v.quantity() }},

	{
		enforceAllocatable,
		oneOf("pods", "system-reserved", "system-reserved-compressible", "kube-reserved", "kube-reserved-compressible", "none"),
	},
	{cpuPolicy, oneOf("none", "static")},
	{memoryPolicy, oneOf("None", "Static")},
	{
		kubeletSetting{field: "topologyManagerPolicy", flag: "topology-manager-policy"},
		oneOf("none", "best-effort", "restricted", "single-numa-node"),
	},
	{kubeletSetting{field: "topologyManagerScope", flag: "topology-manager-scope"}, oneOf("container", "pod")},
	{kubeletSetting{field: "hairpinMode", flag: "hairpin-mode"}, oneOf("promiscuous-bridge", "hairpin-veth", "none")},
	{kubeletSetting{field: "tlsMinVersion", flag: "tls-min-version"}, oneOf(cliflag.TLSPossibleVersions()...)},
	{kubeletSetting{field: "tlsCipherSuites", flag: "tls-cipher-suites", list: true}, oneOf(cliflag.TLSCipherPossibleValues()...)},

	{imageGCHigh, between(0, 100)},
	{imageGCLow, between(0, 100)},
	{maxParallelPulls, atLeast(1)},
	{kubeletSetting{field: "maxPods", flag: "max-pods"}, atLeast(0)},
	{kubeletSetting{field: "podsPerCore", flag: "pods-per-core"}, atLeast(0)},
	{kubeletSetting{field: "containerLogMaxFiles", flag: "container-log-max-files"}, atLeast(2)},
	{kubeletSetting{field: "containerLogMaxWorkers"}, atLeast(1)},
	{kubeletSetting{field: "eventBurst", flag: "event-burst"}, atLeast(0)},
	{kubeletSetting{field: "eventRecordQPS", flag: "event-qps"}, atLeast(0)},
	{kubeletSetting{field: "kubeAPIBurst", flag: "kube-api-burst"}, atLeast(0)},
	{kubeletSetting{field: "kubeAPIQPS", flag: "kube-api-qps"}, atLeast(0)},
	{kubeletSetting{field: "registryBurst", flag: "registry-burst"}, atLeast(0)},
	{kubeletSetting{field: "registryPullQPS", flag: "registry-qps"}, atLeast(0)},
	{kubeletSetting{field: "nodeStatusMaxImages", flag: "node-status-max-images"}, atLeast(-1)},
	{kubeletSetting{field: "oomScoreAdj", flag: "oom-score-adj"}, between(-1000, 1000)},
	{kubeletSetting{field: "readOnlyPort", flag: "read-only-port"}, between(0, math.MaxUint16)},
}

// CheckKubelet reports the settings with which one node's kubelet would exit as it starts. The
// configuration and flags are the merged ones, and sources are the layers that they came from. If the
// settings are not complete, each is checked alone, since another that it needs may be missing.
func CheckKubelet(config json.RawMessage, args map[string][]string, sources yamltree.Layers, complete bool) {
	k := kubeletSettings{args: args, sources: sources}
	_ = json.Unmarshal(config, &k.config) // A node may have no configuration.
	k.checkEach()
	// The files of a drop-in folder may supply what the cluster file lacks.
	if hasDropIns := len(args["config-dir"]) > 0; complete && !hasDropIns {
		k.checkCombinations()
	}
}

func (k kubeletSettings) checkEach() {
	for _, rule := range kubeletRules {
		for _, v := range k.values(rule.kubeletSetting) {
			rule.check(v)
		}
	}
	enforced, seen := k.values(enforceAllocatable), yamltree.FirstSeen[string]{}
	for _, v := range enforced {
		whole := strings.TrimSuffix(v.text, "-compressible")
		if seen.Again(whole, v.at) != nil {
			v.at.Fail("%s is enforced twice, and the kubelet would not start", yamltree.Quote(whole))
		} else if v.text == "none" && len(enforced) > 1 {
			v.at.Fail(`"none" must be the only item`)
		}
	}
}

func oneOf(choices ...string) func(kubeletValue) {
	return func(v kubeletValue) { v.at.CheckChoiceText(v.text, choices) }
}

func between(lowest, highest int64) func(kubeletValue) {
	return func(v kubeletValue) {
		if n, ok := v.number(); !ok || n < lowest || n > highest {
			v.at.Fail("must be a whole number from %d to %d", lowest, highest)
		}
	}
}

func atLeast(lowest int64) func(kubeletValue) {
	return func(v kubeletValue) {
		if n, ok := v.number(); !ok || n < lowest {
			v.at.Fail("must be a whole number of at least %d", lowest)
		}
	}
}

// number reads an integer as the kubelet's flags do.
func (v kubeletValue) number() (int64, bool) {
	n, err := strconv.ParseInt(v.text, 0, 32)
	return n, err == nil
}

// quantity parses the value as a quantity. If it is not one, it reports that and returns zero.
func (v kubeletValue) quantity() *resource.Quantity {
	if !hugeExponent.MatchString(v.text) {
		if q, err := resource.ParseQuantity(v.text); err == nil {
			return &q
		}
	}
	v.at.Fail("%s is not a quantity such as 500m, 100Mi or 1G", yamltree.Quote(v.text))
	return &resource.Quantity{}
}

// checkKey reports an entry whose key is not one of the choices.
func (v kubeletValue) checkKey(choices ...string) {
	if v.key == "" {
		v.at.Fail("an item has no name; use %s", yamltree.OrList(choices))
	}
	v.at.CheckChoiceText(v.key, choices)
}

func checkReservation(v kubeletValue) {
	v.checkKey("cpu", "memory", "ephemeral-storage", "pid")
	if v.quantity().Sign() < 0 {
		v.at.Fail("a reservation cannot be negative")
	}
}

// cpuList is the syntax alone. Upstream's parser would build the set, however large.
var cpuList = regexp.MustCompile(`^(\d+(-\d+)?(,\d+(-\d+)?)*)?$`)

func checkCPUList(v kubeletValue) {
	if !cpuList.MatchString(v.text) {
		v.at.Fail("%s is not a list of CPUs such as 0-1,4", yamltree.Quote(v.text))
	}
}

var evictionSignals = []string{
	"memory.available", "allocatableMemory.available", "pid.available",
	"nodefs.available", "nodefs.inodesFree", "imagefs.available", "imagefs.inodesFree", "containerfs.available", "containerfs.inodesFree",
}

// percentage returns false for a value without a percent sign, and reports one that has no number before it.
func (v kubeletValue) percentage() (float64, bool) {
	if !strings.HasSuffix(v.text, "%") {
		return 0, false
	}
	percent, err := strconv.ParseFloat(strings.TrimRight(v.text, "%"), 32)
	if err != nil {
		v.at.Fail("%s is not a percentage such as 10%%", yamltree.Quote(v.text))
	}
	return percent, true
}

// turnsOff reports whether a threshold is one of the two values that disable it.
func (v kubeletValue) turnsOff() bool { return slices.Contains([]string{"0%", "100%"}, v.text) }

func checkThreshold(v kubeletValue) {
	v.checkKey(evictionSignals...)
	percent, relative := v.percentage()
	switch {
	case relative && (percent < 0 || percent > 100):
		v.at.Fail("a threshold must be from 0%% to 100%%")
	case !relative && v.quantity().Sign() <= 0:
		v.at.Fail("a threshold must be above zero; 0%% turns it off")
	}
}

func checkReclaim(v kubeletValue) {
	v.checkKey(evictionSignals...)
	percent, relative := v.percentage()
	switch {
	case relative && percent <= 0:
		v.at.Fail("a percentage to reclaim must be above zero")
	case !relative && v.quantity().Sign() < 0:
		v.at.Fail("a quantity to reclaim cannot be negative")
	}
}

func checkGracePeriod(v kubeletValue) {
	v.checkKey(evictionSignals...)
	if period, err := time.ParseDuration(v.text); err != nil || period < 0 {
		v.at.Fail("%s is not a duration with a unit, such as 30s or 5m", yamltree.Quote(v.text))
	}
}

func checkNodeLabel(v kubeletValue) {
	switch {
	case len(validation.IsQualifiedName(v.key)) > 0:
		v.at.Fail("%s is not a valid label key: use "+validate.LabelKeyRule, yamltree.Quote(v.key))
	case inKubernetesDomain(v.key) && !kubeletapis.IsKubeletLabel(v.key):
		v.at.Fail("a kubelet may not give itself the label %s, and would not start; set it under labels instead", yamltree.Quote(v.key))
	}
	validate.LabelText(v.at, v.text)
}

func inKubernetesDomain(labelKey string) bool {
	domain, _, qualified := strings.Cut(labelKey, "/")
	return qualified && (strings.HasSuffix("."+domain, ".kubernetes.io") || strings.HasSuffix("."+domain, ".k8s.io"))
}

// checkCombinations refuses settings that stop a kubelet only together, or in the absence of another.
func (k kubeletSettings) checkCombinations() {
	k.checkSoftEvictions()
	k.checkImageGC()
	k.checkEnforcedCgroups()
	k.checkShutdown()
	k.checkParallelPulls()
	k.checkStaticPolicies()
}

// checkStaticPolicies wants something kept back for the system, where pods get CPUs or memory to themselves.
func (k kubeletSettings) checkStaticPolicies() {
	reservesCPU := func(v kubeletValue) bool { return v.key == "cpu" && v.text != "0" }
	hasCPU := k.single(reservedCPUs).text != "" || slices.ContainsFunc(append(k.values(kubeReserved), k.values(systemReserved)...), reservesCPU)
	if policy := k.single(cpuPolicy); policy.text == "static" && !hasCPU {
		policy.at.Fail("the static policy needs reservedSystemCPUs, or cpu in kubeReserved or systemReserved")
	}
	reservedMemory := kubeletSetting{field: "reservedMemory", flag: "reserved-memory", list: true}
	if policy := k.single(memoryPolicy); policy.text == "Static" && len(k.values(reservedMemory)) == 0 {
		policy.at.Fail("the Static policy needs reservedMemory")
	}
}

func (k kubeletSettings) checkSoftEvictions() {
	periods := k.values(evictionSoftGrace)
	for _, threshold := range k.values(evictionSoft) {
		hasPeriod := slices.ContainsFunc(periods, func(period kubeletValue) bool { return period.key == threshold.key })
		if !hasPeriod && !threshold.turnsOff() {
			threshold.at.Fail("needs a period for %s in evictionSoftGracePeriod", yamltree.Quote(threshold.key))
		}
	}
}

func (k kubeletSettings) checkImageGC() {
	const defaultLow, defaultHigh = "80", "85"
	low, high := k.single(imageGCLow), k.single(imageGCHigh)
	low.text, high.text = cmp.Or(low.text, defaultLow), cmp.Or(high.text, defaultHigh)
	lowest, lowOK := low.number()
	highest, highOK := high.number()
	if lowOK && highOK && lowest >= highest {
		cmp.Or(low.at, high.at).Fail("%s, which is %d, must be below %s, which is %d", imageGCLow.field, lowest, imageGCHigh.field, highest)
	}
}

// enforcedCgroups has the setting that names the cgroup of each reservation.
var enforcedCgroups = map[string]kubeletSetting{
	"system-reserved": {field: "systemReservedCgroup", flag: "system-reserved-cgroup"},
	"kube-reserved":   {field: "kubeReservedCgroup", flag: "kube-reserved-cgroup"},
}

func (k kubeletSettings) checkEnforcedCgroups() {
	for _, v := range k.values(enforceAllocatable) {
		cgroup, needed := enforcedCgroups[strings.TrimSuffix(v.text, "-compressible")]
		if needed && k.single(cgroup).text == "" {
			v.at.Fail("enforcing %s needs %s", v.text, cgroup.field)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(enforcedCgroups)) {
		if cpus, cgroup := k.single(reservedCPUs), enforcedCgroups[name]; cpus.text != "" && k.single(cgroup).text != "" {
			cpus.at.Fail("cannot be used together with %s", cgroup.field)
		}
	}
}

func (k kubeletSettings) checkShutdown() {
	critical := k.single(kubeletSetting{field: "shutdownGracePeriodCriticalPods"})
	// A period that is not given is zero, and one that cannot be read has been reported.
	part, _ := time.ParseDuration(critical.text)
	whole, _ := time.ParseDuration(k.single(kubeletSetting{field: "shutdownGracePeriod"}).text)
	if part > 0 && part > whole {
		critical.at.Fail("is a part of shutdownGracePeriod, so it cannot be longer than that, which is %s", whole)
	}
}

func (k kubeletSettings) checkParallelPulls() {
	serial, _ := strconv.ParseBool(k.single(kubeletSetting{field: "serializeImagePulls", flag: "serialize-image-pulls"}).text)
	pulls := k.single(maxParallelPulls)
	if n, _ := pulls.number(); serial && n > 1 {
		pulls.at.Fail("cannot be above 1 while serializeImagePulls is true")
	}
}

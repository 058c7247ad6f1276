package upstream

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// checkCombinations refuses settings that stop a kubelet only together, or in the absence of another.
func (k kubeletSettings) checkCombinations() {
	k.checkSoftEvictions()
	k.checkImageGC()
	k.checkEnforcedCgroups()
	k.checkShutdown()
	k.checkParallelPulls()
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

package catalog_test

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/catalog"
	"github.com/slipway-k8s/slipway/internal/plan/op/upkeep"
	"github.com/slipway-k8s/slipway/internal/plan/planner"
)

func (w *world) keepUp(verb string, args []string) []string {
	h := w.host(args[0])
	number := func(i int) int64 { return int64(must(strconv.Atoi(args[i]))) }
	switch verb {
	case "disk": // HOST SIZE FREE DATABASE: its one disk and etcd's database, in GiB
		disk := state.Disk{Size: number(1) << 30, Free: number(2) << 30}
		h.Disks, h.EtcdSize = map[string]state.Disk{layout.Records: disk, layout.KubeletData: disk, layout.ContainerdData: disk}, number(3)<<30
	case "uptime": // HOST PROCESS DURATION
		p := h.Processes[args[1]]
		p.Age = must(time.ParseDuration(args[2]))
		h.Processes[args[1]] = p
	case "snapshots": // HOST: the scheduled ones
		return []string{fmt.Sprint(lists.Map(h.Scheduled, func(s state.ScheduledSnapshot) string { return s.Name }))}
	case "upkeep": // HOST DUTY...: its upkeep has a round with only these duties, among which alerts counts
		return w.upkeepRound(args[0], args[1:])
	}
	return nil
}

func (w *world) upkeepRound(name string, duties []string) (out []string) {
	goal, self := w.goal(), w.address(name)
	survey := planner.New(goal, catalog.ForUpkeep(goal.Cluster, self))
	if d := survey.Next(w.observe(), plan.Run{}); len(d.Refusals) > 0 {
		return showEnd(d, "")
	}
	view := survey.NewView(w.observe(), plan.Run{})
	for _, chore := range catalog.Chores(view) {
		if slices.Contains(duties, string(chore.Duty)) {
			rounds, end := w.run(planner.New(goal, catalog.ForChore(goal.Cluster, self, chore)), w.accountForDisk)
			out = slices.Concat(out, rounds, lists.Without(end, func(line string) bool { return line == "done" }))
		}
	}
	if slices.Contains(duties, "alerts") {
		w.run(planner.New(goal, catalog.ForAlerts(goal.Cluster, self, upkeep.Find(view, nil))), func(plan.Step) bool { return true })
		for _, node := range w.listed {
			alerts := w.state.API.Get().Nodes[node].Alerts
			for _, kind := range slices.Sorted(maps.Keys(alerts)) {
				out = append(out, fmt.Sprintf("%s %s: %s", node, kind, alerts[kind].Message))
			}
		}
	}
	return append(out, "done")
}

// accountForDisk changes a host's free space by the snapshots that a step takes or drops.
func (w *world) accountForDisk(step plan.Step) bool {
	h := w.state.Hosts[step.Host].Get()
	if step.Kind != plan.KindSnapshot && step.Kind != plan.KindPrune {
		return true
	}
	after := h.Clone()
	step.Actions[0].Predict(nil, after)
	disk := h.Disks[layout.Records]
	for sign, list := range map[int64][]state.ScheduledSnapshot{1: h.Scheduled, -1: after.Scheduled} {
		for _, s := range list {
			disk.Free += sign * s.Size
		}
	}
	h.Disks[layout.Records] = disk
	return true
}

package catalog_test

import (
	"slices"
	"strconv"

	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/catalog"
	"github.com/slipway-k8s/slipway/internal/plan/op/backups"
	"github.com/slipway-k8s/slipway/internal/plan/planner"
)

// care carries out the commands of stories about backups and etcd's space.
func (w *world) care(verb string, args []string) []string {
	etcd := w.state.Etcd.Get()
	switch verb {
	case "space": // SIZE IN-USE QUOTA: of every member, in MiB
		mib := func(i int) int64 { return int64(must(strconv.Atoi(args[i]))) << 20 }
		for i := range etcd.Members {
			etcd.Members[i].ID, etcd.Members[i].Space = uint64(i+1), state.Space{Size: mib(0), InUse: mib(1), Quota: mib(2)}
		}
	case "alarm": // [KIND HOST]: without them, none is left
		if etcd.Alarms = nil; len(args) > 0 {
			etcd.Alarms = []state.Alarm{{Kind: args[0], Member: etcd.Find(state.Member{Name: args[1]}).ID}}
		}
	case "corrupt": // [HOST]: the alarm names it, and no member is healthy any more
		etcd.Alarms = []state.Alarm{{Kind: state.Corrupt}}
		for i, m := range etcd.Members {
			if etcd.Members[i].ID = uint64(i + 1); slices.Contains(args, m.Name) {
				etcd.Alarms[0].Member = etcd.Members[i].ID
			}
			w.do("unhealthy etcd " + m.Name)
			w.do("unhealthy kube-apiserver " + m.Name)
		}
	case "backup": // [KEEP]
		request := backups.Request{To: "backups/"}
		if len(args) > 0 {
			request.Keep = must(strconv.Atoi(args[0]))
		}
		d := must(planner.New(w.goal(), catalog.ForBackup(request)).Predict(w.observe()))
		if err := plan.Refused(d.Refusals); err != nil {
			return []string{"refused: " + err.Error()}
		}
		lines := showSteps("", d.Steps)
		for _, note := range d.Notes {
			lines = append(lines, "note: "+note.Message)
		}
		return lines
	case "defrag": // [--allow-outage]: no step changes a size
		return w.defrag(slices.Contains(args, "--allow-outage"))
	}
	return nil
}

func (w *world) defrag(allowOutage bool) []string {
	planner := planner.New(w.goal(), catalog.ForDefrag(plan.Allow{Outage: allowOutage}))
	if predicted := w.assess(planner); len(predicted.Refusals) > 0 {
		return showEnd(plan.Decision{Refusals: predicted.Refusals}, "")
	}
	for run := (plan.Run{}); ; {
		d := planner.Next(w.observe(), run)
		if len(d.Steps) == 0 {
			return append(showSteps("", run.Done), showEnd(d, "done")...)
		}
		run.Done = append(run.Done, d.Steps...)
		if clearing, clears := d.Steps[0].Actions[0].(action.ClearNoSpace); clears && clearing.StillFull != nil {
			return append(showSteps("", run.Done), "error: "+clearing.StillFull.Error())
		} else if clears {
			w.perform(d.Steps[0])
		}
	}
}

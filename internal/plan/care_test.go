package plan

import (
	"net/netip"
	"slices"
	"strconv"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/state"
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
	case "backup":
		var serving []netip.Addr
		for addr, fact := range w.observe().Hosts {
			if h := fact.Get(); h != nil && h.Processes[component.Etcd].Healthy {
				serving = append(serving, addr)
			}
		}
		step, err := Backup(w.goal(nil).Cluster, w.observe(), serving)
		if err != nil {
			return []string{"refused: " + err.Error()}
		}
		return []string{step.String()}
	case "defrag": // [--allow-outage]: no step changes a size
		return w.defrag(slices.Contains(args, "--allow-outage"))
	}
	return nil
}

func (w *world) defrag(allowOutage bool) []string {
	for done := []Step(nil); ; {
		d := Defrag(w.goal(nil).Cluster, w.observe(), allowOutage, done)
		if done == nil {
			w.summarise(New(w.goal(nil)), d)
		}
		if len(d.Steps) == 0 {
			return append(showSteps("", done), showEnd(d, "done")...)
		}
		if done = append(done, d.Steps[0]); d.Steps[0].Actions[0] == (ClearNoSpace{}) {
			if err := StillFull(w.observe().Etcd.Get()); err != nil {
				return append(showSteps("", done), "error: "+err.Error())
			}
			w.state.Etcd.Get().Alarms = nil
		}
	}
}

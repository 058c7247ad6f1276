package catalog_test

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/catalog"
	"github.com/slipway-k8s/slipway/internal/plan/op/pool"
	"github.com/slipway-k8s/slipway/internal/plan/planner"
)

// pools carries out the commands of stories about pools.
func (w *world) pools(verb string, args []string) []string {
	switch verb {
	case "source": // HOST[:ZONE]...: it lists these without a role. Their label class is cp or w.
		w.listed = nil
		for _, arg := range args {
			name, zone, _ := strings.Cut(arg, ":")
			w.listed = append(w.listed, name)
			w.entries[name] = merge(w.entry(name), "{role: null, labels: {class: "+strings.TrimRight(name, "0123456789")+"}}")
			if zone != "" {
				w.entries[name] = merge(w.entry(name), "{zone: "+zone+"}")
			}
		}
	case "chosen": // it must be the same with the source in reverse
		choice := w.goal().Cluster.Choice()
		slices.Reverse(w.listed)
		if other := w.goal().Cluster.Choice(); !maps.Equal(choice.Members, other.Members) {
			w.t.Errorf("the pools choose %v, and from the source in reverse %v", choice.Members, other.Members)
		}
		return []string{strings.Join(lists.Map(slices.Sorted(maps.Keys(choice.Members)), func(name string) string {
			return name + "=" + choice.Members[name]
		}), " ")}
	case "minutes": // N: they pass
		for _, fact := range w.state.Hosts {
			fact.Get().Now = fact.Get().Now.Add(time.Duration(must(strconv.Atoi(args[0]))) * time.Minute)
		}
	case "apply-from-before": // COMMAND: apply has chosen its hosts, and gets the lock after that command
		early := w.planner(nil)
		w.do(strings.Join(args, " "))
		return showEnd(w.assess(early), "not refused")
	case "replace": // [--quiet] [--kill-at=ACTION]: one stage, as serve runs it
		return w.replace(args)
	}
	return nil
}

// choose surveys the hosts as a command does.
func (w *world) choose(file *clusterfile.Cluster, rejoin ...string) *clusterfile.Cluster {
	if len(file.Pools()) == 0 {
		return file
	}
	all, seen := w.observe(), state.Cluster{Hosts: map[netip.Addr]state.Fact[state.Host]{}}
	for nodes := pool.ToSurvey(file, seen); len(nodes) > 0; nodes = pool.ToSurvey(file, seen) {
		for _, n := range nodes {
			seen.Hosts[n.IP()] = all.Hosts[n.IP()]
		}
	}
	return must(pool.Choose(file, seen, rejoin))
}

func (w *world) replace(flags []string) []string {
	recorded, _ := w.state.Records("prod")
	applied := plan.Goal{Cluster: resolve(must(clusterfile.ParseRecord(w.specs[recorded.Digest]))), Applied: *recorded}
	w.alsoSeen = lists.Map(applied.Cluster.Nodes, func(n clusterfile.Node) string { return n.Name })
	defer func() { w.alsoSeen = nil }()
	r, notes := pool.Due(w.parse(), applied, w.observe())
	if r == nil {
		return showEnd(plan.Decision{Notes: notes}, "nothing is replaced")
	}
	if r.Spare.Name == "" {
		spares := r.Spares(w.observe())
		if len(spares) == 0 {
			return []string{r.Old.Name + " has no spare"}
		}
		r.Spare = spares[0]
	}
	p := planner.New(applied, catalog.ForLeaving(*r))
	if r.Stage == pool.Join {
		p = planner.New(w.goalFor(r.Cluster()), catalog.ForJoining(*r))
	}
	title := fmt.Sprintf("%s for %s (%s): %s", r.Spare.Name, r.Old.Name, r.Reason, r.Stage)
	if d := w.assess(p); len(d.Refusals) > 0 {
		return append([]string{title}, showEnd(d, "")...)
	}
	rounds, end := w.run(p, func(step plan.Step) bool {
		w.checkStep(p, step)
		for i, act := range step.Actions {
			if fmt.Sprintf("%T", act) == "action."+flagValue(flags, "--kill-at") {
				w.perform(cutShort(step, i+1))
				w.killed = true
				return false
			}
		}
		return true
	})
	if slices.Contains(flags, "--quiet") {
		rounds = nil
	}
	return slices.Concat([]string{title}, rounds, end)
}

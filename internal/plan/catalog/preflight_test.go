package catalog_test

import (
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/planner"
	"github.com/slipway-k8s/slipway/internal/plan/preflight"
)

// preflight carries out a story's commands about the preflight.
func (w *world) preflight(verb string, args []string) (out []string) {
	switch verb {
	case "survey": // HOST YAML: merged into the survey of a sound host
		w.surveys[address(args[0])] = strings.Join(args[1:], " ")
	case "clock": // DURATION HOST...: how far theirs are ahead
		for _, name := range args[1:] {
			w.clocks[address(name)] = must(time.ParseDuration(args[0]))
		}
	case "block": // HOST PORT
		w.blocked = append(w.blocked, netip.MustParseAddrPort(address(args[0]).String()+":"+args[1]))
	case "check":
		for _, f := range preflight.All(w.goal(), slices.Contains(args, "--adopt"), w.observe(), w.inspect) {
			out = append(out, fmt.Sprintf("%s (%s): %s\n  %s", f.Severity, f.Check, f.Reason, f.Remedy))
		}
		out = append(out, fmt.Sprintf("findings: %d", len(out)))
	}
	return out
}

// assess is what a command does before it shows a plan.
func (w *world) assess(planner *planner.Planner) plan.Decision {
	d := must(planner.Assess(w.observe(), w.inquire))
	planner.Preflight(w.observe(), &d, w.inspect)
	w.summarise(planner, d)
	return d
}

// inspect answers only what is asked, as an agent does.
func (w *world) inspect(inspection plan.Inspection) plan.Inspected {
	inspected := plan.Inspected{Hosts: map[netip.Addr]state.Fact[state.Survey]{}, Blocked: map[plan.Path]string{}}
	for addr, req := range inspection.Hosts {
		s := &state.Survey{
			Kernel: "6.1.0-9-amd64", Memory: 4 << 30, Disks: map[string]state.Disk{}, Controllers: []string{"cpu", "cpuset", "memory", "pids"},
			Nameservers: []netip.Addr{netip.MustParseAddr("192.0.2.53")},
		}
		for _, folder := range req.Folders {
			s.Disks[folder] = state.Disk{Device: 1, Free: 20 << 30}
		}
		if edit := w.surveys[addr]; edit != "" {
			s = patched(s, edit)
		}
		s.Ahead = w.clocks[addr]
		s.MissingModules = slices.DeleteFunc(s.MissingModules, func(name string) bool { return !slices.Contains(req.Modules, name) })
		s.MissingFiles = slices.DeleteFunc(s.MissingFiles, func(path string) bool { return !slices.Contains(req.Files, path) })
		s.Listeners = slices.DeleteFunc(s.Listeners, func(l state.Listener) bool { return !slices.Contains(req.Ports, l.Port) })
		inspected.Hosts[addr] = state.Observed(s, nil)
	}
	for _, path := range inspection.Paths {
		if slices.Contains(w.blocked, path.To) {
			inspected.Blocked[path] = "no answer"
		}
	}
	return inspected
}

func TestTheFileCanWaiveEachCheck(t *testing.T) {
	checks := []string{"clock", string(plan.DataPathCheck), "firewall", "flag-files", "ports-blocked", "ranges", "swap", "zones"}
	for _, c := range preflight.HostChecks {
		checks = append(checks, string(c.Name))
	}
	field, _ := reflect.TypeFor[clusterfile.Preflight]().FieldByName("Waive")
	waivable := strings.Split(field.Tag.Get("enum"), ",")
	slices.Sort(checks)
	if slices.Sort(waivable); !slices.Equal(checks, waivable) {
		t.Errorf("the checks are %v, and the file takes %v", checks, waivable)
	}
}

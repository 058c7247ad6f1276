package plan

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/spec"
	"github.com/slipway-k8s/slipway/internal/state"
)

// secretMark starts the value of every {env: NAME} in a story.
const secretMark = "s3cret-"

// world is a story's cluster file and hosts. Steps change the hosts by their
// declared effects.
type world struct {
	t *testing.T
	// file has no nodes: those are the entries of the hosts that are listed.
	file     []byte
	listed   []string
	entries  map[string][]byte
	versions map[string]string

	state state.Cluster
	down  map[netip.Addr]bool
	// hasKeys says that a key set was made, whatever became of it.
	hasKeys bool
}

func newWorld(t *testing.T) *world {
	return &world{
		t: t, file: merge([]byte("{}"), "{apiVersion: slipway/v1, kind: Cluster, name: prod, kubernetes: v1.34.3}"),
		entries: map[string][]byte{}, versions: map[string]string{release.Etcd: "3.6.5"},
		state: state.Cluster{Hosts: map[netip.Addr]state.Fact[state.Host]{}}, down: map[netip.Addr]bool{},
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func merge(document []byte, edit string) []byte {
	return must(jsonpatch.MergePatch(document, must(yaml.YAMLToJSON([]byte(edit)))))
}

func patched[T any](v *T, edit string) *T {
	next := new(T)
	return must(next, json.Unmarshal(merge(must(json.Marshal(v)), edit), next))
}

func address(name string) netip.Addr {
	return netip.MustParseAddr(strings.NewReplacer("cp", "192.0.2.1", "w", "192.0.2.2").Replace(name))
}

func (w *world) entry(name string) []byte {
	if edited := w.entries[name]; edited != nil {
		return edited
	}
	role := spec.Worker
	if strings.HasPrefix(name, "cp") {
		role = spec.ControlPlane
	}
	return fmt.Appendf(nil, `{"name": %q, "address": %q, "role": %q}`, name, address(name), role)
}

func (w *world) host(name string) *state.Host {
	addr := address(name)
	if w.state.Hosts[addr].Get() == nil {
		w.state.Hosts[addr] = state.Observed(state.NewHost(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), state.System{
			Hostname: name, MachineID: name, Arch: "amd64", Addresses: []netip.Addr{addr}, Systemd: true, CgroupV2: true, ResolvConf: "/etc/resolv.conf",
		}), nil)
	}
	return w.state.Hosts[addr].Get()
}

func (w *world) goal(flags []string) Goal {
	var nodes []string
	for _, name := range w.listed {
		nodes = append(nodes, string(w.entry(name)))
	}
	c := must(spec.Parse(merge(w.file, "nodes: ["+strings.Join(nodes, ",")+"]")))
	must(c, c.Resolve("/cluster", spec.Sources{
		LookupEnv: func(name string) (string, bool) { return secretMark + name, !strings.HasPrefix(name, "SLIPWAY_") },
	}))
	var artifacts release.Set
	for _, name := range append(release.Binaries(), release.Images()...) {
		a := release.Artifact{Kind: release.Image, Name: name, Version: cmp.Or(w.versions[name], "1.34.3"), Arch: "amd64"}
		if a.Digest = state.Digest([]byte(name + a.Version)); slices.Contains(release.Binaries(), name) {
			a.Kind, a.Size = release.Binary, 1000
		}
		artifacts = append(artifacts, a)
	}
	return Goal{
		Cluster: c, Applied: must(NewApplied(c, artifacts)),
		StageOnly: slices.Contains(flags, "--stage-only"), AllowOutage: slices.Contains(flags, "--allow-outage"),
	}
}

// observe sees the listed hosts that can be reached, and through them etcd and
// the API while these serve.
func (w *world) observe() state.Cluster {
	seen := state.Cluster{Hosts: map[netip.Addr]state.Fact[state.Host]{}}
	for _, name := range w.listed {
		h := w.host(name)
		if w.down[address(name)] {
			seen.Hosts[address(name)] = state.Observed[state.Host](nil, errors.New("no route to host"))
			continue
		}
		seen.Hosts[address(name)] = state.Observed(h, nil)
		if h.Processes[component.Etcd].Healthy {
			seen.Etcd = w.state.Etcd
		}
		if h.Processes[component.APIServer].Healthy {
			seen.API = w.state.API
		}
	}
	return seen.Clone()
}

// apply runs the loop in rounds, and holds every story to what any run promises.
func (w *world) apply(flags []string) []string {
	planner := New(w.goal(flags))
	predicted := must(planner.Predict(w.observe()))
	if len(predicted.Refusals) > 0 {
		return showEnd(predicted, "")
	}
	actionsLeft := math.MaxInt
	for _, flag := range flags {
		if n, ok := strings.CutPrefix(flag, "--kill-after="); ok {
			actionsLeft = must(strconv.Atoi(n))
		}
	}
	approval := Approve(predicted.Steps)
	rounds, end := w.run(planner, func(step Step) bool {
		w.checkStep(planner, step)
		if !approval.Covers(step) {
			w.t.Errorf("%v is not in the plan", step)
		}
		if actionsLeft <= len(step.Actions) {
			w.perform(cutShort(step, actionsLeft))
			return false
		}
		actionsLeft -= len(step.Actions)
		return true
	})
	if end[len(end)-1] == "done" {
		w.checkSettled(flags)
	}
	if slices.Contains(flags, "--quiet") {
		return end
	}
	return append(rounds, end...)
}

// run performs steps until none is left, or until the run is killed in one for
// which survives returns false. It returns the rounds, and how they ended.
func (w *world) run(planner *Planner, survives func(Step) bool) (rounds, end []string) {
	var progress Progress
	for round := 1; ; round++ {
		d := planner.Next(w.observe(), nil)
		if len(d.Steps) == 0 {
			return rounds, showEnd(d, "done")
		}
		rounds = append(rounds, showSteps(fmt.Sprintf("%2d. ", round), d.Steps)...)
		if i := slices.IndexFunc(d.Steps, Step.Stops); i >= 0 && slices.ContainsFunc(d.Steps[i+1:], Step.Stops) {
			w.t.Errorf("two processes are stopped at once: %v", d.Steps)
		}
		for _, step := range d.Steps {
			if err := progress.Admit(step); err != nil {
				w.t.Fatal(err)
			}
			if !survives(step) {
				return rounds, []string{"killed in " + step.String()}
			}
			w.perform(step)
		}
	}
}

func cutShort(step Step, actions int) Step {
	step.Actions, step.Until = step.Actions[:actions], nil
	return step
}

func (w *world) perform(step Step) {
	if slices.ContainsFunc(step.Actions, func(a Action) bool { _, ok := a.(MakeKeys); return ok }) {
		if w.hasKeys {
			w.t.Fatalf("%v makes a second key set", step)
		}
		w.hasKeys = true
	}
	step.predict(&w.state)
}

func (w *world) checkStep(planner *Planner, step Step) {
	if text := fmt.Sprintf("%s %s", step, must(json.Marshal(step.Actions))); strings.Contains(text, secretMark) {
		w.t.Errorf("%v holds a secret", step)
	}
	if w.down[step.Host] {
		w.t.Errorf("%v acts on a host that cannot be reached", step)
	}
	for _, action := range step.Actions {
		put, _ := action.(PutFiles)
		for _, f := range put.Files {
			if f.Link == "" && state.Digest(planner.Content(f.Digest)) != f.Digest {
				w.t.Errorf("%v refers to content of %s that the planner does not have", step, f.Path)
			}
		}
	}
}

// checkSettled asks a new planner, with the file's nodes in reverse.
func (w *world) checkSettled(flags []string) {
	reversed := *w
	reversed.listed = slices.Clone(w.listed)
	slices.Reverse(reversed.listed)
	if d := New(reversed.goal(flags)).Next(w.observe(), nil); len(d.Steps)+len(d.Refusals) > 0 {
		w.t.Errorf("a second apply is not empty: %v %v", d.Steps, d.Refusals)
	}
}

// applyKilledAnywhere kills a run after each of its actions in turn. The next
// run must always end with the hosts of a run that was left alone.
func (w *world) applyKilledAnywhere(flags []string) []string {
	planner := New(w.goal(flags))
	killed := map[string]*world{}
	_, end := w.run(planner, func(step Step) bool {
		for n := 1; n <= len(step.Actions); n++ {
			fork := *w
			fork.state = w.state.Clone()
			fork.perform(cutShort(step, n))
			killed[fmt.Sprintf("action %d of %v", n, step)] = &fork
		}
		return true
	})
	want := w.summary()
	for point, fork := range killed {
		if _, got := fork.run(planner, func(Step) bool { return true }); !slices.Equal(got, end) || fork.summary() != want {
			w.t.Errorf("killed after %s, the next apply ends with other hosts: %q", point, got)
		}
	}
	return append([]string{fmt.Sprintf("killed after each of %d actions, and run again", len(killed))}, end...)
}

func (w *world) summary() string {
	var hosts []*state.Host
	for _, name := range w.listed {
		hosts = append(hosts, w.host(name))
	}
	return string(must(json.Marshal(hosts)))
}

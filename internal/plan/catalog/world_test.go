package catalog_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"net/netip"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/catalog"
	"github.com/slipway-k8s/slipway/internal/plan/op/restore"
	"github.com/slipway-k8s/slipway/internal/plan/planner"
)

// secretMark starts the value of every {env: NAME} in a story.
const secretMark = "s3cret-"

// world is a story's cluster file and hosts. Steps change the hosts by their
// declared effects.
type world struct {
	t *testing.T
	// file has no nodes: those are the entries of the hosts that are listed.
	file   []byte
	listed []string
	// alsoSeen is an unlisted host while it is being removed.
	alsoSeen []string
	entries  map[string][]byte
	// dns has the address of each host name, and unsurveyed says that no record is found while those are looked up.
	dns        map[string]netip.Addr
	unsurveyed bool
	// bundles has, by Kubernetes version, the versions of the other artifacts.
	bundles map[string]map[string]string
	// answers are those to an upgrade's inquiry.
	answers plan.Answers
	// surveys, clocks and blocked are what the preflight finds.
	surveys map[netip.Addr]string
	clocks  map[netip.Addr]time.Duration
	blocked []netip.AddrPort
	// faults make steps fail.
	faults []*breakage
	// addons are the file's, and nil in a story that has none.
	addons []action.Addon

	state state.Cluster
	down  map[netip.Addr]bool
	// refusing has the errors of the hosts that are down for another reason than silence.
	refusing map[netip.Addr]error
	// booting are the hosts that are back after the queue's next turn.
	booting []string
	// round is that of the last reboot or repair command.
	round string
	// killed says that the command has come to the action that its --kill-at names.
	killed bool
	// hasKeys says that a key set was made, whatever became of it.
	hasKeys bool
	// contents and secret describe each file that was written, by digest.
	contents map[string][]byte
	secret   map[string]bool
	// requests counts the restart commands, and saved is the last plan --out.
	requests int
	saved    []byte
	backup   *restore.SavedData
	// specs has each applied spec by its digest, and rejoin the command's --rejoin.
	specs  map[string][]byte
	rejoin []string
	// shown is the summary of the last plan.
	shown []string
}

func newWorld(t *testing.T) *world {
	return &world{
		t: t, file: merge([]byte("{}"), "{apiVersion: slipway/v1, kind: Cluster, name: prod, kubernetes: v1.34.3}"),
		entries: map[string][]byte{}, bundles: map[string]map[string]string{"1.34.3": {}},
		state: state.Cluster{Hosts: map[netip.Addr]state.Fact[state.Host]{}}, down: map[netip.Addr]bool{}, refusing: map[netip.Addr]error{},
		contents: map[string][]byte{}, specs: map[string][]byte{}, secret: map[string]bool{},
		surveys: map[netip.Addr]string{}, clocks: map[netip.Addr]time.Duration{},
	}
}

// accessError is a failed connection, marked as the dialer marks it.
type accessError struct {
	text string
	kind error
}

func (e accessError) Error() string { return e.text }
func (e accessError) Unwrap() error { return e.kind }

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
	if n, err := strconv.Atoi(strings.TrimPrefix(name, "w")); err == nil && n > 55 {
		return netip.AddrFrom4([4]byte{198, 18, byte(n / 250), byte(n%250 + 1)})
	}
	return netip.MustParseAddr(strings.NewReplacer("cp", "192.0.2.1", "w", "192.0.2.2").Replace(name))
}

// address is the one that the host's entry has now.
func (w *world) address(name string) netip.Addr {
	var entry struct{ Address netip.Addr }
	return *must(&entry.Address, json.Unmarshal(w.entry(name), &entry))
}

func (w *world) entry(name string) []byte {
	if edited := w.entries[name]; edited != nil {
		return edited
	}
	role := clusterfile.Worker
	if strings.HasPrefix(name, "cp") {
		role = clusterfile.ControlPlane
	}
	return fmt.Appendf(nil, `{"name": %q, "address": %q, "role": %q}`, name, address(name), role)
}

func (w *world) host(name string) *state.Host {
	addr := w.address(name)
	if w.state.Hosts[addr].Get() == nil {
		w.state.Hosts[addr] = state.Observed(state.NewHost(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), state.System{
			Hostname: name, MachineID: name, Arch: "amd64", OS: "debian", Addresses: []netip.Addr{addr}, Systemd: true, CgroupV2: true, ResolvConf: "/etc/resolv.conf",
		}), nil)
		w.state.Hosts[addr].Get().BootID = "boot"
	}
	return w.state.Hosts[addr].Get()
}

func (w *world) goal() plan.Goal { return w.goalFor(w.choose(w.parse(), w.rejoin...)) }

func (w *world) parse() *clusterfile.Cluster {
	var nodes []string
	for _, name := range w.listed {
		nodes = append(nodes, string(w.entryInFile(name)))
	}
	return w.locate(resolve(must(clusterfile.Parse(merge(w.file, "nodes: ["+strings.Join(nodes, ",")+"]")))))
}

func resolve(c *clusterfile.Cluster) *clusterfile.Cluster {
	return must(c, c.Resolve("/cluster", clusterfile.Sources{
		LookupEnv: func(name string) (string, bool) {
			if strings.HasPrefix(name, "PATCH_") {
				return "[otel]\nid = '" + secretMark + name + "'", true
			}
			if strings.HasPrefix(name, "SLIPWAY_") {
				return "", false
			}
			if name == "PLAIN" { // A story may have had this one in its file.
				return "plain", true
			}
			return secretMark + name, true
		},
	}))
}

func (w *world) goalFor(c *clusterfile.Cluster) plan.Goal {
	catalog := w.catalog()
	applied := must(plan.NewApplied(c, must(catalog.Resolve(c.Kubernetes, c.Versions.Pins())).Artifacts))
	w.specs[applied.Digest] = applied.Spec
	return plan.Goal{Cluster: c, Catalog: catalog, Applied: applied, Addons: w.addons}
}

func optionsOf(flags []string) catalog.Options {
	has := func(flag string) bool { return slices.Contains(flags, flag) }
	o := catalog.Options{Allow: plan.Allow{Outage: has("--allow-outage"), Downgrade: has("--allow-downgrade"), PruneData: has("--allow-prune-data")}}
	o.Drain, o.Adopt = has("--drain"), has("--adopt")
	if selector := flagValue(flags, "--selector"); selector != "" {
		o.Selector = must(labels.Parse(selector))
	}
	if name := flagValue(flags, "--rejoin"); name != "" {
		o.Rejoin = []netip.Addr{address(name)}
	}
	return o
}

// applyWith is the operation of plan and apply.
func applyWith(flags []string) planner.Operation {
	if slices.Contains(flags, "--stage-only") {
		return catalog.ForStaging(optionsOf(flags))
	}
	return catalog.ForApply(optionsOf(flags))
}

func (w *world) planner(flags []string) *planner.Planner {
	return planner.New(w.goal(), applyWith(flags))
}

// flagValue is "" for a flag that is not given.
func flagValue(flags []string, name string) string {
	for _, flag := range flags {
		if value, ok := strings.CutPrefix(flag, name+"="); ok {
			return value
		}
	}
	return ""
}

// observe sees the listed hosts that can be reached, and through them etcd and
// the API while these serve.
func (w *world) observe() state.Cluster {
	seen := state.Cluster{Hosts: map[netip.Addr]state.Fact[state.Host]{}, Addons: w.state.Addons}
	for _, name := range slices.Concat(w.listed, w.alsoSeen) {
		h := w.host(name)
		if w.down[w.address(name)] {
			seen.Hosts[w.address(name)] = state.Observed[state.Host](nil, cmp.Or[error](w.refusing[w.address(name)], accessError{"no route to host", agentapi.ErrUnreachable}))
			continue
		}
		seen.Hosts[w.address(name)] = state.Observed(h, nil)
		if h.Kubeadm != nil {
			h = h.Kubeadm.Claimed
		} else if !h.Of("prod", w.state.Generation("prod")) {
			continue
		}
		if h.Processes[component.Etcd].Healthy {
			seen.Etcd = w.state.Etcd
		}
		if h.Processes[component.APIServer].Healthy {
			seen.API = w.state.API
		}
	}
	if etcd := w.state.Etcd.Get(); etcd != nil && seen.Etcd.Get() == nil && etcd.Corruption() != nil {
		seen.Etcd = state.Observed[state.Etcd](nil, etcd.Corruption())
	}
	return seen.Clone()
}

// apply runs the loop in rounds, and holds every story to what any run promises.
func (w *world) apply(flags []string) []string { return w.pursue(applyWith(flags), flags) }

func (w *world) pursue(operation planner.Operation, flags []string) []string {
	planner := planner.New(w.goal(), operation)
	predicted := w.assess(planner)
	if len(predicted.Refusals) > 0 {
		return showEnd(predicted, "")
	}
	actionsLeft := math.MaxInt
	if n := flagValue(flags, "--kill-after"); n != "" {
		actionsLeft = must(strconv.Atoi(n))
	}
	approval := plan.Approve(predicted.Steps)
	rounds, end := w.run(planner, func(step plan.Step) bool {
		w.checkStep(planner, step)
		if w.down[step.Host] && operation.Scope.Leaving == nil {
			w.t.Errorf("%v acts on a host that cannot be reached", step)
		}
		if !approval.Covers(step) {
			w.t.Errorf("%v is not in the plan", step)
		}
		isFatal := func(a action.Action) bool {
			return reflect.TypeOf(a).Name() == strings.TrimPrefix(flagValue(flags, "--kill-at"), step.Node+":")
		}
		if i := slices.IndexFunc(step.Actions, isFatal); i >= 0 {
			actionsLeft, w.killed = i+1, true
		}
		if actionsLeft <= len(step.Actions) {
			w.perform(cutShort(step, actionsLeft))
			return false
		}
		actionsLeft -= len(step.Actions)
		return true
	})
	if end[len(end)-1] == "done" && !operation.Scope.SkipsEdits && !operation.Policy.HandsOver {
		w.checkSettled(flags)
	}
	if slices.Contains(flags, "--quiet") {
		return end
	}
	return append(rounds, end...)
}

// run performs steps until none is left, or until the run is killed in one for
// which survives returns false. It returns the rounds, and how they ended.
func (w *world) run(planner *planner.Planner, survives func(plan.Step) bool) (rounds, end []string) {
	var progress plan.Progress
	var run plan.Run
	for round := 1; ; round++ {
		d := planner.Next(w.observe(), run)
		if d.Retries {
			run.Failed = nil
		}
		if len(d.Steps) == 0 && len(run.Failed) > 0 {
			return rounds, w.fail(planner, run, run.Failed[0])
		}
		if len(d.Steps) == 0 {
			return rounds, showEnd(d, "done")
		}
		rounds = append(rounds, showSteps(fmt.Sprintf("%2d. ", round), d.Steps)...)
		for _, step := range d.Steps {
			if err := progress.Admit(step); err != nil {
				w.t.Fatal(err)
			}
			if in, fails := w.fails(step); fails {
				if step.FailedIn = in; !planner.Defers(w.observe(), run, step) {
					return rounds, w.fail(planner, run, step)
				}
				progress.Defer(step)
				run.Failed, rounds = append(run.Failed, step), append(rounds, "    set aside: "+step.String())
				continue
			}
			if !survives(step) {
				return rounds, []string{"killed in " + step.String()}
			}
			w.perform(step)
			w.followFaults(step)
			run.Done = append(run.Done, step)
		}
	}
}

// fail ends a run as the engine does.
func (w *world) fail(planner *planner.Planner, run plan.Run, step plan.Step) []string {
	var withheld []string
	if len(run.Failed) > 0 {
		withheld = planner.Withheld(w.observe(), run)
	}
	for _, record := range planner.Halt(w.observe(), plan.Stop{Done: run.Done, Failed: append(run.Failed, step)}) {
		w.perform(record)
	}
	return append([]string{"failed in " + step.String()}, withheld...)
}

func cutShort(step plan.Step, actions int) plan.Step {
	step.Actions, step.Until = step.Actions[:actions], nil
	return step
}

func (w *world) perform(step plan.Step) {
	if slices.ContainsFunc(step.Actions, func(a action.Action) bool { _, ok := a.(action.MakeKeys); return ok }) {
		if w.hasKeys {
			w.t.Fatalf("%v makes a second key set", step)
		}
		w.hasKeys = true
	}
	step.Predict(&w.state)
}

func (w *world) checkStep(planner *planner.Planner, step plan.Step) {
	if text := fmt.Sprintf("%s %s", step, must(json.Marshal(step.Actions))); strings.Contains(text, secretMark) {
		w.t.Errorf("%v holds a secret", step)
	}
	if strings.HasPrefix(step.Reason, "record that ") && step.Kind == plan.KindVersions && !step.Decisive() {
		w.t.Errorf("%v may rest on old facts", step)
	}
	for _, f := range step.Files() {
		if w.contents[f.Digest] = planner.Content(f.Digest); f.Link == "" && state.Digest(w.contents[f.Digest]) != f.Digest {
			w.t.Errorf("%v refers to content of %s that the planner does not have", step, f.Path)
		}
		w.secret[f.Digest] = f.Secret
	}
}

// checkSettled asks a new planner, with the file's nodes in reverse.
func (w *world) checkSettled(flags []string) {
	reversed := *w
	reversed.listed = slices.Clone(w.listed)
	slices.Reverse(reversed.listed)
	if d := reversed.planner(flags).Next(w.observe(), plan.Run{}); len(d.Steps)+len(d.Refusals) > 0 {
		w.t.Errorf("a second apply is not empty: %v %v", d.Steps, d.Refusals)
	}
}

// applyKilledAnywhere kills a run after each of its actions in turn. The next
// run must always end with the hosts of a run that was left alone.
func (w *world) applyKilledAnywhere(flags []string) []string {
	planner := w.planner(flags)
	killed := map[string]*world{}
	_, end := w.run(planner, func(step plan.Step) bool {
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
		if _, got := fork.run(planner, func(plan.Step) bool { return true }); !slices.Equal(got, end) || fork.summary() != want {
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

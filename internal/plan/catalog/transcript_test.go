package catalog_test

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/catalog"
	"github.com/slipway-k8s/slipway/internal/plan/op/destroy"
	"github.com/slipway-k8s/slipway/internal/plan/op/restore"
	"github.com/slipway-k8s/slipway/internal/plan/planner"
	"github.com/slipway-k8s/slipway/internal/plan/status"
	"github.com/slipway-k8s/slipway/test/golden"
)

// TestTranscripts plays each story in testdata. A line that starts with "> " is
// a command, and the indented lines below it are its output, which -update
// rewrites. Hosts are named cpN and wN, and exist, blank, from their first mention.
func TestTranscripts(t *testing.T) {
	for _, path := range must(filepath.Glob("testdata/*.txt")) {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			var transcript strings.Builder
			for line := range strings.Lines(string(must(os.ReadFile(path)))) {
				if strings.HasPrefix(line, " ") {
					continue
				}
				transcript.WriteString(line)
				if command, ok := strings.CutPrefix(line, "> "); ok {
					w.killed = false
					for _, text := range w.do(command) {
						transcript.WriteString("  " + strings.ReplaceAll(text, "\n", "\n  ") + "\n")
					}
					if name := flagValue(strings.Fields(command), "--kill-at"); name != "" && !w.killed {
						t.Errorf("%q kills nothing: the run comes to no action %s", command, name)
					}
				}
			}
			golden.Check(t, path, transcript.String())
		})
	}
}

// do carries out one command and returns its output.
func (w *world) do(command string) []string {
	words := strings.Fields(command)
	verb, args := words[0], words[1:]
	w.rejoin = strings.Fields(flagValue(args, "--rejoin"))
	switch verb {
	case "source", "chosen", "minutes", "apply-from-before", "replace":
		return w.pools(verb, args)
	case "plan": // [--stage-only] [--adopt] [--allow-outage] [--allow-prune-data] [--drain] [--selector=S] [--rejoin=HOST]
		d := w.assess(w.planner(args))
		return append(showSteps("", d.Steps), showEnd(d, fmt.Sprintf("steps: %d", len(d.Steps)))...)
	case "apply": // the same, and [--quiet] [--kill-after=ACTIONS] [--kill-at=[HOST:]ACTION]
		return w.apply(args)
	case "apply-killed-anywhere":
		return w.applyKilledAnywhere(args)
	case "restart": // PROCESS [--nodes=HOST] [--unhealthy] [--reissue], and those of apply
		return w.restart(args[0], args[1:])
	case "remove": // HOST[,HOST]..., and those of apply
		return w.remove(args[0], args[1:])
	case "rotate": // KIND [CA]... [--pods=CHOICE], and those of apply
		return w.rotate(args[0], args[1:])
	case "release": // those of apply
		return w.release(args)
	case "kubeadm": // HOST...: it set them up
		for _, name := range args {
			w.giveToKubeadm(name)
		}
	case "dns", "no-survey", "addresses":
		return w.names(verb, args)
	case "keep-backup":
		w.backUp()
	case "restore": // [--lost=HOST,...], and those of apply
		return w.restore(restore.Request{Source: "the backup", Saved: w.backup}, args)
	case "recover": // HOST [--ahead=HOST] [--unreadable=HOST], and those of restore
		request := restore.Request{Source: args[0], Host: address(args[0])}
		if ahead := flagValue(args, "--ahead"); ahead != "" {
			request.Revisions = map[netip.Addr]int64{request.Host: 1, address(ahead): 2}
		}
		if name := flagValue(args, "--unreadable"); name != "" {
			request.Unreadable = map[netip.Addr]error{address(name): errors.New("its database is damaged")}
		}
		return w.restore(request, args[1:])
	case "api-names": // HOST: those below example.com in its API server's certificate
		names := slices.Clone(w.host(args[0]).Credentials["/etc/kubernetes/pki/apiserver.crt"].DNSNames)
		return []string{fmt.Sprint(slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, ".example.com") }))}
	case "summary": // COMMAND: it is carried out, and this shows the summary of its plan
		if out := w.do(strings.Join(args, " ")); w.shown == nil {
			w.t.Fatalf("%q shows no plan: %q", command, out)
		}
		return []string{strings.ReplaceAll("| "+strings.Join(w.shown, "\n| "), "| \n", "|\n")}
	case "workers": // N: the file lists so many
		w.listed = slices.DeleteFunc(w.listed, func(name string) bool { return strings.HasPrefix(name, "w") })
		for n := range must(strconv.Atoi(args[0])) {
			w.listed = append(w.listed, fmt.Sprint("w", n+1))
		}
	case "versions":
		return w.versions()
	case "diff":
		return w.diff(args)
	case "save":
		return w.save(args)
	case "check-saved":
		return w.checkSaved(args)
	case "destroy":
		d := w.assess(planner.New(w.goal(), catalog.ForDestroy(destroy.Settle(w.goal().Cluster, w.observe()))))
		return append(showSteps("", d.Steps), showEnd(d, "done")...)
	case "defrag", "backup", "space", "alarm", "corrupt":
		return w.care(verb, args)
	case "reboot", "repair", "pause", "cancel", "turns", "serve", "halt", "ready", "not-ready":
		return w.queue(verb, args)
	case "upkeep", "disk", "uptime", "snapshots":
		return w.keepUp(verb, args)
	case "check", "survey", "clock", "block":
		return w.preflight(verb, args)
	case "paths", "policy", "earlier-network":
		w.network(verb, args)
	case "failing": // COMPONENT [--on=HOST] [--from=HOST/COMPONENT] [--until=HOST/COMPONENT]; without any, nothing fails
		w.addFault(args)
	case "add-ons": // NAME[=EDIT][<NAMES]...
		w.listAddons(args)
	case "status":
		return showStatus(must(status.Describe(w.goal().Cluster, w.observe())))

	case "nodes": // HOST...: the file lists these
		w.listed = args
	case "running": // HOST...: the same, and it has been applied
		w.listed = args
		if out := w.apply([]string{"--quiet"}); !slices.Equal(out, []string{"done"}) {
			w.t.Fatalf("the cluster was not set up: %q", out)
		}
	case "set": // YAML: merged into the file
		w.file = merge(w.file, strings.Join(args, " "))
	case "set-node": // HOST YAML: merged into its entry
		w.entries[args[0]] = merge(w.entry(args[0]), strings.Join(args[1:], " "))
	case "move": // HOST ADDRESS: it gains the address, and the file has that
		h := w.host(args[0])
		w.entries[args[0]] = merge(w.entry(args[0]), "{address: "+args[1]+"}")
		h.System.Addresses = append(h.System.Addresses, w.address(args[0]))
		w.state.Hosts[w.address(args[0])] = state.Observed(h, nil)
	case "bundle": // KUBERNETES [ARTIFACT=VERSION]...
		w.addBundle(args[0], args[1:])
	case "no-bundle": // KUBERNETES
		delete(w.bundles, args[0])
	case "answers": // YAML: what the API says before an upgrade or a drain
		w.answers = *patched(&plan.Answers{}, strings.Join(args, " "))
	case "kubelet-version": // HOST VERSION: of its Node
		node := w.state.API.Get().Nodes[args[0]]
		node.Version = args[1]
		w.state.API.Get().Nodes[args[0]] = node
	case "data-id": // ID: of the API's data
		w.state.API.Get().DataID = args[0]
	case "unregistered": // HOST: it has no Node
		delete(w.state.API.Get().Nodes, args[0])
	case "dead": // HOST: unreachable, and its Node not Ready
		node := w.state.API.Get().Nodes[args[0]]
		node.Ready, w.down[address(args[0])] = false, true
		w.state.API.Get().Nodes[args[0]] = node

	case "unreachable", "reachable": // HOST...
		for _, name := range args {
			w.down[address(name)] = verb == "unreachable"
		}
	case "wipe": // HOST...
		for _, name := range args {
			delete(w.state.Hosts, address(name))
		}
	case "facts": // HOST YAML: merged into what the host reports, where null deletes
		w.state.Hosts[address(args[0])] = state.Observed(patched(w.host(args[0]), strings.Join(args[1:], " ")), nil)
	case "lose-ledger": // HOST...: with its copy
		for _, name := range args {
			w.loseInventory(name)
		}
	case "edit": // HOST PATH
		f := w.host(args[0]).Files[args[1]]
		w.host(args[0]).Files[args[1]] = state.File{Digest: "edited", Mode: f.Mode}
		w.host(args[0]).Edited[args[1]] = true
	case "stop": // HOST PROCESS
		w.host(args[0]).Processes[args[1]] = state.Process{Artifact: w.host(args[0]).Processes[args[1]].Artifact}
	case "unhealthy": // PROCESS HOST...
		for _, name := range args[1:] {
			p := w.host(name).Processes[args[0]]
			p.Healthy, p.Problem = false, "its check fails"
			w.host(name).Processes[args[0]] = p
		}
	case "lease": // PROCESS HOST: it leads there
		w.state.API.Get().Leaders = map[string]string{args[0]: args[1] + "_1"}
	case "new-leader": // the controller manager's has only just taken its lease
		w.state.API.Get().NewLeader = true
	case "days": // N: they pass
		for _, fact := range w.state.Hosts {
			fact.Get().Now = fact.Get().Now.Add(time.Duration(must(strconv.Atoi(args[0]))) * 24 * time.Hour)
		}
	case "leader": // HOST
		for i, m := range w.state.Etcd.Get().Members {
			w.state.Etcd.Get().Members[i].Leader = m.Name == args[0]
		}
	case "object": // KIND/NAME YAML: merged into it by someone else; without YAML it is deleted
		objects := w.state.API.Get().Objects
		for _, ref := range slices.Collect(maps.Keys(objects)) {
			if ref.String() == args[0] && len(args) == 1 {
				delete(objects, ref)
			} else if ref.String() == args[0] {
				objects[ref] = merge(objects[ref], strings.Join(args[1:], " "))
			}
		}
	default:
		w.t.Fatalf("unknown command %q", command)
	}
	return nil
}

// showSteps gives steps that differ only in their node one line.
func showSteps(prefix string, steps []plan.Step) []string {
	var order []string
	nodes := map[string][]string{}
	for i, step := range steps {
		what := step.Component() + ": " + step.Reason
		if step.Impact != plan.None {
			what += " [" + string(step.Impact) + "]"
		}
		if step.Disruptive() && prefix == "" && step.Kind != plan.KindHost {
			what += "\x00" + strconv.Itoa(i) // their order is part of the plan
		}
		if nodes[what] == nil {
			order = append(order, what)
		}
		if step.Node == "" {
			step.Node = "cluster"
		}
		nodes[what] = append(nodes[what], step.Node)
	}
	var lines []string
	for _, what := range order {
		text, _, _ := strings.Cut(what, "\x00")
		lines = append(lines, prefix+strings.Join(nodes[what], ",")+" "+text)
		prefix = strings.Repeat(" ", len(prefix))
	}
	return lines
}

func showEnd(d plan.Decision, success string) []string {
	checkAdvice(d.Notes, d.Refusals)
	var lines []string
	for _, note := range d.Notes {
		if note.Skipped {
			lines = append(lines, "skipped: "+note.Message)
		} else {
			lines = append(lines, "note: "+note.Message)
		}
	}
	if err := plan.Refused(d.Refusals); errors.Is(err, plan.ErrRefused) {
		return append(lines, "refused: "+err.Error())
	}
	return append(lines, success)
}

func showStatus(s status.Status) []string {
	checkAdvice(s.Findings, nil)
	var lines []string
	for _, n := range s.Nodes {
		healthy := slices.DeleteFunc(slices.Clone(n.Components), func(c status.ComponentStatus) bool { return !c.Healthy })
		lines = append(lines, fmt.Sprintf("%s reachable=%v ready=%v healthy=%d/%d", n.Name, n.Reachable, n.Ready != nil && *n.Ready, len(healthy), len(n.Components)))
	}
	lines = append(lines, fmt.Sprintf("etcd members: %d", len(s.Etcd)))
	for _, item := range s.Deferred {
		lines = append(lines, "deferred: "+item)
	}
	for _, item := range s.Attention {
		lines = append(lines, "attention: "+item)
	}
	return lines
}

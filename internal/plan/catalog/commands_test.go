package catalog_test

import (
	"encoding/json"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/catalog"
	"github.com/slipway-k8s/slipway/internal/plan/op/restart"
	"github.com/slipway-k8s/slipway/internal/plan/op/restore"
	"github.com/slipway-k8s/slipway/internal/plan/op/rotate"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

func (w *world) restart(process string, flags []string) []string {
	goal := w.goal()
	wish := restart.Wish{Process: process, Unhealthy: slices.Contains(flags, "--unhealthy"), Reissue: slices.Contains(flags, "--reissue")}
	if name := flagValue(flags, "--nodes"); name != "" {
		node, _, err := snapshot.Lookup(goal.Cluster, w.observe(), name)
		if err == nil {
			err = wish.Add(node)
		}
		if err != nil {
			return []string{"error: " + err.Error()}
		}
	}
	w.requests++
	return w.pursue(catalog.ForRestart(wish.Settle(goal.Cluster, w.observe(), strconv.Itoa(w.requests)), optionsOf(flags).Allow), flags)
}

func (w *world) remove(words string, flags []string) []string {
	nodes, unlisted, err := snapshot.LookupAll(w.goal().Cluster, w.observe(), strings.Split(words, ","))
	if err != nil {
		return []string{"error: " + err.Error()}
	}
	w.alsoSeen = unlisted
	defer func() { w.alsoSeen = nil }()
	return w.pursue(catalog.ForRemoval(nodes, optionsOf(flags).Allow), flags)
}

func (w *world) files() map[netip.Addr]map[string]agentapi.File {
	current := map[netip.Addr]map[string]agentapi.File{}
	for addr, fact := range w.observe().Hosts {
		current[addr] = map[string]agentapi.File{}
		if fact.Get() == nil {
			continue
		}
		for path, f := range fact.Get().Files {
			current[addr][path] = agentapi.File{Path: path, Mode: f.Mode, Link: f.Link, Content: w.contents[f.Digest], Secret: w.secret[f.Digest]}
		}
	}
	return current
}

// diff shows the lines that change, and leaves out their context.
func (w *world) diff(flags []string) []string {
	planner, observed := w.planner(flags), w.observe()
	var lines []string
	for _, d := range planner.Diffs(observed, must(planner.Predict(observed)).Steps, w.files()) {
		if strings.Contains(d.Unified, secretMark) {
			w.t.Errorf("the diff of %s shows a secret:\n%s", d.Path, d.Unified)
		}
		lines = append(lines, d.Node+":"+d.Path)
		for line := range strings.Lines(d.Unified) {
			if !strings.HasPrefix(line, " ") && !strings.HasPrefix(line, "@@") {
				lines = append(lines, "  "+strings.TrimRight(line, "\n"))
			}
		}
	}
	return lines
}

func (w *world) save(flags []string) []string {
	goal := w.goal()
	steps := w.assess(w.planner(flags)).Steps
	w.saved = must(json.Marshal(plan.Save(goal, snapshot.ClusterID(goal.Cluster, w.observe()), plan.SavedFlags{}, steps)))
	if strings.Contains(string(w.saved), secretMark) {
		w.t.Errorf("the saved plan holds a secret: %s", w.saved)
	}
	return []string{"steps: " + strconv.Itoa(len(steps))}
}

func (w *world) checkSaved(flags []string) []string {
	goal, saved := w.goal(), new(plan.Saved)
	must(saved, json.Unmarshal(w.saved, saved))
	must(saved, saved.Valid())
	if err := saved.Check(goal, snapshot.ClusterID(goal.Cluster, w.observe()), w.assess(w.planner(flags)).Steps); err != nil {
		return []string{"refused: " + err.Error()}
	}
	return []string{"accepted"}
}

func (w *world) rotate(kind string, flags []string) []string {
	goal, request := w.goal(), rotate.Request{Kind: state.RotationKind(kind), Pods: rotate.PodChoice(flagValue(flags, "--pods"))}
	request.CAs = slices.DeleteFunc(state.CAs(), func(ca state.CA) bool { return !slices.Contains(flags, ca.Title()) })
	return w.pursue(catalog.ForRotation(request.Settle(goal, w.observe()), optionsOf(flags)), flags)
}

func (w *world) backUp() {
	h := w.host(w.listed[0])
	w.backup = restore.SavedBackup(*h.Identity, h.Now, h.Applied, h.Membership, h.Upgrade)
}

func (w *world) restore(request restore.Request, flags []string) []string {
	goal := w.goal()
	request.Lost = strings.FieldsFunc(flagValue(flags, "--lost"), func(r rune) bool { return r == ',' })
	return w.pursue(catalog.ForRestore(request.Settle(goal, w.observe()), optionsOf(flags)), flags)
}

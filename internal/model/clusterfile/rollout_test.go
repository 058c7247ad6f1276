package clusterfile

import (
	"testing"
	"time"
)

func TestBatchSize(t *testing.T) {
	for text, want := range map[string]int{"": 1, "3": 3, `"3"`: 3, "3.0": 3, "25%": 2, "25 %": 2, "1%": 1, "100%": 10} {
		c := checkRecordRoundTrip(t, mustParse(t, minimal+"rollout:\n  maxUnavailable: "+text))
		equal(t, text, c.Rollout.BatchSize(10), want)
	}
}

func TestDrainTimeout(t *testing.T) {
	for text, want := range map[string]time.Duration{"": 10 * time.Minute, "1m30s": 90 * time.Second} {
		c := checkRecordRoundTrip(t, mustParse(t, minimal+"rollout:\n  drainTimeout: "+text))
		equal(t, text, c.Rollout.Drain(), want)
	}
}

func TestGate(t *testing.T) {
	for text, want := range map[string][]string{
		`""`:                               nil,
		`[]`:                               nil,
		`false`:                            {"false"},
		`[./check, 1.10, "", "a | b"]`:     {"./check", "1.10", "", "a | b"},
		`./check  'a | b' c\;d --e="f g"`:  {"./check", "a | b", "c;d", "--e=f g"},
		`sh -c "echo $SLIPWAY_NODES >log"`: {"sh", "-c", "echo $SLIPWAY_NODES >log"},
		"|\n    ./check \\\n    --all\n":   {"./check", "--all"},
	} {
		c := checkRecordRoundTrip(t, mustParse(t, minimal+"rollout:\n  gate: "+text))
		equal(t, text, c.Rollout.Gate, want)
	}
}

func TestMaintenance(t *testing.T) {
	c := checkRecordRoundTrip(t, mustParse(t, header+`groups: {rack: {maintenance: true}}
nodes:
  - {address: 192.0.2.1, role: control-plane, groups: [rack]}
  - {address: 192.0.2.2, role: control-plane, groups: [rack], maintenance: false}
  - {address: 192.0.2.3, role: worker, maintenance: true}
  - {address: 192.0.2.4, role: worker}`))
	var got []bool
	for _, n := range c.Nodes {
		got = append(got, n.InMaintenance())
	}
	equal(t, "in maintenance", got, []bool{true, false, true, false})
}

func TestRolloutProblems(t *testing.T) {
	for text, want := range map[string]string{
		"maxUnavailable: 0":         "must be from 1",
		"maxUnavailable: 0%":        "a whole percentage",
		"maxUnavailable: 101%":      "a whole percentage",
		"maxUnavailable: 0.5":       "a whole percentage",
		"maxUnavailable: 010":       "leading zero",
		"maxUnavailable: [1]":       "not a list",
		"drainTimeout: 600":         "7:17: rollout.drainTimeout: must be a duration with a unit",
		"drainTimeout: 0s":          "longer than zero",
		"gate: a && b":              `7:9: rollout.gate: "&&" needs a shell, and the command is not run through one; write [sh, -c, "a && b"]`,
		"gate: a|b":                 `"|" needs a shell`,
		"gate: a 'b';c":             `";" needs a shell`,
		"gate: a >b":                `">" needs a shell`,
		"gate: a $(b)":              `"$(" needs a shell`,
		"gate: a $B":                `"$" needs a shell`,
		"gate: ~/a":                 `"~" needs a shell`,
		"gate: A=b c":               `"A=" needs a shell`,
		"gate: |\n    a\n    b":     `"\n" needs a shell`,
		"gate: a 'b":                "quote is not closed",
		`gate: ["", a]`:             "must name a program",
		"gate: {command: a}":        "not a mapping",
		"gate: [a, [b]]":            "rollout.gate[1]: must be text",
		"gate:\nmaintenance: false": "belongs on a node or in a group",
	} {
		wantProblem(t, minimal+"rollout:\n  "+text, want)
	}
	wantProblem(t, header+"groups: {a: {maintenance: true}}\nnodes: [{address: 192.0.2.1, role: control-plane, groups: [a]}]",
		"5:27: groups.a.maintenance: every control-plane node is in maintenance")
}

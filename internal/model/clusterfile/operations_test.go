package clusterfile

import (
	"slices"
	"testing"
)

func TestFactsArriveAsTheyAre(t *testing.T) {
	const odd = `"; $(rm) {{name}} $1`
	n := Node{Name: "w1", Settings: Settings{Annotations: map[string]string{"a/b": odd}}}
	got, err := n.Fill([]string{"--host={{ annotation:a/b }}", "{{name}}.bmc", "{{.Other}} {name}"})
	if want := []string{"--host=" + odd, "w1.bmc", "{{.Other}} {name}"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
	if _, err := n.Fill([]string{"{{label:bmc}}"}); err == nil {
		t.Error("a label that the node lacks passes for an empty word")
	}
}

package clusterfile

import (
	"slices"
	"strings"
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

func TestOnlyAPlainWordGoesIntoAShellsScript(t *testing.T) {
	const url = "https://bmc/?a=1&b=2"
	for _, c := range []struct {
		command, value string
		allowed        bool
	}{
		{`sh|-c|power {{annotation:bmc}} && sleep 5`, url, false},
		{`sh|-c|power {{annotation:bmc}} && sleep 5`, "two words", false},
		{`sudo|/bin/bash|-euo|pipefail|-lc|--|power {{annotation:bmc}}`, url, false},
		{`sh|-c|power {{annotation:bmc}} {{address}} && sleep 5`, "https://me@bmc:443/a%20b", true},
		{`sh|-c|power "$1"|-|{{annotation:bmc}}`, url, true},
		{`sh|power.sh|-c|{{annotation:bmc}}`, url, true},
		{`power|-c|{{annotation:bmc}}`, url, true},
	} {
		words := strings.Split(c.command, "|")
		n := Node{Name: "w1", Settings: Settings{Annotations: map[string]string{"bmc": c.value}}}
		_, err := n.Fill(words)
		errs, list := []error{err}, "['"+strings.Join(words, "', '")+"']"
		for _, setting := range []string{
			"reboot: {command: " + list + "}",
			"repair: {steps: [{name: a, command: " + list + "}]}",
			"repair: {steps: [{name: a, action: reboot, healthCheck: " + list + "}]}",
		} {
			_, err := Parse([]byte(minimal + "annotations: {bmc: '" + c.value + "'}\n" + setting))
			errs = append(errs, err)
		}
		for _, err := range errs {
			if (err == nil) != c.allowed || err != nil && !strings.Contains(err.Error(), `"$1"`) {
				t.Errorf("%s with %s: %v", c.command, c.value, err)
			}
		}
	}
}

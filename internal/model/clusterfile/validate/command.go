package validate

import (
	"regexp"
	"strings"

	"github.com/kballard/go-shellquote"
	"go.yaml.in/yaml/v3"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/owned"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

var (
	shellQuoted = regexp.MustCompile(`(?s)\\.|'[^']*'|"(?:\\.|[^"\\])*"`)
	// shellSyntax finds operators, expansions, comments and a leading assignment.
	shellSyntax = regexp.MustCompile(`[|&;<>()]+|\$\(?|[\x60\n]|(?:^|[ \t])[~#]|^[A-Za-z_]\w*=`)
)

// ReadCommand reads an argument vector: a list, or a string of words with a shell's quoting.
func ReadCommand(e *yamltree.Element) []string {
	var words []string
	if e.Is(yaml.SequenceNode) {
		words = yamltree.ReadTexts(e.Items())
	} else if e.Expect(yaml.ScalarNode, "a command, as a string or a list of words") {
		words = splitCommand(e)
	}
	firstReported := len(e.Items()) > 0 && e.Items()[0].Failed
	if len(words) > 0 && strings.TrimSpace(words[0]) == "" && !firstReported {
		e.Fail("the first word must name a program")
	}
	return words
}

func splitCommand(e *yamltree.Element) []string {
	line := strings.TrimSpace(e.ReadText())
	words, err := shellquote.Split(line)
	if err != nil {
		e.Fail("a quote is not closed, or the command ends in a backslash")
		return nil
	}
	if syntax := shellSyntax.FindString(shellQuoted.ReplaceAllString(line, "-")); syntax != "" {
		e.Fail("%s needs a shell, and the command is not run through one; write [sh, -c, %s]",
			yamltree.Quote(strings.Trim(syntax, " \t")), yamltree.Quote(line))
	}
	if len(words) == 0 {
		return nil
	}
	return words
}

// unitProgram matches the programs that systemd takes literally as a command's first word.
var unitProgram = regexp.MustCompile(`^(/[\w./@+ -]+|\w[\w.+-]*)$`)

// Program checks that systemd can run the first word of a command.
func Program(e *yamltree.Element, command []string) {
	if len(command) > 0 && !unitProgram.MatchString(command[0]) {
		e.Fail("%s must be a program's plain name or its absolute path, without quotes, $ or %%", yamltree.Quote(command[0]))
	}
}

// Health checks the health check of a service or a static pod.
func Health(e *yamltree.Element) {
	target := e.Get("url")
	if target.Text() != "" && !IsHTTPURL(target.Text()) {
		target.Fail("must be an http or https URL with no user, such as http://127.0.0.1:8080/healthz")
	}
	if target.Given() && e.Get("command").Given() {
		e.Get("command").FailKey("a health check has a url or a command, not both")
	}
}

var flagPattern = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]*$`)

// ReadArgs reads a mapping of flags to their values. The names lose their leading dashes.
func ReadArgs(e *yamltree.Element) map[string][]string {
	if !e.Expect(yaml.MappingNode, `a mapping of flags to values, such as {v: "2"}`) || len(e.Children) == 0 {
		return nil
	}
	args := map[string][]string{}
	lines := map[string]int{}
	for _, flag := range e.Children {
		name := owned.FlagName(flag)
		usual := strings.ToLower(strings.ReplaceAll(name, "_", "-"))
		switch {
		case lines[name] != 0:
			flag.FailKey("duplicate flag; it is also on line %d", lines[name])
		case name != usual && flagPattern.MatchString(usual):
			flag.FailKey("flags are written in lower case with dashes; did you mean %s?", yamltree.Quote(usual))
		case !flagPattern.MatchString(name):
			flag.FailKey("is not the name of a flag; write NAME: VALUE")
		}
		lines[name] = flag.KeyLine()
		args[name] = yamltree.ReadTexts(flag.OneOrMany())
	}
	return args
}
